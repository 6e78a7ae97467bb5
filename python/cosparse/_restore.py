"""Denoise, despike, declip, inpaint and deblur images, volumes and signals."""

import warnings
from collections.abc import Callable, Iterable
from os import PathLike
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array, Shape, as_array, as_count, as_real_array, contiguous, working_dtype
from ._models import Model
from ._noise import NoiseArgument, as_native_noise
from ._progress import Callback, ProgressArgument, as_callback
from ._recovery import ConvergenceWarning
from ._signals import Signals, as_patches

ModelArgument: TypeAlias = Model | Literal["image"] | None
STEREO = 256
"""The core takes two lines of so many samples or more for the channels of a signal."""


class Cascade(Model, kind="cascade"):
    """A trained cascade of analysis operators: a denoiser of images at any noise level.

    ``Cascade()`` is the shipped model, and `learn_denoiser` trains others.
    """

    def __init__(self) -> None:
        self._native = _core.restore.shipped_cascade()

    def __reduce__(self) -> tuple[Callable[[bytes], Model], tuple[bytes]]:
        # A function of this module, so that a process that unpickles one has this class.
        return _cascade_from_bytes, (self._native.to_bytes(),)

    def __repr__(self) -> str:
        return "Cascade()" if self == Cascade() else "Cascade(trained)"


def _cascade_from_bytes(contents: bytes) -> Model:
    return Cascade._wrap(_core.learn.Model.from_bytes(contents))


class Job(NamedTuple):
    """What each of the core's restoring functions takes."""

    image: Array
    channel_axis: int | None
    prior: _core.learn.Model | None = None
    noise: _core.noise.Noise | None = None
    noise_std: float | None = None
    callback: Callback | None = None


def estimate_noise(image: ArrayLike, *, channel_axis: int | None = None) -> float:
    """Return the standard deviation of the noise in a typical sample, in the array's own units.

    It is that of the model that `cosparse.noise.learn` finds. Where channels differ, it is their
    root mean square.
    """
    array = as_array(image, "image")
    axis = as_channel_axis(channel_axis, array.shape)
    return _core.restore.learn_noise(Job(as_samples(array), axis)).typical_std()


def denoise(
    image: ArrayLike,
    *,
    noise: NoiseArgument = None,
    noise_std: float | None = None,
    prior: ModelArgument = None,
    channel_axis: int | None = None,
    progress: ProgressArgument = None,
) -> Array:
    """Remove noise from a signal, an image or a volume.

    Parameters
    ----------
    image
        Real or complex, in any units, with up to three axes besides the channels'.
    noise
        A model from `cosparse.noise`, or its text. By default, what `cosparse.noise.learn` finds.
    noise_std
        In its place, the standard deviation of white noise.
    prior
        A `Cascade`, an `AnalysisOperator` or a `Dictionary`. By default the shipped cascade for
        two axes, and the compressible analysis prior for one or three.
    channel_axis
        The axis of the channels. Three channels of an image are colours, and a fourth is alpha,
        which is kept; others are restored one by one, unless they share their noise. A shape of
        (H, W, 3) is colour by default, and one of (samples, 2) or (2, samples) is stereo.
    progress
        A function that is told of each step and may return ``False`` to cancel, or ``True``.

    Returns
    -------
    ndarray
        Of the same shape, units and precision; ``float64`` for integers. It is not rounded.
        If no sample was negative, none is.
    """
    array = as_array(image, "image")
    return _restored(
        _core.restore.denoise, array, channel_axis, prior, (noise, noise_std), progress
    )


def despike(
    image: ArrayLike,
    channel_axis: int | None = None,
    *,
    prior: ModelArgument = None,
    progress: ProgressArgument = None,
) -> Array:
    """Repair hot pixels, cosmic rays, clicks and dropouts, and leave the rest exactly as it is.

    A sample is repaired if it is sharper than the data's own resolution, so stars and the attacks
    of notes stay. The arguments and the result are as in `denoise`.
    """
    array = as_array(image, "image")
    return _restored(_core.restore.despike, array, channel_axis, prior, (None, None), progress)


def declip(
    image: ArrayLike,
    channel_axis: int | None = None,
    *,
    prior: ModelArgument = None,
    progress: ProgressArgument = None,
) -> Array:
    """Restore the peaks that clipping cut off, and leave the rest exactly as it is.

    Each channel's levels are found from the samples that pile up on them, and the restored
    samples lie beyond. So the result may exceed the range of the input's type. The arguments and
    the result are as in `denoise`, but the data must be real.
    """
    array = as_array(image, "image")
    return _restored(_core.restore.declip, array, channel_axis, prior, (None, None), progress)


def inpaint(
    image: ArrayLike,
    missing: ArrayLike | None = None,
    *,
    noise: NoiseArgument = None,
    prior: ModelArgument = None,
    channel_axis: int | None = None,
    progress: ProgressArgument = None,
) -> Array:
    """Fill in missing samples, and leave the known ones exactly as they are.

    ``missing`` is true at the holes. It has the image's shape, with or without the channel axis,
    and an axis of length 1 stands for all of that axis. NaN, and the masked entries of a masked
    array, are always holes. They get the signal without its noise. The other arguments and the
    result are as in `denoise`.
    """
    array, holes = with_nan(image), None
    if missing is not None:
        flags, axis = as_flags(missing), as_channel_axis(channel_axis, array.shape)
        holes = contiguous(np.broadcast_to(flags, mask_shape(flags.shape, array.shape, axis)), bool)
    return _restored(
        lambda job: _core.restore.inpaint(job, holes),
        array,
        channel_axis,
        prior,
        (noise, None),
        progress,
    )


def deblur(
    image: ArrayLike,
    kernel: ArrayLike,
    *,
    noise: NoiseArgument = None,
    noise_std: float | None = None,
    prior: ModelArgument = None,
    channel_axis: int | None = None,
    progress: ProgressArgument = None,
) -> Array:
    """Undo ``image = scipy.ndimage.convolve(sharp, kernel) + noise``, whatever lay past the edges.

    ``kernel`` has one axis for each of the image's, but none for the channels. If it does not add
    up to 1, the result is divided by its sum. A result that contradicts the image comes with a
    `ConvergenceWarning`. The rest is as in `denoise`.
    """
    array, taps = as_array(image, "image"), as_real_array(kernel, "kernel")
    return _restored(
        lambda job: _core.restore.deblur(job, taps),
        array,
        channel_axis,
        prior,
        (noise, noise_std),
        progress,
    )


class Training(NamedTuple):
    """How the core trains a denoiser."""

    steps: int | None
    noisy: bool
    pairs: Signals | None
    initial: _core.learn.Model | None
    from_scratch: bool
    seed: int
    checkpoint: str | PathLike[str] | None
    callback: Callback | None


def learn_denoiser(
    images: object = (),
    *,
    noisy: bool = False,
    pairs: Iterable[tuple[ArrayLike, ArrayLike]] = (),
    steps: int | None = None,
    initial: Cascade | None = None,
    from_scratch: bool = False,
    seed: int = 0,
    checkpoint: str | PathLike[str] | None = None,
    progress: ProgressArgument = None,
) -> Cascade:
    """Train a denoiser for every noise level.

    Parameters
    ----------
    images
        A list of images, each in any units; or an array whose leading axes hold separate
        images. (H, W, 3) is colour, and alpha is left out.
    noisy
        The images are noisy, and there are no clean ones. The model adapts to them only as far as
        that makes it better on a part that is withheld.
    pairs
        ``(noisy, clean)`` images in the same units, which teach noise that is not white.
    steps
        1,000 by default, which take about a minute.
    initial
        The model to refine; by default the shipped one.
    from_scratch
        Keep only its layers, and start from random weights. It needs some 20,000 steps.
    seed
        The same seed gives the same model, with any number of threads.
    checkpoint
        A file that keeps the state. If it exists, the training goes on from there.
    """
    if not isinstance(initial, Cascade | None):
        raise TypeError(f"initial must be a Cascade, not {initial!r}")
    twins = [as_array(image, "pairs") for seen, clean in pairs for image in (seen, clean)]
    training = Training(
        None if steps is None else as_count(steps, "steps"),
        bool(noisy),
        as_patches(twins, None, (1,), False) if twins else None,
        None if initial is None else initial._native,
        bool(from_scratch),
        as_count(seed, "seed", 0),
        checkpoint,
        as_callback(progress),
    )
    is_empty = isinstance(images, list | tuple) and not images
    grids = None if is_empty else as_patches(images, None, (1,), False)
    return Cascade._wrap(_core.restore.learn_denoiser(grids, training))


def as_native_model(prior: object) -> _core.learn.Model:
    """Return the core's model for a model, or for ``"image"``."""
    if isinstance(prior, Model):
        return prior._native
    if not isinstance(prior, str):
        raise TypeError(f'prior must be a learned model or "image", not {prior!r}')
    if prior != "image":
        raise ValueError(
            f'the only prior with a name is "image", not {prior!r}: load files with load'
        )
    return Cascade()._native


def _restored(
    restorer: Callable[[Job], tuple[Array, bool]],
    array: Array,
    channel_axis: int | None,
    prior: ModelArgument,
    noise: tuple[NoiseArgument, float | None],
    progress: ProgressArgument,
) -> Array:
    model = None if prior is None else as_native_model(prior)
    axis, callback = as_channel_axis(channel_axis, array.shape), as_callback(progress)
    job = Job(as_samples(array), axis, model, as_native_noise(noise[0]), noise[1], callback)
    samples, agrees = restorer(job)
    if not agrees:
        message = "the result contradicts the data: check the kernel and the noise"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return samples.reshape(array.shape).astype(working_dtype(array.dtype), copy=False)


def as_samples(array: Array) -> Array:
    """Return an image as the core reads it."""
    # Single precision holds small integers exactly, in half the memory.
    is_small = array.dtype.kind in "biu" and array.itemsize <= 2
    return contiguous(array, np.float32 if is_small else working_dtype(array.dtype))


def as_channel_axis(channel_axis: int | None, shape: Shape) -> int | None:
    """Return the channel axis, counted from the first, of an image of this shape."""
    if not shape:
        raise ValueError("image must have at least one axis")
    if channel_axis is None:
        return None
    if not isinstance(channel_axis, int | np.integer) or isinstance(channel_axis, bool):
        raise TypeError(f"channel_axis must be an integer, not {channel_axis!r}")
    if not -len(shape) <= channel_axis < len(shape):
        raise ValueError(f"channel_axis is {channel_axis}, but the image has shape {shape}")
    return int(channel_axis) % len(shape)


def with_nan(image: object) -> Array:
    """Return an array that has NaN wherever the image is masked."""
    if not isinstance(image, np.ma.MaskedArray):
        return as_array(image, "image")
    array = as_array(image.data, "image")
    return np.where(image.mask, np.nan, array.astype(working_dtype(array.dtype)))


def as_flags(missing: object) -> Array:
    """Return a mask as booleans."""
    flags = as_array(missing, "missing")
    if flags.dtype != bool and not (
        np.isfinite(flags).all() and len(np.unique(flags[flags != 0])) < 2
    ):
        raise ValueError("missing must be boolean, or hold only zero and one other value")
    return flags.astype(bool, copy=False)


def mask_shape(given: Shape, image: Shape, channel_axis: int | None) -> Shape:
    """Return the shape that a mask stands for: the image's, with or without its channel axis."""
    shape = list(image)
    if channel_axis is None and len(image) == 2 and min(image) == 2 and max(image) >= STEREO:
        channel_axis = image.index(2)
    if len(given) == len(image) - 1 and (channel_axis is not None or shape[2:] in ([3], [4])):
        del shape[-1 if channel_axis is None else channel_axis]
    if len(given) != len(shape) or any(a not in (1, b) for a, b in zip(given, shape, strict=True)):
        raise ValueError(f"missing has shape {given}, but the image has shape {image}")
    return tuple(shape)
