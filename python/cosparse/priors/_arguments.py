"""Arguments that the priors share."""

import numbers

import numpy as np

from .._arrays import Array, as_array, as_real_array, contiguous


def as_number(value: object, name: str) -> float:
    """Return one real number."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a real number, not {type(value).__name__}")
    return float(value)


def as_points(value: object, name: str) -> tuple[Array, tuple[int, ...]]:
    """Return the flat arguments of a function, and their shape. Infinity is allowed."""
    array = as_array(value, name)
    _refuse(np.isnan(array), f"{name} holds NaN")
    return as_real_array(array, name).ravel(), array.shape


def as_magnitudes(x: object) -> Array:
    """Return flat real data with the magnitudes of ``x``."""
    array = as_array(x, "x")
    refuse_nonfinite(array)
    if array.dtype.kind == "c":
        array = np.abs(array.astype(np.complex128, copy=False))
    return contiguous(array, np.float64).ravel()


def refuse_nonfinite(x: Array, name: str = "x") -> None:
    """Name the position of a NaN on several axes; the core sees, and checks, flat data."""
    if x.ndim > 1:
        _refuse(~np.isfinite(x), f"{name} holds NaN or infinity")


def _refuse(faulty: Array, fault: str) -> None:
    if faulty.any():
        position = np.unravel_index(faulty.argmax(), faulty.shape)
        raise ValueError(f"{fault} at index {[int(i) for i in position]}")
