"""The multivariate Lomax distribution."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import overload

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._arrays import Array, as_array, as_count, as_real_array
from ._arguments import as_number, as_points
from ._families import GeneralizedPareto


@dataclass(frozen=True, init=False)
class MultivariateLomax:
    """A prior on vectors, with density proportional to ``(1 + sum(|x| / scale)) ** -(q + n)``.

    Each entry is generalized Pareto, but the entries share one random size: a draw is a multiple
    of a Laplace vector, and is not compressible.

    Attributes:
        q: The shape.
        scale: One number, for vectors of any length, or one for each coordinate.
    """

    q: float
    scale: float | Array

    def __init__(self, q: float, scale: ArrayLike = 1.0) -> None:
        given = as_array(scale, "scale")
        if given.ndim > 1:
            raise ValueError(f"scale must be a number or a vector, but has shape {given.shape}")
        scales = as_real_array(given, "scale").copy()
        scales.flags.writeable = False
        object.__setattr__(self, "q", as_number(q, "q"))
        object.__setattr__(self, "scale", scales if given.ndim else float(scales[0]))
        _core.priors.check_lomax(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MultivariateLomax) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __reduce__(self) -> tuple[type, tuple[float, float | Array]]:
        return type(self), (self.q, self.scale)

    def logpdf(self, x: ArrayLike) -> Array:
        """Return the logarithm of the density of each vector, along the last axis of ``x``."""
        points, shape = as_points(x, "x")
        if not shape or not shape[-1]:
            raise ValueError(f"x must hold vectors along its last axis, but has shape {shape}")
        return _core.priors.lomax_logpdf(self, points, shape[-1]).reshape(shape[:-1])[()]

    def pdf(self, x: ArrayLike) -> Array:
        """Return the density of each vector, along the last axis of ``x``."""
        density: Array = np.exp(self.logpdf(x))
        return density

    def sample(self, n: int | None = None, *, seed: int = 0, draws: int | None = None) -> Array:
        """Return one vector of ``n`` entries, or ``draws`` independent ones as rows.

        ``n`` may be left out if each coordinate has its own scale.
        """
        if n is None and isinstance(self.scale, np.ndarray):
            n = len(self.scale)
        n, rows = as_count(n, "n"), 1 if draws is None else as_count(draws, "draws", 0)
        values = _core.priors.lomax_sample(self, n, rows, as_count(seed, "seed", 0))
        return values if draws is None else values.reshape(rows, n)

    @overload
    def marginal(self, index: int = 0) -> GeneralizedPareto: ...
    @overload
    def marginal(self, index: Sequence[int]) -> "MultivariateLomax": ...
    def marginal(self, index: int | Sequence[int] = 0) -> "GeneralizedPareto | MultivariateLomax":
        """Return the distribution of one coordinate, or the joint one of several."""
        if np.ndim(index) == 0:
            return _core.priors.lomax_marginal(self, as_count(index, "index", 0))
        return _core.priors.lomax_joint_marginal(self, _as_indices(index))

    def conditional(
        self, values: ArrayLike, *, indices: Sequence[int] | None = None
    ) -> "MultivariateLomax":
        """Return the distribution of the other coordinates, given the ``values`` of some.

        Those are the first ones, unless ``indices`` names them.
        """
        known = as_real_array(values, "values").ravel()
        chosen = list(range(known.size)) if indices is None else _as_indices(indices)
        return _core.priors.lomax_conditional(self, chosen, known)

    def _key(self) -> tuple[float, int, bytes]:
        return self.q, np.ndim(self.scale), np.asarray(self.scale).tobytes()


def _as_indices(indices: ArrayLike) -> list[int]:
    return [as_count(index, "an index", 0) for index in np.ravel(indices)]
