"""The class of all noise models, and the ``noise=`` argument."""

from collections.abc import Callable
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import as_real_array
from ._plot import save_svg


class Noise:
    """How measurements scatter about their means: a sum of terms, which ``+`` joins.

    ``text`` is as on the command line, such as ``"poisson_gaussian(gain=2) + clipped(high=255)"``.
    A term without parameters is learned. So is the level, if no term gives it.
    """

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError(f"a noise model's text must be a string, not {text!r}")
        self._native = _core.noise.Noise(text, [])

    @property
    def text(self) -> str:
        """The whole model, exactly, as `Noise` and ``--noise`` read it."""
        return self._native.text()

    @property
    def kinds(self) -> tuple[str, ...]:
        """The names of the terms, in any channel."""
        return tuple(dict.fromkeys(name for name, _ in self._native.terms()))

    @property
    def parameters(self) -> dict[str, Any]:
        """The terms' parameters, by name. One that is zero or infinite by default may be absent."""
        if len(self.channels) > 1:
            raise ValueError("each channel has its own parameters: see channels")
        given = (parameter for _, own in self._native.terms() for parameter in own)
        return {name: values[0] if len(values) == 1 else np.array(values) for name, values in given}

    @property
    def channels(self) -> tuple["Noise", ...]:
        """The model of each channel, or the one of all."""
        pairs = zip(self.text.split(";"), self._native.learned(), strict=True)
        return tuple(_unpickled(text, [learned]) for text, learned in pairs)

    def std(self, mean: ArrayLike | None = None) -> Any:
        """Return the standard deviation at a brightness; by default, that of the data."""
        if mean is None:
            return self._native.typical_std()
        means = as_real_array(mean, "mean")
        return np.reshape(self._native.std(means.ravel().tolist()), np.shape(mean))[()]

    @property
    def svg(self) -> str:
        """The plot of the deviation against brightness and against frequency."""
        return self._native.svg()

    def save_plot(self, path: str | PathLike[str]) -> None:
        """Write the plot to an SVG file."""
        save_svg(path, self.svg)

    def _repr_svg_(self) -> str:
        return self.svg

    def __add__(self, other: "Noise") -> "Noise":
        if not isinstance(other, Noise):
            return NotImplemented
        own, others = self.text.split(";"), other.text.split(";")
        count = max(len(own), len(others))
        if {len(own), len(others)} - {1, count}:
            raise ValueError(f"the models are for {len(own)} and for {len(others)} channels")
        sums = (f"{own[i % len(own)]} + {others[i % len(others)]}" for i in range(count))
        return _unpickled(";".join(sums), self._native.learned())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Noise) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __reduce__(self) -> tuple[Callable[..., "Noise"], tuple[object, ...]]:
        return _unpickled, (self.text, self._native.learned())

    def __str__(self) -> str:
        return self._native.summary()

    def __repr__(self) -> str:
        return f"<Noise {self}>"


NoiseArgument: TypeAlias = Noise | str | None


def wrapped(native: _core.noise.Noise) -> Noise:
    """Return the model that the core has made."""
    noise = object.__new__(Noise)
    noise._native = native
    return noise


def _unpickled(text: str, learned: "_core.noise.Learned") -> Noise:
    return wrapped(_core.noise.Noise(text, learned))


def as_native_noise(noise: object) -> _core.noise.Noise | None:
    """Return the core's model for a model or its text."""
    if noise is None:
        return None
    if not isinstance(noise, Noise | str):
        raise TypeError(
            f"noise must be a model from cosparse.noise, not {noise!r}: a level is noise_std"
        )
    return (Noise(noise) if isinstance(noise, str) else noise)._native
