"""Users' arguments, as the arrays and numbers that the core takes."""

import functools
import math
import operator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]


def as_array(value: object, name: str) -> Array:
    """Return an array of numbers, without a copy if it is one already."""
    if type(value) is np.ndarray and value.dtype.kind in "biufc":
        return value
    if isinstance(value, np.ma.MaskedArray) and value.mask.any():
        raise ValueError(f"{name} has masked entries: remove or fill them")
    try:
        array = np.asarray(value)
        if array.dtype == object and array.ndim:
            array = np.array(array.tolist())
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None
    if array.dtype.kind not in "biufc":
        raise TypeError(f"{name} must hold numbers, not {array.dtype}")
    return array


@functools.cache
def working_dtype(*dtypes: DType) -> DType:
    """Return the scalar type, of the four, in which data of these types is processed."""
    single = all(d.char in "efF" for d in dtypes)
    if any(d.kind == "c" for d in dtypes):
        return np.dtype(np.complex64 if single else np.complex128)
    return np.dtype(np.float32 if single else np.float64)


def contiguous(array: Array, dtype: DTypeLike) -> Array:
    """Return the array as the core reads it: row-major, aligned, in native byte order."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.aligned else array.copy()


def as_real_array(value: object, name: str) -> Array:
    """Return a contiguous array of float64."""
    array = as_array(value, name)
    if array.dtype.kind == "c":
        raise TypeError(f"{name} must be real")
    return contiguous(array, np.float64)


def as_labels(value: object, shape: Shape) -> Array:
    """Return each unknown's group, flat, from integers that have the signal's shape or are flat."""
    labels = as_array(value, "groups")
    if labels.dtype.kind not in "biu":
        raise TypeError(f"groups must hold an integer label for each unknown, not {labels.dtype}")
    if labels.shape not in (shape, (math.prod(shape),)):
        raise ValueError(f"groups has shape {labels.shape}, but needs {shape}")
    return contiguous(labels, np.int64).ravel()


def as_count(value: Any, name: str, least: int = 1) -> int:
    """Return a whole number that is at least ``least``."""
    try:
        count = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if not least <= count < 2**63:
        raise ValueError(f"{name} must be at least {least} and below 2**63, but is {count}")
    return count


def as_rows(array: Array, shape: Shape, size: int, name: str) -> tuple[Array, bool]:
    """Return one flat signal in each row, and whether the array is a batch.

    A signal has ``shape`` or is flat; one more axis, the last, makes a batch.
    """
    if array.shape in (shape, (size,)):
        return array.reshape(1, size), False
    if array.ndim > 1 and array.shape[:-1] in (shape, (size,)):
        if array.shape[-1] == 0:
            raise ValueError(f"{name} is an empty batch: its shape is {array.shape}")
        return array.reshape(size, array.shape[-1]).T, True
    raise ValueError(
        f"{name} has shape {array.shape}, but the operator needs {shape},"
        " or that with one more axis for a batch"
    )
