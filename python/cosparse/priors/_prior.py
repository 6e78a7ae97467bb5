"""What every scalar prior can do."""

from dataclasses import dataclass, fields
from typing import ClassVar, Literal, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._arrays import Array, as_array, as_count, contiguous
from ._arguments import as_magnitudes, as_number, as_points
from ._decay import Decay

FitMethod: TypeAlias = Literal["likelihood", "order_statistics"]
P = TypeVar("P", bound="Prior")


@dataclass(frozen=True)
class Prior:
    """The base of the scalar families.

    The functions of ``x``, ``u`` and ``t`` take a number or an array, and work in float64.

    Attributes:
        q: The shape, from 1e-4 to 1e6. The smaller it is, the heavier the tail.
        scale: The scale, in the signal's units.
        family: The family's name, as the command line spells it.
    """

    q: float
    scale: float = 1.0
    family: ClassVar[str] = ""

    def __post_init__(self) -> None:
        for field in fields(self):
            object.__setattr__(self, field.name, as_number(getattr(self, field.name), field.name))
        _core.priors.check(self)

    @classmethod
    def fit(cls: type[P], x: ArrayLike, *, method: FitMethod = "likelihood") -> P:
        """Fit the shape and scale to the magnitudes of ``x``, leaving out exact zeros.

        ``"likelihood"`` is best for independent draws. ``"order_statistics"`` matches the larger
        half of the sorted magnitudes on a log-log plot, and so follows the entries that carry a
        signal.
        """
        return cls._fit(x, method, None)

    def pdf(self, x: ArrayLike) -> Array:
        """Return the density."""
        return self._evaluate("pdf", x)

    def logpdf(self, x: ArrayLike) -> Array:
        """Return the logarithm of the density."""
        return self._evaluate("logpdf", x)

    def cdf(self, x: ArrayLike) -> Array:
        """Return ``P(X <= x)``."""
        return self._evaluate("cdf", x)

    def magnitude_cdf(self, x: ArrayLike) -> Array:
        """Return ``P(|X| <= x)``."""
        return self._evaluate("magnitude_cdf", x)

    def magnitude_sf(self, x: ArrayLike) -> Array:
        """Return ``P(|X| > x)``, accurate however small."""
        return self._evaluate("magnitude_sf", x)

    def magnitude_quantile(self, u: ArrayLike) -> Array:
        """Return the ``x`` with ``P(|X| <= x) = u``."""
        return self._evaluate("magnitude_quantile", u, probability="u")

    def magnitude_isf(self, t: ArrayLike) -> Array:
        """Return the ``x`` with ``P(|X| > x) = t``, accurate however small ``t`` is."""
        return self._evaluate("magnitude_isf", t, probability="t")

    def sample(self, n: int, *, seed: int = 0) -> Array:
        """Return ``n`` independent draws, up to 2**31. With one seed, more draws extend fewer."""
        return _core.priors.sample(self, as_count(n, "n", 0), as_count(seed, "seed", 0))

    def order_statistics(self, n: int, *, ranks: ArrayLike | None = None) -> Array:
        """Return the typical magnitudes of ``n`` draws, largest first.

        The i-th is exceeded with probability ``i / (n + 1)``. ``ranks`` picks some, counted
        from 1.
        """
        n, chosen = _as_ranks(n, ranks)
        return _core.priors.order_statistics(self, n, chosen.ravel()).reshape(chosen.shape)[()]

    def order_statistics_band(
        self,
        n: int,
        *,
        level: float = 0.95,
        ranks: ArrayLike | None = None,
        method: Literal["exact", "normal"] = "exact",
    ) -> tuple[Array, Array]:
        """Return the bounds between which each order statistic lies with probability ``level``.

        ``"normal"`` is the paper's approximation, which is too narrow at the top ranks.
        """
        if method not in ("exact", "normal"):
            raise ValueError(f"method must be 'exact' or 'normal', not {method!r}")
        if not 0 < as_number(level, "level") < 1:
            raise ValueError(f"level must lie between 0 and 1, but is {level}")
        n, chosen = _as_ranks(n, ranks)
        ends = _core.priors.band(self, n, chosen.ravel(), level, method == "exact")
        return ends[0::2].reshape(chosen.shape)[()], ends[1::2].reshape(chosen.shape)[()]

    def decay(self, n: int) -> Decay:
        """Return the power law that the sorted magnitudes of ``n`` draws follow."""
        return Decay(*_core.priors.decay(self, as_count(n, "n")))

    def _parts(self) -> tuple[str, float, float, float | None]:
        return self.family, self.q, self.scale, getattr(self, "s", None)

    @classmethod
    def _fit(cls: type[P], x: ArrayLike, method: FitMethod, s: float | None) -> P:
        if method not in ("likelihood", "order_statistics"):
            raise ValueError(f"method must be 'likelihood' or 'order_statistics', not {method!r}")
        return cast(P, _core.priors.fit(cls.family, s, as_magnitudes(x), method == "likelihood"))

    def _evaluate(self, function: str, x: ArrayLike, probability: str | None = None) -> Array:
        points, shape = as_points(x, probability or "x")
        if probability and (outside := points[(points < 0) | (points > 1)]).size:
            raise ValueError(f"{probability} must lie from 0 to 1, but holds {outside[0]}")
        return _core.priors.evaluate(self, function, points).reshape(shape)[()]


def _as_ranks(n: int, ranks: ArrayLike | None) -> tuple[int, Array]:
    n = as_count(n, "n")
    if ranks is None:
        if n > _core.priors.MOST_DRAWS:
            raise ValueError(f"n = {n} is too many order statistics to list: choose some ranks")
        return n, np.arange(1, n + 1, dtype=np.uintp)
    chosen = as_array(ranks, "ranks")
    if chosen.size and chosen.dtype.kind not in "iu":
        raise TypeError(f"ranks must be integers, not {chosen.dtype}")
    if chosen.size and not 1 <= int(chosen.min()) <= int(chosen.max()) <= n:
        raise ValueError(f"ranks must lie from 1 to n = {n}")
    return n, contiguous(chosen, np.uintp).reshape(chosen.shape)
