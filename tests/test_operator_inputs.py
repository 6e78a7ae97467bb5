"""Operators on every kind of NumPy array and SciPy matrix."""

import pickle

import numpy as np
import pytest
import scipy.fft
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import cosparse as cs
from cosparse import operators as ops

RNG = np.random.default_rng(0)
MATRIX = RNG.normal(size=(6, 10))


def unaligned(array):
    copy = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    copy[...] = array
    assert not copy.flags.aligned
    return copy


LAYOUTS = {
    "unaligned": unaligned,
    "swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "reversed": lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    "strided": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    "fortran": np.asfortranarray,
    "read-only": lambda a: np.broadcast_to(a, a.shape),
    "matrix": lambda a: a.view(np.matrix),
    "masked": lambda a: np.ma.array(a, mask=False),
    "long": lambda a: a.astype(np.longdouble),
    "objects": lambda a: a.astype(object),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_array_is_a_signal_a_batch_or_a_matrix(layout):
    fourier, sparse = ops.Fourier(np.ones((6, 10), bool)), scipy.sparse.csr_array(MATRIX.T)
    # The plain array comes first, so that what an operator remembers of it is put to the test.
    for array in MATRIX, layout(MATRIX):
        assert_allclose(fourier @ array, scipy.fft.fftn(MATRIX, norm="ortho").ravel())
        assert_allclose(ops.DCT(6) @ array, scipy.fft.dct(MATRIX, axis=0, norm="ortho"))
        assert_allclose(ops.as_operator(sparse) @ array, MATRIX.T @ MATRIX)
        assert_allclose(ops.as_operator(array).H @ MATRIX, MATRIX.T @ MATRIX)


def test_masked_entries_are_refused():
    with pytest.raises(ValueError, match="masked entries"):
        ops.DCT(3) @ np.ma.array([1.0, 2.0, 3.0], mask=[0, 1, 0])


@pytest.mark.parametrize("shape", [(9, 2), (3, 1, 4, 1), (7, 3), (2, 3, 2, 5), (70, 300)], ids=str)
def test_the_real_transform_is_the_complex_one(shape):
    x = RNG.normal(size=(*shape, 3))
    for keep in np.ones(shape, bool), RNG.random(shape) < 0.7:
        fourier = ops.Fourier(keep, centered=not keep.all())
        assert_allclose(fourier @ x, fourier @ x.astype(complex), atol=1e-12)


@pytest.mark.parametrize("shape", [(1, 1), (3, 3000), (3000, 3), (200, 150)], ids=str)
@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_sparse_products(shape, dtype):
    real, imag = RNG.normal(size=(2, *shape)) * (RNG.random(shape) < 0.5)
    matrix = real + 1j * imag if dtype == np.complex128 else real.astype(dtype)
    operator = ops.as_operator(scipy.sparse.csr_array(matrix))
    for ours, theirs in (operator, matrix), (operator.H, matrix.conj().T):
        for batch in (), (1,), (19,):
            for share in 1, 0.05:
                size = (theirs.shape[1], *batch)
                x = (RNG.normal(size=size) * (RNG.random(size) < share)).astype(dtype)
                assert_allclose(ours @ x, theirs @ x, atol=1e3 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [np.uint8, bool, np.float32])
def test_duplicates_sum_as_in_scipys_product_and_the_input_is_kept(dtype):
    values = np.array([200, 200, 1, 0]).astype(dtype)
    for matrix in (
        scipy.sparse.coo_array((values, ([0, 0, 0, 1], [1, 1, 0, 0]))),
        scipy.sparse.csr_matrix((values, [1, 1, 0, 0], [0, 3, 4])),
    ):
        assert_array_equal(ops.as_operator(matrix) @ np.ones(2), matrix @ np.ones(2))
        assert matrix.nnz == 4


def test_a_dense_matrix_is_borrowed_and_a_sparse_one_is_copied():
    dense = MATRIX.astype(np.float32)
    sparse = scipy.sparse.csc_array(dense)
    borrowed, copied = 2 * ops.as_operator(dense), ops.as_operator(sparse)
    signals = np.ones(10, np.float32), np.ones(10)
    before = [borrowed @ x for x in signals]
    dense *= 2
    sparse.data *= 2
    for x, product in zip(signals, before, strict=True):
        assert_array_equal(borrowed @ x, 2 * product)
        assert_array_equal(copied @ x, pickle.loads(pickle.dumps(copied)) @ x)
        assert_allclose(copied @ x, product / 2, rtol=1e-5)


@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_numbers_beyond_single_precision_make_the_operator_double(unit):
    x = np.ones(4, np.float32)
    for operator in (
        np.array(unit) * ops.Identity(4),
        ops.Convolution(4, [unit]),
        ops.Patches(4, 1, [[unit]]),
        ops.Fourier([True, False, False, False], coils=np.full((1, 4), unit / 2)),
    ):
        assert_allclose(operator @ x, unit)


def test_scipys_other_names():
    operator = ops.as_operator(MATRIX)
    assert_allclose(operator.T.dot(np.ones(6)), MATRIX.sum(axis=0))
    assert_allclose(ops.as_operator(1j * MATRIX).toarray(), 1j * MATRIX)
    assert not hasattr(1j * operator, "T")


def test_a_mask_whose_true_bytes_are_255():
    """Pillow makes such masks."""
    rng = np.random.default_rng(0)
    image, mask = rng.normal(size=(20, 24)), rng.random((20, 24)) < 0.3
    for use in [
        lambda marks: ops.Mask(marks) @ image,
        lambda marks: ops.Fourier(marks) @ image,
        lambda marks: cs.inpaint(image, marks),
        lambda marks: cs.learn_dictionary(image, 4, missing=marks, iterations=2).atoms,
    ]:
        np.testing.assert_array_equal(use((255 * mask.view("u1")).view(bool)), use(mask))


def test_a_borrowed_matrix_may_be_reshaped_before_it_is_given_back():
    matrix = np.ones((4, 6))
    operator = ops.as_operator(matrix)
    assert (operator @ np.ones(6)).tolist() == [6] * 4
    matrix.resize((3, 8))
    del operator
