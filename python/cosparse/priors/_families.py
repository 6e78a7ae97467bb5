"""The scalar families. In each, ``z = |x| / scale``."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from .. import _core
from .._arrays import as_count
from ._prior import FitMethod, Prior


class GeneralizedPareto(Prior):
    """Signed, with density ``q / (2 scale) * (1 + z) ** -(q + 1)``. Its decay has ``p = q``."""

    family = "pareto"


class StudentT(Prior):
    """Signed, with density proportional to ``(1 + z**2) ** (-(q + 1) / 2)``, and ``p = q``.

    This is ``scipy.stats.t(q, scale=scale / sqrt(q))``.
    """

    family = "student-t"


class Frechet(Prior):
    """Positive, with distribution function ``exp(-z ** -q)``. Its decay has ``p = q``."""

    family = "frechet"


class LogLogistic(Prior):
    """Positive, with distribution function ``1 / (1 + z ** -q)``. Its decay has ``p = q``."""

    family = "log-logistic"


class GeneralizedGaussian(Prior):
    """Signed, with density proportional to ``exp(-z ** q)``, and ``p = q ln(n / q)``."""

    family = "generalized-gaussian"

    @staticmethod
    def shape_for(p: float, n: int) -> float:
        """Return the shape ``q`` at which ``n`` draws decay with the exponent ``p``."""
        return _core.priors.generalized_gaussian_shape(p, as_count(n, "n"))


class Weibull(Prior):
    """Positive, with distribution function ``1 - exp(-z ** q)``, and ``p = q ln(n)``."""

    family = "weibull"


class Gamma(Prior):
    """Positive, with density proportional to ``z ** (q - 1) exp(-z)``, and ``p = ln(q n)``."""

    family = "gamma"


class LogNormal(Prior):
    """Positive, with ``q ln(z)`` standard normal, and ``p = q sqrt(2 ln(n))``."""

    family = "log-normal"


@dataclass(frozen=True)
class ScaleMixture(Prior):
    """Signed, with density proportional to ``(1 + z**s) ** (-(q + 1) / s)``, and ``p = q``.

    It is a generalized Gaussian of shape ``s`` with a random scale: ``s = 1`` gives the
    generalized Pareto, and ``s = 2`` Student's t.
    """

    s: float = 1.0
    family = "scale-mixture"

    @classmethod
    def fit(
        cls, x: ArrayLike, *, method: FitMethod = "likelihood", s: float | None = None
    ) -> "ScaleMixture":
        """Fit as :meth:`Prior.fit` does. Unless it is given, ``s`` is fitted, from 0.05 to 20."""
        return cls._fit(x, method, s)


_TWO_PARAMETER = {cls.family: cls for cls in Prior.__subclasses__()}


def _from_parts(family: str, q: float, scale: float, s: float | None) -> Prior:
    return _TWO_PARAMETER[family](q, scale) if s is None else ScaleMixture(q, scale, s)
