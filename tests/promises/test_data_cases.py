"""Awkward arrays, against every public function that takes one."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from registry import ENTRIES, EXEMPT, assert_close, deblur, each, with_data

import cosparse as cs
from scenes import noisy

pytestmark = pytest.mark.filterwarnings("error")


def test_every_public_name_is_registered_or_exempt():
    public = set(cs.__all__)
    for module in ("ct", "mri", "noise", "operators", "priors", "sklearn"):
        public |= {f"{module}.{name}" for name in getattr(cs, module).__all__}
    registered = {entry.name.split()[0] for entry in ENTRIES}
    assert public - registered == {name for names in EXEMPT.values() for name in names}


@each()
def test_the_units_of_the_data_do_not_matter(entry):
    arrays = entry.make(entry.small)
    expected = entry.answer(arrays)
    for unit in (1e-9, 1e9):
        scaled = entry.answer(with_data(arrays, lambda a, u=unit: a * u), unit)
        assert_close(scaled / unit**entry.degree, expected, entry.tolerance)


@each("decoder", "regressor", "imager", "restorer", "coder", "operator", "scanner")
def test_zeros_give_zeros(entry):
    assert not entry.answer(with_data(entry.make(entry.small), np.zeros_like)).any()


@each("restorer", "imager")
def test_a_constant_is_unchanged(entry):
    for value in (0.1, -7e30):
        arrays = with_data(entry.make(entry.small), lambda a, c=value: np.full_like(a, c))
        assert_allclose(entry.answer(arrays), value, rtol=1e-5)


@each("learner", "statistic", "calibrator")
def test_nothing_is_learned_from_zeros(entry):
    arrays = with_data(entry.make(entry.small), np.zeros_like)
    if entry.name in ("estimate_noise", "noise.learn"):
        assert entry.answer(arrays) == 0
    elif entry.name.startswith("compressibility"):
        assert (entry.result(arrays).nonzeros, entry.result(arrays).prior) == (0, None)
    else:
        with pytest.raises(ValueError, match=r"zero|constant|flat"):
            entry.answer(arrays)


@each()
def test_no_data_is_an_error(entry):
    arrays = {name: array[:0] for name, array in entry.make(entry.small).items()}
    if entry.kind == "density":
        assert len(entry.answer(arrays)) == 0
    else:
        with pytest.raises(ValueError, match=r"empty|at least|no |nothing|0 sample"):
            entry.answer(arrays)


@each(where=lambda entry: entry.kind not in ("operator", "imager"))
def test_a_number_that_is_not_finite_is_located(entry):
    arrays = entry.make(entry.small)
    # A density has a value at infinity, and for some NaN marks a hole.
    has_holes = "inpaint" in entry.name or entry.name == "sklearn.DictionaryLearning"
    faults = [np.nan] * (not has_holes) + [-np.inf] * (entry.kind != "density")
    for name, array in arrays.items():
        position = {2: [3, 7], 3: [1, 3, 7]}.get(array.ndim, [5])
        for fault, order in [(fault, order) for fault in faults for order in "CF"]:
            spoilt = array.copy(order)
            spoilt[tuple(position)] = fault
            with pytest.raises(ValueError, match=re.escape(str(position)[:-1]) + r"(, 0)?\]"):
                entry.answer(arrays | {name: spoilt})


@each("imager")
def test_a_pixel_that_is_not_finite_is_located_among_the_measurements(entry):
    arrays = entry.make(entry.small)
    arrays["image"][0, 0] = np.nan
    with pytest.raises(ValueError, match=r"y holds NaN or infinity at index \[0\]"):
        entry.answer(arrays)


@each("restorer", where=lambda entry: "inpaint" in entry.name)
def test_nan_marks_a_hole(entry):
    image = entry.make(entry.small)["image"]
    missing = np.arange(image.size).reshape(image.shape) % 7 == 0
    assert_array_equal(cs.inpaint(np.where(missing, np.nan, image)), cs.inpaint(image, missing))


@pytest.mark.parametrize(
    "use",
    [
        cs.AnalysisOperator,
        cs.Dictionary,
        lambda bad: cs.analysis_lasso(np.eye(8), np.ones(8), bad, 1),
        lambda bad: cs.recover(np.eye(8), np.ones(8), basis=bad),
        lambda bad: cs.compressibility(np.arange(8), basis=bad),
        lambda bad: cs.lasso(cs.operators.Identity((8, 8)), np.ones(64), 1, weights=bad),
        lambda bad: cs.lasso(cs.operators.Identity((8, 8)), np.ones(64), 1, x0=bad),
        lambda bad: cs.lasso(np.eye(8), bad, 1),
        lambda bad: cs.lasso(np.eye(8), np.eye(8), 1, x0=bad),
        lambda bad: cs.lasso(cs.operators.Convolution((9, 9), bad), np.ones(81), 1),
        lambda bad: cs.lasso(cs.operators.Patches(8, 8, bad), np.ones(8), 1),
        lambda bad: cs.lasso(cs.operators.Stack([bad, np.eye(8)]), np.ones(16), 1),
        lambda bad: cs.learn_dictionary(np.eye(8), 8, initial=bad),
        lambda bad: cs.learn_analysis_operator(np.eye(8), 8, initial=bad),
        lambda bad: deblur(np.eye(20), bad),
    ],
)
def test_it_is_located_in_the_other_arguments_too(use):
    bad = np.eye(8)
    bad[3, 7] = np.nan
    with pytest.raises(ValueError, match=r"\[3, 7\]"):
        use(bad)


@each()
def test_integers_count_at_face_value(entry):
    arrays = entry.make(entry.small)
    data = next(iter(arrays.values()))
    unit = 4095 / abs(data).max()
    twelve_bits = with_data(arrays, lambda a: np.round(a * unit).clip(0 if a.ndim > 1 else None))
    expected = entry.answer(twelve_bits, unit)
    for dtype in ("u2" if data.ndim > 1 else "i2", ">i4", "i8"):
        actual = entry.answer(with_data(twelve_bits, lambda a, t=dtype: a.astype(t)), unit)
        assert actual.dtype == expected.dtype
        assert_close(actual, expected, entry.tolerance)


def layouts(array, path):
    np.save(path, array)
    misaligned = np.empty(array.nbytes + 1, "u1")[1:].view(array.dtype).reshape(array.shape)
    misaligned[:] = array
    return [
        np.asfortranarray(array),
        np.flip(np.flip(array).copy()),
        np.repeat(array, 2, axis=-1)[..., ::2],
        np.load(path, mmap_mode="r"),
        array.astype(">f8"),
        misaligned,
        array.tolist(),
    ]


@each()
def test_layout_does_not_matter_and_inputs_are_untouched(entry, tmp_path):
    arrays, originals = entry.make(entry.small), entry.make(entry.small)
    expected = entry.answer(arrays)
    variants = (layouts(array, tmp_path / f"{name}.npy") for name, array in arrays.items())
    for same in zip(*variants, strict=True):
        given = dict(zip(arrays, same, strict=True))
        assert_close(entry.answer(given), expected, entry.tolerance)
        for name, original in originals.items():
            assert_array_equal(given[name], original)
            assert_array_equal(arrays[name], original)


def made_complex(entry):
    def turned(array):
        return array * np.exp(0.05j * np.arange(array.shape[-1]))

    arrays = entry.make(entry.small)
    if "A" in arrays:
        return {"y": (0.6 + 0.8j) * arrays["y"], "A": turned(arrays["A"])}
    return with_data(arrays, turned)


@each()
def test_a_factor_of_i_carries_through_or_complex_data_is_refused(entry):
    arrays = made_complex(entry)
    if not entry.takes_complex:
        with pytest.raises((TypeError, ValueError), match=r"real|[Cc]omplex"):
            entry.answer(arrays)
        return
    factor = 1 if entry.kind in ("statistic", "calibrator") else 1j
    turned = entry.answer(with_data(arrays, lambda a: 1j * a))
    assert_close(turned, factor * entry.answer(arrays), entry.tolerance)


@each()
def test_single_precision_is_kept(entry):
    problems = [(entry.make(entry.small), "f4"), (made_complex(entry), "c8")]
    for arrays, dtype in problems[: 1 + entry.takes_complex]:
        expected = entry.answer(arrays)
        actual = entry.answer({name: array.astype(dtype) for name, array in arrays.items()})
        assert_close(actual, expected, max(10 * entry.tolerance, 1e-3))
        if entry.keeps_precision:
            assert actual.dtype == ("c8" if expected.dtype.kind == "c" else "f4")


@each("restorer", "imager", "operator", where=lambda entry: "signal" not in entry.name)
def test_any_size_comes_back(entry):
    for shape in [(127, 129), (1, 50), (50, 1), (2, 2), (1, 1), (3, 40)]:
        image = noisy(np.full(shape, 100.0), 1)
        answer = entry.answer({"image": image})
        assert answer.shape == shape
        if entry.kind != "operator":
            assert abs(answer - 100).max() < 15


@each("restorer", where=lambda entry: "signal" in entry.name)
def test_any_signal_or_volume_comes_back(entry):
    for shape in [(1,), (2,), (7,), (127,), (2, 5, 9), (1, 9, 9)]:
        answer = entry.answer({"image": noisy(np.full(shape, 100.0), 1)})
        assert answer.shape == shape
        assert abs(answer - 100).max() < 15
