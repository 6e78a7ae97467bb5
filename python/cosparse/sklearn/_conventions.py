"""Checks and warnings, as scikit-learn's users know them."""

# scikit-learn ships no types, so its classes are `Any` to mypy.
# mypy: disable-error-code="misc"

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import exceptions
from sklearn.utils.validation import validate_data

from .. import _recovery
from .._arrays import Array, as_real_array

RandomState: TypeAlias = "int | np.random.RandomState | None"
FLOATS = [np.float64, np.float32]


class ConvergenceWarning(_recovery.ConvergenceWarning, exceptions.ConvergenceWarning):
    """A fit stopped early. A filter for either library's warning catches it."""


@contextmanager
def warning_both() -> Iterator[None]:
    """Make an unconverged solve in this thread warn with `ConvergenceWarning`."""
    token = _recovery.WARNING.set(ConvergenceWarning)
    try:
        yield
    finally:
        _recovery.WARNING.reset(token)


def validated(estimator: object, *data: object, **options: Any) -> Any:
    """Call ``validate_data`` on ``X``, or on ``X`` and ``y``, and say where any NaN is."""
    try:
        return validate_data(estimator, *data, dtype=FLOATS, **options)
    except ValueError:
        for name, values in zip("Xy", data, strict=False):
            if position := _first_nonfinite(values):
                message = f"Input {name} contains NaN or infinity at index {position}"
                raise ValueError(message) from None
        raise


def as_weights(sample_weight: ArrayLike | None, samples: int) -> Array:
    """Return each sample's weight."""
    given = np.asarray(1 if sample_weight is None else sample_weight)
    weights = as_real_array(given if given.ndim else np.repeat(given, samples), "sample_weight")
    if weights.shape != (samples,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {samples} samples")
    if not (np.all(weights >= 0) and 0 < weights.sum() < np.inf):
        raise ValueError("sample_weight must be finite, not negative, and not all zero")
    return weights


def check_choice(value: Any, name: str, choices: tuple[object, ...]) -> None:
    """Refuse a parameter that is none of the choices."""
    if not any(np.ndim(value) == 0 and value == choice for choice in choices):
        raise ValueError(f"{name} must be one of {choices}, not {value!r}")


def _first_nonfinite(values: Any) -> list[int]:
    if hasattr(values, "tocoo"):
        entries = sparse.coo_array(values)
        faults = np.c_[entries.row, entries.col]
        return min(faults[~np.isfinite(entries.data)].tolist(), default=[])
    with suppress(TypeError, ValueError):
        if not np.iscomplexobj(values):
            return min(
                np.argwhere(~np.isfinite(np.asarray(values, float)))[:1].tolist(), default=[]
            )
    return []
