"""Print the table in crates/cosparse/src/operator/wavelet/filters.txt. Needs mpmath.

Spectral factorisation (Daubechies, Ten Lectures on Wavelets, section 6.1): a filter with n
vanishing moments has n zeros at -1, and one zero from each reciprocal pair that the roots of
sum_k C(n-1+k, k) y^k give. Double precision loses too many digits here, hence the table.
"""

from typing import Any

import mpmath as mp

LARGEST_DAUBECHIES = 38

# Whether the customary symlet takes each zero inside or outside the unit circle, from sym2 on.
SYMLETS = (
    "i i io oi oio oii ioio iooi oioio iooii oioioi iioooi iiooioi iioooii oiiooioi ioooiiio "
    "oiooiioio iioioooii oioiiooioi"
)


def inner_zeros(moments: int) -> list[Any]:
    """Return the zeros inside the unit circle, one for each conjugate pair."""
    coefficients = [mp.binomial(moments - 1 + k, k) for k in reversed(range(moments))]
    roots = mp.polyroots(coefficients, maxsteps=500, extraprec=200)
    middles = [1 - 2 * y for y in sorted(roots, key=mp.re) if mp.im(y) >= 0]
    zeros = [middle + mp.sqrt(middle**2 - 1) for middle in middles]
    return [zero if abs(zero) < 1 else 1 / zero for zero in zeros]


def low_pass(moments: int, sides: str) -> list[float]:
    """Return the filter whose zeros lie on the given sides of the unit circle."""
    zeros = [-1] * moments
    for inner, side in zip(inner_zeros(moments), sides, strict=True):
        zero = inner if side == "i" else 1 / inner
        zeros += [zero, mp.conj(zero)] if mp.im(zero) else [zero]
    taps = [mp.mpf(1)]
    for zero in zeros:
        taps = [a - zero * b for a, b in zip([*taps, 0], [0, *taps], strict=True)]
    return [float(mp.re(tap * mp.sqrt(2) / sum(taps))) for tap in taps]


if __name__ == "__main__":
    mp.mp.dps = 50
    for moments in range(1, LARGEST_DAUBECHIES + 1):
        print(f"db{moments}", *low_pass(moments, "i" * (moments // 2)))
    for moments, sides in enumerate(SYMLETS.split(), start=2):
        print(f"sym{moments}", *low_pass(moments, sides))
