"""The power law of a compressible signal's sorted magnitudes."""

import math
from dataclasses import dataclass

from numpy.typing import ArrayLike

from .. import _core
from .._arrays import Array, as_count
from ._arguments import as_magnitudes, as_number, as_points


@dataclass(frozen=True)
class Decay:
    """The law ``radius * i ** (-1 / p)`` for the i-th largest magnitude of a signal.

    The smaller ``p`` is, the more compressible the signal.
    """

    p: float
    radius: float

    def __post_init__(self) -> None:
        for name in ("p", "radius"):
            if not as_number(getattr(self, name), name) >= 0:
                raise ValueError(f"{name} must not be negative, but is {getattr(self, name)}")

    @classmethod
    def fit(
        cls,
        x: ArrayLike,
        *,
        terms: int | None = None,
        threshold: float | None = None,
        tail_probability: float | None = None,
        seed: int = 0,
    ) -> "Decay":
        """Fit the law to the largest non-zero magnitudes of ``x`` by RANSAC.

        Args:
            terms: How many magnitudes to fit; by default the top tenth, and at least ten. For
                an estimate made from few measurements, use :func:`resolvable_terms`.
            threshold: How far a logarithm may lie from the line and still count; ``ln 2`` by
                default.
            tail_probability: In place of ``threshold``, reject a magnitude only where an order
                statistic of a power-law prior lies with less than this probability.
        """
        if threshold is not None and tail_probability is not None:
            raise ValueError("give threshold or tail_probability, not both")
        terms = None if terms is None else as_count(terms, "terms", 2)
        seed = as_count(seed, "seed", 0)
        return cls(
            *_core.priors.fit_decay(as_magnitudes(x), terms, threshold, tail_probability, seed)
        )

    def at(self, rank: ArrayLike) -> Array:
        """Return the law's magnitude at each rank, counted from 1."""
        ranks, shape = as_points(rank, "rank")
        if ranks.min(initial=math.inf) < 1:
            raise ValueError(f"ranks start at 1, but one is {ranks.min()}")
        return _core.priors.decay_at(self.p, self.radius, ranks).reshape(shape)[()]

    def best_term_error(self, terms: int, *, r: float = 2) -> float:
        """Bound the l_r norm of all but the ``terms`` largest entries, for ``r > p``."""
        return _core.priors.best_term_error(self.p, self.radius, as_count(terms, "terms"), r)

    def terms_for_share(self, share: float) -> int:
        """Return how many terms hold ``share`` of the l1 norm at any length, for ``p < 1``.

        That is for an exact power law: a random draw may need more.
        """
        return _core.priors.terms_for_share(self.p, self.radius, share)


def resolvable_terms(m: int, n: int) -> int:
    """Return about how many of ``n`` entries ``m`` measurements resolve.

    The rule is ``m / (4 ln(n / m))``, kept from 2 to ``min(m, n) / 2``.
    """
    return _core.priors.resolvable_terms(as_count(m, "m"), as_count(n, "n"))
