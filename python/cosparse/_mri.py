"""The functions of `cosparse.mri`, and the shapes of their arguments."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array, Shape, as_array, as_count, as_real_array, contiguous, working_dtype
from ._progress import Callback, ProgressArgument, as_callback
from ._recovery import WARNING, Recovery
from ._restore import ModelArgument, as_native_model
from .operators._base import COMPLEX, as_shape
from .priors._arguments import refuse_nonfinite

_CAUSES = {
    "stalled": "the image does not explain the samples: the maps or the trajectory may be wrong",
    "iteration_limit": "the image did not settle",
    "cancelled": "it was cancelled",
}


@dataclass(frozen=True)
class Scan:
    """The arguments as the core takes them. Any slices are on the first axis."""

    kspace: Array
    trajectory: Array | None
    shape: Shape | None
    callback: Callback | None
    maps: Array | None = None
    model: _core.learn.Model | None = None


class Geometry:
    """The shapes of a scan, or of each slice of a stack."""

    def __init__(
        self, kspace: Shape, trajectory: object, shape: object, slice_axis: int | None = None
    ) -> None:
        self.slice_axis, own = None, list(kspace)
        if slice_axis is not None:
            if not -len(own) <= as_count(slice_axis, "slice_axis", -32) < len(own):
                raise ValueError(f"kspace of shape {kspace} has no axis {slice_axis}")
            self.slice_axis = slice_axis % len(own)
            self.slices = own.pop(self.slice_axis)
        self.trajectory = None if trajectory is None else as_real_array(trajectory, "trajectory")
        has_coils = len(own) != 2
        if self.trajectory is not None:
            samples = list(self.trajectory.shape[:-1])
            if samples not in (own, own[1:]):
                raise ValueError(
                    f"the trajectory has shape {self.trajectory.shape}, but needs the samples'"
                    f" shape {tuple(own[1:])} and then an axis of 2 or 3 coordinates"
                )
            has_coils = samples != own
        self.kspace = tuple(own) if has_coils else (1, *own)
        self.shape = None if shape is None else as_shape(shape)
        self.image = tuple(_core.mri.image_shape(self.kspace, self.trajectory, self.shape))
        self.image_axis = max((self.slice_axis or 0) - has_coils, 0)
        """Where the slices lie in the result."""
        if self.trajectory is not None:
            self.image_axis = 0

    def arranged(self, kspace: Array) -> Array:
        """Return complex k-space with the slices first, and then the coils."""
        dtype = working_dtype(COMPLEX, kspace.dtype)
        if self.slice_axis or kspace.shape[self.slice_axis == 0 :] != self.kspace:
            # The core would name the position in another shape.
            refuse_nonfinite(kspace, "kspace")
        if self.slice_axis is None:
            return contiguous(kspace, dtype).reshape(self.kspace)
        stack = contiguous(np.moveaxis(kspace, self.slice_axis, 0), dtype)
        return stack.reshape(self.slices, *self.kspace)

    def check_maps(self, shape: Shape) -> None:
        """Refuse maps of another shape than one or two sets need."""
        first = () if self.slice_axis is None else (self.slices,)
        each = (self.kspace[0], *self.image)
        if shape not in [(*first, *sets, *each) for sets in ((), (1,), (2,))]:
            raise ValueError(
                f"maps has shape {shape}, but needs {(*first, *each)},"
                f" or {(*first, 2, *each)} for two sets"
            )


def reconstruct(
    kspace: ArrayLike,
    trajectory: ArrayLike | None = None,
    shape: Sequence[int] | None = None,
    maps: ArrayLike | None = None,
    *,
    slice_axis: int | None = None,
    prior: ModelArgument = None,
    progress: ProgressArgument = None,
) -> Recovery:
    """Return the image or volume of raw k-space, as the result's ``x``.

    The sampling, the coils' noise and their maps are learned from the data. The size of ``x`` is
    the root sum of squares of the coils' images, and its phase is that of their strongest mixture.

    Parameters
    ----------
    kspace
        Of the shape ``(coils, *shape)``, with the zero frequency in the middle and zeros where
        nothing was sampled; or ``(coils, *samples)`` along a trajectory.
    trajectory
        Of the shape ``(*samples, axes)``, in cycles across the field of view.
    shape
        The image's, along a trajectory. By default, the least that holds its frequencies.
    maps
        The coils' sensitivities, ``(coils, *shape)``: ``x`` is then the image that they multiply.
        Two sets have one more axis in front, and a stack has its slices before that.
    slice_axis
        The axis of ``kspace`` that holds separate slices or frames. In ``x`` it keeps its place
        among the image's axes, or comes first. The report's numbers become arrays.
    prior
        A learned model of images. By default, the shipped one.
    progress
        ``True``, or a function that takes a `Progress` and may return ``False`` to cancel.
    """
    array = as_array(kspace, "kspace")
    geometry = Geometry(array.shape, trajectory, shape, slice_axis)
    array, given = geometry.arranged(array), None
    if maps is not None:
        given = contiguous(as_array(maps, "maps"), array.dtype)
        geometry.check_maps(given.shape)
    model = None if prior is None else as_native_model(prior)
    scan = Scan(array, geometry.trajectory, geometry.shape, as_callback(progress), given, model)
    fields = _core.mri.reconstruct(scan, slice_axis is not None)
    images = fields["x"].reshape(-1, *geometry.image)
    fields["x"] = images[0] if slice_axis is None else np.moveaxis(images, 0, geometry.image_axis)
    if (status := fields["status"]) != "converged":
        warnings.warn(f"the solve did not converge ({status}): {_CAUSES[status]}", WARNING.get(), 2)
    return Recovery(**fields)


def estimate_maps(
    kspace: ArrayLike,
    trajectory: ArrayLike | None = None,
    shape: Sequence[int] | None = None,
    *,
    sets: int | None = None,
    progress: ProgressArgument = None,
) -> Array:
    """Return the coils' sensitivities, of the shape ``(coils, *shape)``, by ESPIRiT.

    If the field of view folds there are two sets, ``(2, coils, *shape)``; ``sets`` fixes their
    number. At each pixel a set has unit length, or is zero where there is no signal. The other
    arguments are as in `reconstruct`.
    """
    array = as_array(kspace, "kspace")
    geometry = Geometry(array.shape, trajectory, shape)
    scan = Scan(
        geometry.arranged(array), geometry.trajectory, geometry.shape, as_callback(progress)
    )
    maps = _core.mri.estimate_maps(scan, None if sets is None else as_count(sets, "sets"))
    maps = maps.reshape(-1, geometry.kspace[0], *geometry.image)
    return maps[0] if len(maps) == 1 else maps
