"""Linear maps: how a signal is measured, and the bases in which it is compressible."""

from ._base import Operator, as_operator
from ._convert import Stack, as_basis
from ._matrices import Dense, Gaussian, Sparse
from ._radon import Radon
from ._sampling import NUFFT, Convolution, Fourier, Identity, Mask, Patches
from ._transforms import DCT, Gradient, Hadamard, Wavelet

__all__ = [
    "DCT",
    "NUFFT",
    "Convolution",
    "Dense",
    "Fourier",
    "Gaussian",
    "Gradient",
    "Hadamard",
    "Identity",
    "Mask",
    "Operator",
    "Patches",
    "Radon",
    "Sparse",
    "Stack",
    "Wavelet",
    "as_basis",
    "as_operator",
]
