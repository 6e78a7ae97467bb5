"""How compressible a signal is, and how many measurements it needs."""

from dataclasses import dataclass, field
from os import PathLike
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import as_array, as_count, contiguous, working_dtype
from ._plot import save_svg
from .operators import Operator, as_basis
from .priors import Decay, Prior
from .priors._arguments import refuse_nonfinite


class Fit(NamedTuple):
    """A family's best member, and the root mean square of its misses in natural logarithms."""

    prior: Prior
    misfit: float


@dataclass(frozen=True)
class Compressibility:
    """The analysis of one signal. A notebook shows it as a plot.

    Attributes:
        decay: The power law of the largest tenth of the coefficients.
        prior: The distribution that describes the non-zero coefficients best, or ``None`` if
            they are too few or all alike.
        p_holds: Whether a longer signal of the same kind would have the same ``decay.p``, and
            not a larger one.
        size: The number of entries in the signal.
        nonzeros: The number of coefficients that are not zero.
        fits: Each family's prior and misfit, best first.
        svg: The log-log plot of the sorted magnitudes, with the fits.
    """

    decay: Decay
    prior: Prior | None
    p_holds: bool
    size: int
    nonzeros: int
    fits: tuple[Fit, ...] = field(repr=False)
    svg: str = field(repr=False)
    _forecast: object = field(repr=False, hash=False)

    def measurements_for(self, relative_error: float) -> int:
        """Return how many measurements bring ``|estimate - x| / |x|`` down to ``relative_error``.

        The count is for ``basis_pursuit`` without noise, and holds for at least nine Gaussian
        matrices in ten. Zero asks for exact recovery.
        """
        return _core.priors.measurements_for(self._forecast, relative_error)

    def error_for(self, measurements: int) -> float:
        """Return the median relative error of ``basis_pursuit`` from that many measurements."""
        return _core.priors.error_for(self._forecast, as_count(measurements, "measurements", 0))

    def save_plot(self, path: str | PathLike[str]) -> None:
        """Write the plot to an SVG file."""
        save_svg(path, self.svg)

    def _repr_svg_(self) -> str:
        return self.svg


def compressibility(x: ArrayLike, *, basis: str | Operator | None = None) -> Compressibility:
    """Analyse how compressible a signal or an image is.

    Args:
        x: One signal, of any shape, real or complex.
        basis: Where to look: a name such as ``"db4"`` or ``"dct"``, or an operator with
            ``B.H @ B = I``. By default, the entries of ``x`` themselves.
    """
    signal = as_array(x, "x")
    refuse_nonfinite(signal)
    # Short integers are exact in single precision, which halves a large image's memory.
    is_large_image = signal.dtype.itemsize <= 2 and signal.size > 2**22
    dtype, native = working_dtype(np.dtype(np.float32) if is_large_image else signal.dtype), None
    if basis is not None:
        operator = as_basis(basis, signal.shape)
        dtype = working_dtype(dtype, operator._least_dtype)
        native = operator._native(dtype)
    title = f"Sorted {basis} coefficients" if isinstance(basis, str) else "Sorted magnitudes"
    fields = _core.priors.analyse(contiguous(signal, dtype), native, title)
    fields["decay"] = Decay(*fields["decay"])
    fields["fits"] = tuple(Fit(*fit) for fit in fields["fits"])
    return Compressibility(**fields)
