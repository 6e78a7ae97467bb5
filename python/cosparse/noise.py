"""Noise models: what ``noise=`` takes, and what the restoring functions learn by default."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import as_array, as_real_array
from ._noise import Noise, wrapped
from ._restore import Job, as_channel_axis, as_samples

__all__ = [
    "JPEG",
    "Channels",
    "Clipped",
    "Correlated",
    "Drifting",
    "Hum",
    "InexactKernel",
    "Noise",
    "Outliers",
    "PoissonGaussian",
    "Rounded",
    "White",
    "learn",
]


def learn(y: ArrayLike, channel_axis: int | None = None) -> Noise:
    """Return the model that `cosparse.denoise` would use for a signal, an image or a volume."""
    array = as_array(y, "y")
    axis = as_channel_axis(channel_axis, array.shape)
    return wrapped(_core.restore.learn_noise(Job(as_samples(array), axis)))


def _term(name: str, **parameters: ArrayLike | None) -> str:
    def written(key: str, value: ArrayLike) -> str:
        return f"{key}=[{' '.join(map(repr, as_real_array(value, key).ravel().tolist()))}]"

    given = (written(key, value) for key, value in parameters.items() if value is not None)
    return f"{name}({', '.join(given)})"


class White(Noise):
    """Gaussian noise of one standard deviation, which is learned unless it is given."""

    def __init__(self, std: float | None = None) -> None:
        super().__init__(_term("white", std=std))


class PoissonGaussian(Noise):
    """Photon noise and read noise, of the variance ``gain * (mean - offset) + read_std**2``.

    Counts have a ``gain`` of 1. With no parameters, all are learned.
    """

    def __init__(
        self, gain: float | None = None, read_std: float | None = None, offset: float | None = None
    ) -> None:
        super().__init__(_term("poisson_gaussian", gain=gain, read_std=read_std, offset=offset))


class Correlated(Noise):
    """Noise with a spectrum, which filters the other terms' noise, or else noise of variance 1.

    Parameters
    ----------
    power
        The power at evenly spaced frequencies, from zero to the highest, with an axis for each of
        the data's but the channels'. Ones are white noise. One more axis, the first, gives each
        column of ``mixing`` its own table. With no parameters, all is learned.
    mixing
        A square matrix that turns independent noises into those of the channels, best the
        eigenvectors of their covariance times the roots of its eigenvalues.
    """

    def __init__(self, power: ArrayLike | None = None, mixing: ArrayLike | None = None) -> None:
        shape = () if power is None else np.shape(power)
        if mixing is not None:
            if np.ndim(mixing) != 2 or len(set(np.shape(mixing))) != 1:
                raise ValueError(f"mixing must be square, but has shape {np.shape(mixing)}")
            shape = shape[1:] if shape[:1] == np.shape(mixing)[:1] else shape
            power = 1 if power is None else power
        super().__init__(_term("correlated", power=power, shape=shape or None, mixing=mixing))


class Hum(Noise):
    """Steady lines under a signal, found anew in each ``span`` samples. With none, if it hums."""

    def __init__(self, span: int | None = None) -> None:
        super().__init__(_term("hum", span=span))


class Drifting(Noise):
    """Noise under a sound, learned anew in each ``span`` samples. With none, if it has pauses."""

    def __init__(self, span: int | None = None) -> None:
        super().__init__(_term("drifting", span=span))


class Outliers(Noise):
    """A ``share`` of the measurements, learned unless it is given, are unrelated to the signal."""

    def __init__(self, share: float | None = None) -> None:
        super().__init__(_term("outliers", share=share))


class Clipped(Noise):
    """A sample on a bound says only that it lay there or beyond. With none, they are learned."""

    def __init__(self, low: float | None = None, high: float | None = None) -> None:
        super().__init__(_term("clipped", low=low, high=high))


class Rounded(Noise):
    """The error of rounding to multiples of ``step``, which is learned unless it is given."""

    def __init__(self, step: float | None = None) -> None:
        super().__init__(_term("rounded", step=step))


class JPEG(Noise):
    """The error of JPEG, whose lowest frequencies have a ``step`` that is learned unless given."""

    def __init__(self, step: float | None = None) -> None:
        super().__init__(_term("jpeg", step=step))


class InexactKernel(Noise):
    """The error of a blur's kernel, as white noise of ``std``, which is learned unless given."""

    def __init__(self, std: float | None = None) -> None:
        super().__init__(_term("inexact_kernel", std=std))


class Channels(Noise):
    """A model for each channel."""

    def __init__(self, models: Iterable[Noise]) -> None:
        each = list(models)
        if not all(isinstance(model, Noise) for model in each):
            raise TypeError(f"each channel needs a model from cosparse.noise, not {each!r}")
        super().__init__(";".join(model.text for model in each))
