"""The operators and their adjoints, tiny to large, against SciPy, PyWavelets and NumPy."""

import itertools
import timeit
import warnings
from functools import partial

import numpy as np
import pywt
import scipy.fft
import scipy.ndimage
import scipy.sparse

import harness
from cosparse import operators as ops
from survey import duel, summary

DTYPES = [np.float32, np.float64, np.complex64, np.complex128]
LINES = [(16,), (1009,), (4096,), (100_003,), (2**19,)]
GRIDS = [(8, 8), (127, 131), (321, 481), (512, 512), (31, 37, 41), (64, 64, 64)]
RNG = np.random.default_rng(0)


def draw(shape, dtype):
    real = RNG.standard_normal(shape, np.finfo(dtype).dtype)
    return real + 1j * real[::-1] if np.dtype(dtype).kind == "c" else real


def sides(shape):
    return "×".join(map(str, shape))


def race(name, operator, x, forward, backward):
    """Race each direction. The peer's two functions together must give ``A.H @ (A @ x)``."""
    adjoint, ours, theirs = operator.H, operator @ x, forward(x)
    expected = backward(theirs)[tuple(slice(n) for n in x.shape)]
    assert np.linalg.norm(adjoint @ ours - expected) <= 1e-4 * np.linalg.norm(expected), name
    name = f"{name}{sides(x.shape)} {x.dtype}"
    for label, runs in [
        (name, (lambda: operator @ x, lambda: forward(x))),
        (f"{name}, adjoint", (lambda: adjoint @ ours, lambda: backward(theirs))),
    ]:
        yield duel(label, *runs)


def scipy_pair(x, *functions):
    workers = -1 if x.size > 10_000 else 1
    return [partial(function, norm="ortho", workers=workers) for function in functions]


def zero_filled(samples, keep):
    filled = np.zeros(keep.shape, samples.dtype)
    filled[keep] = samples
    return filled


def fourier(x):
    fft, inverse = scipy_pair(x, scipy.fft.fftn, scipy.fft.ifftn)
    yield from race("", ops.Fourier(np.ones(x.shape, bool)), x, fft, inverse)
    if x.dtype == np.float32:
        keep = RNG.random(x.shape) < 0.25
        peers = lambda x: fft(x)[keep], lambda y: inverse(zero_filled(y, keep), overwrite_x=True)
        yield from race("a quarter of ", ops.Fourier(keep), x, *peers)


def dct(x):
    return race("", ops.DCT(x.shape), x, *scipy_pair(x, scipy.fft.dctn, scipy.fft.idctn))


def wavelet(x):
    name = "haar" if x.itemsize == 8 or min(x.shape) < 14 else "db4"
    functions = (pywt.wavedec, pywt.waverec) if x.ndim == 1 else (pywt.wavedecn, pywt.waverecn)
    peers = (partial(function, wavelet=name, mode="periodization") for function in functions)
    return race(f"{name}, ", ops.Wavelet(x.shape, name), x, *peers)


def convolution(x):
    for side in (3, 301) if x.ndim == 1 else (3, 17):
        kernel = draw((side,) * x.ndim, x.real.dtype)
        if side < min(x.shape) and kernel.size * x.size < 1e7:
            functions = scipy.ndimage.convolve, scipy.ndimage.correlate
            peers = (partial(function, weights=kernel, mode="wrap") for function in functions)
            operator = ops.Convolution(x.shape, kernel, "wrap")
            yield from race(f"{sides(kernel.shape)} taps, ", operator, x, *peers)


def gradient(x):
    def backward(slopes):
        total = np.zeros_like(x)
        for axis, slope in enumerate(slopes):
            sums, slope = total.swapaxes(0, axis), slope.swapaxes(0, axis)
            sums[1:] += slope
            sums[:-1] -= slope
        return total

    def forward(x):
        return [np.diff(x, axis=axis) for axis in range(x.ndim)]

    return race("", ops.Gradient(x.shape), x, forward, backward)


def mask(x):
    keep = RNG.random(x.shape) < 0.5
    return race("", ops.Mask(keep), x, lambda x: x[keep], lambda y: zero_filled(y, keep))


def sparse():
    sizes = [(20, 50, 200), (1000, 4000, 40_000), (50_000, 5000, 300_000), (300, 10**5, 300_000)]
    kinds = zip(DTYPES, ["csr", "csc", "csc", "csr"], strict=True)
    for (m, n, count), (dtype, layout) in itertools.product(sizes, kinds):
        places = RNG.integers(m, size=count), RNG.integers(n, size=count)
        matrix = scipy.sparse.coo_array((draw(count, dtype), places), (m, n)).asformat(layout)
        operator, peers = ops.as_operator(matrix), (matrix.__matmul__, matrix.conj().T.__matmul__)
        for shape in (n,), (n, 16):
            yield from race(f"{m}×{n} {layout} times ", operator, draw(shape, dtype), *peers)


def overhead():
    operator, x = ops.DCT((2, 2)), np.ones((2, 2))
    calls = [lambda: operator @ x, lambda: operator.H @ x, lambda: operator.matvec([1, 2, 3, 4])]
    worst = max(min(timeit.repeat(call, number=200)) / 200 for call in calls)
    shown = f"{worst * 1e6:.1f} µs"
    return harness.Row("a Python call of an operator", shown, "", shown, "20 µs", worst < 20e-6)


def rows(data):
    warnings.filterwarnings("ignore", "Level value")
    signals = [draw(shape, dtype) for shape in LINES + GRIDS for dtype in DTYPES]
    for name, peer, cases in [
        ("Fourier", "scipy.fft", fourier),
        ("DCT", "scipy.fft", dct),
        ("Wavelet", "PyWavelets", wavelet),
        ("Convolution", "scipy.ndimage", convolution),
        ("Gradient", "NumPy", gradient),
        ("Mask", "NumPy", mask),
    ]:
        yield summary(f"`{name}`", peer, 1, (case for x in signals for case in cases(x)))
    yield summary("a sparse matrix", "scipy.sparse", 1, sparse())
    yield overhead()


if __name__ == "__main__":
    harness.main(rows)
