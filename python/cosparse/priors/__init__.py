"""Compressible priors: distributions whose draws have sorted magnitudes near a power law.

The source is Cevher, *Learning with Compressible Priors* (NIPS 2009).
"""

from ._decay import Decay, resolvable_terms
from ._families import (
    Frechet,
    Gamma,
    GeneralizedGaussian,
    GeneralizedPareto,
    LogLogistic,
    LogNormal,
    ScaleMixture,
    StudentT,
    Weibull,
    _from_parts,  # noqa: F401 - the extension builds priors with it
)
from ._lomax import MultivariateLomax
from ._prior import Prior

__all__ = [
    "Decay",
    "Frechet",
    "Gamma",
    "GeneralizedGaussian",
    "GeneralizedPareto",
    "LogLogistic",
    "LogNormal",
    "MultivariateLomax",
    "Prior",
    "ScaleMixture",
    "StudentT",
    "Weibull",
    "resolvable_terms",
]
