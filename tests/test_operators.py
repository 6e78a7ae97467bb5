"""Each built-in operator against NumPy, SciPy or PyWavelets, on the four scalar types."""

import pickle

import numpy as np
import pytest
import pywt
import scipy.fft
import scipy.linalg
import scipy.ndimage
import scipy.sparse
from numpy.lib.stride_tricks import sliding_window_view

import cosparse as cs
from cosparse import operators as ops

DTYPES = [np.float32, np.float64, np.complex64, np.complex128]
SHAPES = [(1,), (2,), (37,), (20000,), (1, 50), (50, 1), (127, 129), (128, 256), (5, 18, 7)]


def draw(shape, dtype=np.float64, seed=0):
    real, imag = np.random.default_rng(seed).normal(size=(2, *shape))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


def some(shape):
    keep = draw(shape, seed=5) > 0.3
    keep.flat[0] = True
    return keep


def close(got, expected, factor=1):
    slack = factor * (3e-6 if got.dtype.char in "fF" else 1e-13)
    assert got.shape == expected.shape
    assert np.linalg.norm(got - expected) <= slack * np.linalg.norm(expected)


def check(operator, reference=None, factor=1):
    """Compare with the reference, and test the adjoint."""
    for dtype in DTYPES:
        x = draw(operator.input_shape, dtype)
        y = operator @ x
        is_complex = operator.dtype.kind == "c"
        assert y.dtype == np.result_type(dtype, np.complex64 if is_complex else dtype)
        if reference:
            close(y, reference(x.astype(np.result_type(dtype, float))), factor)
        v = draw(operator.output_shape, y.dtype, seed=1)
        back = operator.H @ v
        assert back.shape == x.shape
        mismatch = np.vdot(y.astype(complex), v) - np.vdot(x, back.astype(complex))
        assert abs(mismatch) <= 100 * np.finfo(dtype).eps * np.linalg.norm(y)


def gradient(x):
    return np.stack([np.diff(x, axis=k, append=x.take([-1], k)) for k in range(x.ndim)])


def wavedec(x, name, levels):
    return pywt.coeffs_to_array(pywt.wavedecn(x, name, "periodization", levels))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
class TestEveryShape:
    def test_identity_and_mask(self, shape):
        check(ops.Identity(shape), lambda x: x)
        check(ops.Mask(some(shape)), lambda x: x[some(shape)])

    def test_fourier(self, shape):
        keep, fft = some(shape), np.fft
        check(ops.Fourier(keep), lambda x: fft.fftn(x, norm="ortho")[keep])

        whole = ops.Fourier(np.ones(shape, bool))
        check(whole, lambda x: fft.fftn(x, norm="ortho").ravel())

        def centred(x):
            return fft.fftshift(fft.fftn(fft.ifftshift(x), norm="ortho"))[keep]

        check(ops.Fourier(keep, centered=True), centred)
        coils = draw((3, *shape), complex, seed=2)
        check(ops.Fourier(keep, True, coils), lambda x: np.stack([centred(c * x) for c in coils]))

    def test_dct(self, shape):
        check(ops.DCT(shape), lambda x: scipy.fft.dctn(x, norm="ortho"))

    def test_gradient(self, shape):
        check(ops.Gradient(shape), gradient)

    @pytest.mark.parametrize("name", ["haar", "db2", "db3", "sym8"])
    def test_wavelets_are_orthogonal(self, shape, name):
        deepest = int(np.ceil(np.log2(max(shape))))
        for wavelet in ops.Wavelet(shape, name), ops.Wavelet(shape, name, deepest):
            check(wavelet)
            for dtype in DTYPES:
                x = draw(shape, dtype)
                close(wavelet.H @ (wavelet @ x), x)


@pytest.mark.filterwarnings("ignore:Level value")
@pytest.mark.parametrize(
    ("shape", "levels"), [((4096,), None), ((64, 96), 3), ((128, 256), None), ((8, 16, 12), 2)]
)
@pytest.mark.parametrize("name", ["haar", "db4", "sym5"])
def test_wavelet_layout_and_bands(shape, levels, name):
    wavelet = ops.Wavelet(shape, name, levels)
    check(wavelet, lambda x: wavedec(x, name, levels)[0], factor=1000)
    approximation, *details = wavedec(np.zeros(shape), name, levels)[1]
    places = [approximation] + [level[key] for level in details for key in sorted(level)]
    for band, place in enumerate(places):
        assert (wavelet.bands[place] == band).all()


def test_every_wavelet_filter():
    x = draw((256,))
    for name in pywt.wavelist("db") + pywt.wavelist("sym"):
        wavelet = ops.Wavelet(256, name, 1)
        close(wavelet @ x, wavedec(x, name, 1)[0], factor=1000)
        close(wavelet.H @ (wavelet @ x), x)


def test_a_short_axis_does_not_switch_the_wavelet_off():
    x = draw((1, 64))
    close((ops.Wavelet((1, 64), "db2") @ x)[0], wavedec(x[0], "db2", None)[0])


def test_dct_bands_rise_with_frequency():
    bands = ops.DCT(1000).bands
    assert set(np.diff(bands)) == {0, 1}
    assert np.bincount(bands).min() >= 8
    assert bands[999] - bands[250] == 4


@pytest.mark.parametrize("n", [1, 2, 8, 16, 256])
def test_hadamard(n):
    check(ops.Hadamard(n), lambda x: scipy.linalg.hadamard(n) @ x / np.sqrt(n))


def test_long_hadamard():
    h = scipy.linalg.hadamard(256) / 16
    check(ops.Hadamard(256**2), lambda x: (h @ x.reshape(256, 256) @ h).ravel())


def test_gaussian():
    matrix = ops.Gaussian(200, 300, seed=3).toarray()
    check(ops.Gaussian(200, 300, seed=3), lambda x: matrix @ x)
    assert abs(matrix.var() * 200 - 1) < 0.02
    assert np.linalg.matrix_rank(matrix) == 200
    assert abs(np.vdot(matrix, ops.Gaussian(200, 300, seed=4).toarray())) < 6


@pytest.mark.parametrize("boundary", ["reflect", "wrap"])
@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ((50,), (1,)),
        ((20000,), (6,)),
        ((5,), (13,)),
        ((1, 50), (3, 3)),
        ((127, 129), (4, 5)),
        ((40, 31), (22, 23)),
        ((6, 7, 8), (3, 2, 5)),
    ],
)
def test_convolution(shape, size, kind, boundary):
    kernel = draw(size, kind, seed=2)
    kernel.flat[1:2] = 0
    operator = ops.Convolution(shape, kernel, boundary)
    check(operator, lambda x: scipy.ndimage.convolve(x, kernel, mode=boundary))


@pytest.mark.parametrize(
    ("shape", "size"), [((9,), (9,)), ((900,), (4,)), ((70, 45), (8, 8)), ((6, 7, 8), (2, 1, 3))]
)
def test_patches(shape, size):
    def cut(x):
        return sliding_window_view(x, size).reshape(-1, np.prod(size))

    check(ops.Patches(shape, size), cut)
    for kind in float, complex:
        matrix = draw((5, np.prod(size)), kind, seed=2)
        check(ops.Patches(shape, size, matrix), lambda x, matrix=matrix: cut(x) @ matrix.T)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil"])
@pytest.mark.parametrize("kind", [np.float32, np.complex64])
def test_sparse(layout, kind):
    matrix = draw((40, 600), kind) * some((40, 600))
    check(ops.as_operator(scipy.sparse.coo_array(matrix).asformat(layout)), lambda x: matrix @ x)


def test_sparse_duplicates_are_summed_in_a_copy():
    matrix = scipy.sparse.csc_array(([1, 2, 4], [1, 0, 1], [0, 3]), shape=(2, 1))
    assert (ops.as_operator(matrix) @ [1]).tolist() == [2, 5]
    assert matrix.nnz == 3


def composite():
    shape, matrix = (12, 10), draw((7, 120), np.float32)
    stack = ops.Stack([0.5j * ops.DCT(shape), -ops.Gradient(shape) / 4, matrix])
    return stack @ ops.Wavelet(shape, "db2", 1).H, matrix


def test_stack_product_and_multiple():
    operator, matrix = composite()

    def reference(c):
        corners = {"aa": c[:6, :5], "ad": c[:6, 5:], "da": c[6:, :5], "dd": c[6:, 5:]}
        x = pywt.idwtn(corners, "db2", "periodization")
        parts = 0.5j * scipy.fft.dctn(x, norm="ortho"), gradient(x) / -4, matrix @ x.ravel()
        return np.concatenate([part.ravel() for part in parts])

    check(operator, reference)
    check(matrix @ ops.DCT((12, 10)), lambda x: matrix @ scipy.fft.dctn(x, norm="ortho").ravel())


def test_pickle_after_use():
    operator, x = composite()[0], draw((12, 10))
    y = operator @ x
    assert np.array_equal(pickle.loads(pickle.dumps(operator)) @ x, y)


def test_flat_signals_and_batches():
    operator, batch = ops.Gradient((4, 5)), draw((4, 5, 3))
    each = np.stack([gradient(batch[..., k]) for k in range(3)], axis=-1)
    close(operator @ batch, each)
    close(operator @ batch.reshape(20, 3), each.reshape(40, 3))
    close(operator @ batch[..., 0].ravel(), each[..., 0].ravel())
    matrix, columns = draw((6, 20), complex), draw((6, 3), complex)
    close(ops.Dense(matrix).rmatmat(columns), matrix.conj().T @ columns)


def test_any_layout_of_the_input():
    x = np.arange(48).reshape(6, 8) ** 2
    expected = scipy.fft.dctn(x, norm="ortho")
    frozen = np.broadcast_to(x.astype(">f8"), x.shape)
    for same in x, x.tolist(), np.asfortranarray(x), x[::-1].copy()[::-1], frozen:
        close(ops.DCT((6, 8)) @ same, expected)


def test_results_do_not_depend_on_threads():
    shape, before = (250, 300), cs.get_num_threads()
    x = draw(shape, np.complex64)
    transform = ops.Fourier(some(shape)) @ ops.Wavelet(shape, "db4").H @ ops.DCT(shape)
    patches = ops.Patches(shape, 3, draw((4, 9)))
    results = []
    for threads in 1, 3:
        cs.set_num_threads(threads)
        results.append(transform @ (patches.H @ (patches @ x)))
    cs.set_num_threads(before)
    assert np.array_equal(*results)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: ops.Identity(()), "axes"),
        (lambda: ops.DCT((3, 0)), "at least 1"),
        (lambda: ops.DCT((2**20, 2**20)), "too large"),
        (lambda: ops.DCT(2**31), "too long"),
        (lambda: ops.Gaussian(2**20, 2**20) @ np.ones(2**20), "too large"),
        (lambda: ops.Mask([False, False]), "nothing is measured"),
        (lambda: ops.Mask([0, 2, 5]), "not indices"),
        (lambda: ops.Fourier(np.ones((4, 4), bool), coils=np.ones((4, 4))), "coils has shape"),
        (lambda: ops.Fourier([True], coils=[[1], [np.nan]]), r"coils .* \[1, 0\]"),
        (lambda: ops.Wavelet(8, "db39"), "unknown wavelet"),
        (lambda: ops.Wavelet(8, "haar", 4), "at most 3"),
        (lambda: ops.as_basis("dtc", (8,)), "unknown basis"),
        (lambda: ops.Hadamard(12), "power of two"),
        (lambda: ops.Convolution((8, 8), [1, 2]), "as many axes"),
        (lambda: ops.Convolution(8, [1, np.inf]), r"kernel .* \[1\]"),
        (lambda: ops.Convolution(8, [1], "zero"), "boundary"),
        (lambda: ops.Patches((4, 9), 5), "does not fit"),
        (lambda: ops.Patches((9, 9), 3, np.ones((9, 2))), "one column for each"),
        (lambda: ops.Stack([ops.Identity(2**31)] * 2), "too large"),
        (lambda: ops.Stack([]), "at least one"),
        (lambda: ops.Stack([ops.DCT(4), ops.DCT(5)]), "cannot stack"),
        (lambda: ops.DCT((4, 6)) @ ops.DCT((6, 4)), "cannot compose"),
        (lambda: ops.DCT((4, 6)) @ np.ones((6, 4)), r"needs \(4, 6\)"),
        (lambda: np.nan * ops.DCT(4), "finite"),
    ],
)
def test_bad_arguments_name_their_cause(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
