"""Line integrals through an image."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from .. import _core
from .._arrays import Array, DType, as_count, as_real_array
from ._base import Native, Operator, as_shape, own_copy


class Radon(Operator):
    """From an image to its sinogram, of shape ``(views, detectors)``.

    ``angles`` are in radians, and the rotation axis is in the middle of the image. The point ``x``
    pixels to its right and ``y`` above it is seen by the detector ``center + x cos + y sin``.
    By default there are as many ``detectors`` as the image's longer side has pixels, and ``center``
    is their middle.

    With ``source_distance`` the beam is a fan onto a flat detector, that many detector widths
    from the source. At the angle 0 the source is below the image, and a pixel is as wide as a
    detector's ray is at the axis.
    """

    def __init__(
        self,
        shape: Sequence[int],
        angles: ArrayLike,
        detectors: int | None = None,
        center: float | None = None,
        *,
        source_distance: float | None = None,
    ) -> None:
        self.input_shape, self.angles = as_shape(shape), own_copy(as_angles(angles), "angles")
        longest = max(self.input_shape, default=1)
        self.detectors = longest if detectors is None else as_count(detectors, "detectors")
        self.center = (self.detectors - 1) / 2 if center is None else center
        self.source_distance = source_distance
        self._settle()

    def _build(self, dtype: DType) -> Native:
        return _core.operators.radon(
            dtype, self.input_shape, self.angles, self.detectors, self.center, self.source_distance
        )


def as_angles(angles: ArrayLike) -> Array:
    """Return one angle for each view."""
    array = as_real_array(angles, "angles")
    if array.ndim != 1:
        raise ValueError(f"angles must have one axis, but has shape {array.shape}")
    return array
