"""The transforms, each applied and then inverted, against SciPy and PyWavelets."""

import numpy as np
import pywt
import scipy.fft
import scipy.ndimage

import harness
from cosparse import operators as ops

SIGNALS = [
    ((512, 512), np.complex64),
    ((512, 512), np.float64),
    ((321, 481), np.float32),
    ((64, 64, 64), np.float64),
    ((2**18,), np.float64),
    ((1024,), np.float64),
]


def draw(shape, dtype):
    real, imag = np.random.default_rng(0).normal(size=(2, *shape))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


def round_trip(name, operator, x, peers, expected=None):
    expected = x if expected is None else expected
    inside = tuple(slice(n) for n in x.shape)
    adjoint = operator.H
    return harness.race(
        f"{name} and its adjoint, {'×'.join(map(str, x.shape))} {x.dtype}",
        1,
        lambda back: np.linalg.norm(back[inside] - expected) < 1e-5 * np.linalg.norm(expected),
        lambda: adjoint @ (operator @ x),
        {peer: [run] for peer, run in peers.items()},
    )


def signal_rows(x):
    def scipy_pair(forward, inverse):
        options = {"norm": "ortho", "workers": -1}
        return {"SciPy": lambda: inverse(forward(x, **options), **options, overwrite_x=True)}

    def wavelets():
        return pywt.waverecn(pywt.wavedecn(x, "db4", "periodization"), "db4", "periodization")

    fourier = ops.Fourier(np.ones(x.shape, bool))
    yield round_trip("Fourier", fourier, x, scipy_pair(scipy.fft.fftn, scipy.fft.ifftn))
    yield round_trip("DCT", ops.DCT(x.shape), x, scipy_pair(scipy.fft.dctn, scipy.fft.idctn))
    yield round_trip("db4", ops.Wavelet(x.shape, "db4"), x, {"PyWavelets": wavelets})


def blur_row(side):
    x, kernel = draw((512, 512), np.float64), draw((side, side), np.float64)

    def blur():
        blurred = scipy.ndimage.convolve(x, kernel, mode="wrap")
        return scipy.ndimage.correlate(blurred, kernel, mode="wrap")

    operator = ops.Convolution(x.shape, kernel, "wrap")
    return round_trip(f"{side}×{side} convolution", operator, x, {"SciPy": blur}, blur())


def rows(data):
    for shape, dtype in SIGNALS:
        yield from signal_rows(draw(shape, dtype))
    yield blur_row(9)


if __name__ == "__main__":
    harness.main(rows)
