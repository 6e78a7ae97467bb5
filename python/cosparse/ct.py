"""Computed tomography: from a sinogram, or from raw counts, to slices of attenuation.

A learned prior can invent or erase detail. This is no medical device.
"""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array, Shape, as_array, as_count, contiguous, working_dtype
from ._progress import Callback, ProgressArgument, as_callback
from ._recovery import ConvergenceWarning, Recovery
from ._restore import ModelArgument, as_native_model
from .operators._radon import as_angles

__all__ = ["Reconstruction", "reconstruct"]

_CAUSES = {
    "stalled": "it contradicts the scan: check the angles, the center and the beam",
    "cancelled": "it was cancelled",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Reconstruction(Recovery):
    """A slice or a stack of them, with the report on how they were found."""

    center: float
    """The detector that sees the rotation axis, as given or found."""
    truncated: bool
    """Whether the object passes the detector's end, which leaves its overall level uncertain."""


def reconstruct(
    sinogram: ArrayLike,
    angles: ArrayLike,
    center: float | None = None,
    *,
    flats: ArrayLike | None = None,
    darks: ArrayLike | None = None,
    source_distance: float | None = None,
    size: int | None = None,
    rings: bool | None = None,
    prior: ModelArgument = None,
    progress: ProgressArgument = None,
) -> Reconstruction:
    """Reconstruct a slice, or a stack of them, from any views: many or few, on any arc.

    Parameters
    ----------
    sinogram
        Line integrals, of shape (views, detectors) or (views, rows, detectors). With ``flats``,
        raw counts. The geometry is that of `cosparse.operators.Radon`.
    angles
        The angle of each view, in radians.
    center
        The detector that sees the rotation axis, counting from 0. By default it is found.
    flats, darks
        One or more views without the object, and without the beam.
    source_distance
        For a fan beam, the distance from the source to the detector, in detector widths.
    size
        The side of a slice. By default there are as many pixels as detectors.
    rings
        Whether to remove the detectors' own errors, which draw rings. By default, from counts.
    prior
        A `Cascade`, an `AnalysisOperator` or a `Dictionary`. By default the shipped cascade.
    progress
        A function that is told of each step and may return ``False`` to cancel, or ``True``.

    Returns
    -------
    Reconstruction
        Its ``x`` is (size, size) or (rows, size, size), centred on the axis: the attenuation in
        the width of a pixel, which is never negative.
    """
    options = _options(angles, center, source_distance, size, rings, prior)
    scan = _scan(sinogram, flats, darks, options)._replace(callback=as_callback(progress))
    return _finish(scan, None)


class _Scan(NamedTuple):
    """What the core takes."""

    sinogram: Array
    flats: Array | None
    darks: Array | None
    angles: list[float]
    center: float | None
    source_distance: float | None
    size: int | None
    rings: bool | None
    prior: _core.learn.Model | None
    callback: Callback | None = None


def _options(
    angles: ArrayLike,
    center: float | None,
    source_distance: float | None,
    size: int | None,
    rings: bool | None,
    prior: ModelArgument,
) -> dict[str, Any]:
    """Return what is the same for every row, in a form that pickles."""
    return {
        "angles": as_angles(angles).tolist(),
        "center": None if center is None else float(center),
        "source_distance": None if source_distance is None else float(source_distance),
        "size": None if size is None else as_count(size, "size"),
        "rings": None if rings is None else bool(rings),
        "prior": prior,
    }


def _check_frames(name: str, shape: Shape, sinogram: Shape) -> None:
    if sinogram[1:] not in (shape, shape[1:]):
        raise ValueError(
            f"{name} must be one or more views of shape {sinogram[1:]}, but has shape {shape}"
        )


def _scan(sinogram: object, flats: object, darks: object, options: dict[str, Any]) -> _Scan:
    def real(value: object, name: str) -> Array:
        array = as_array(value, name)
        if array.dtype.kind == "c":
            raise TypeError(f"{name} must be real")
        return array

    def frames(value: object, name: str) -> Array | None:
        if value is None:
            return None
        array = real(value, name)
        _check_frames(name, array.shape, samples.shape)
        return contiguous(array, samples.dtype)

    samples = real(sinogram, "sinogram")
    samples = contiguous(samples, working_dtype(samples.dtype))
    if options["prior"] is not None:
        options = options | {"prior": as_native_model(options["prior"])}
    return _Scan(samples, frames(flats, "flats"), frames(darks, "darks"), **options)


def _finish(scan: _Scan, surveyed: float | None) -> Reconstruction:
    fields = _core.ct.reconstruct(scan, surveyed)
    fields["x"] = fields["x"].reshape(fields.pop("shape"))
    found = Reconstruction(**fields)
    if not found.converged:
        message = f"the reconstruction did not converge ({found.status}): {_CAUSES[found.status]}"
        warnings.warn(message, ConvergenceWarning, 3)
    return found
