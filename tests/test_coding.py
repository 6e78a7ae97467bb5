"""Dictionary.encode, against plain NumPy and the optimality conditions."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import cosparse as cs

CODINGS = [{"sparsity": 4}, {"lam": 0.3}, {"epsilon": 1.5}]


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    atoms = rng.standard_normal((70, 12)) * rng.uniform(0.2, 3, (70, 1))
    return atoms, rng.standard_normal((150, 12))


def encode(atoms, signals, *missing, **coding):
    return cs.Dictionary(atoms).encode(signals, *missing, **coding).toarray()


def forward_selection(atoms, signal, sparsity):
    def fit(support):
        values = np.linalg.lstsq(atoms[support].T, signal, rcond=None)[0]
        return np.linalg.norm(signal - values @ atoms[support]), support, values

    support = []
    for _ in range(sparsity):
        trials = [fit([*support, atom]) for atom in range(len(atoms)) if atom not in support]
        _, support, values = min(trials, key=lambda trial: trial[0])
    code = np.zeros(len(atoms))
    code[support] = values
    return code


def assert_lasso_is_optimal(atoms, signals, codes, lam, known=1):
    correlations = (known * (signals - codes @ atoms)) @ atoms.T
    slack = 1e-9 * abs(signals).max() * abs(atoms).max()
    assert abs(correlations).max() <= lam + slack
    assert_allclose(correlations[codes != 0], lam * np.sign(codes[codes != 0]), rtol=0, atol=slack)


def test_sparsity_picks_the_atom_that_lowers_the_residual_most(problem):
    atoms, signals = problem
    codes = cs.Dictionary(atoms).encode(signals, sparsity=5)
    assert isinstance(codes, csr_array)
    assert codes.shape == (150, 70)
    assert codes.has_canonical_format
    for row in (0, 64, 149):
        assert_allclose(codes.toarray()[row], forward_selection(atoms, signals[row], 5), atol=1e-10)


def test_epsilon_stops_at_the_first_code_that_is_close_enough(problem):
    atoms, signals = problem
    codes = encode(atoms, signals, epsilon=2.5)
    assert np.linalg.norm(signals - codes @ atoms, axis=1).max() <= 2.5
    sizes = (codes != 0).sum(axis=1)
    assert sizes.min() == 0
    for size in range(1, sizes.max() + 1):
        chosen = signals[sizes == size]
        shorter = encode(atoms, chosen, sparsity=size - 1)
        assert np.linalg.norm(chosen - shorter @ atoms, axis=1).min() > 2.5
    assert (encode(atoms, signals, epsilon=0.1, sparsity=2) != 0).sum(axis=1).max() == 2
    assert_allclose(encode(atoms, signals, epsilon=0) @ atoms, signals, atol=1e-10)


def test_an_unreachable_epsilon_warns(problem):
    atoms, signals = problem
    with pytest.warns(cs.ConvergenceWarning, match="cannot reach epsilon for 150 signals"):
        codes = encode(atoms[:3], signals, epsilon=1e-3)
    assert_allclose(codes, signals @ np.linalg.pinv(atoms[:3]), atol=1e-10)


def test_an_exact_code_takes_no_more_atoms(problem):
    atoms, _ = problem
    assert_allclose(encode(atoms, 2 * atoms, sparsity=500), 2 * np.eye(70), rtol=1e-12, atol=0)


@pytest.mark.parametrize("seed", range(60))
def test_lasso_is_optimal_on_any_dictionary(seed):
    rng = np.random.default_rng(seed)
    count, length = rng.integers(1, 140), rng.integers(1, 30)
    atoms = rng.standard_normal((count, length))
    signals = rng.standard_normal((rng.integers(1, 80), length))
    if seed % 4 == 1:  # Ties, repeated atoms and zero ones.
        atoms, signals = np.round(0.7 * atoms[rng.integers(count, size=count)]), np.round(signals)
    elif seed % 4 == 2:
        atoms = np.cumsum(np.cumsum(atoms, axis=1), axis=1)
    elif seed % 4 == 3:
        atoms *= 10 ** rng.uniform(-3, 3, (count, 1))
    lam = abs(signals @ atoms.T).max() * rng.choice([0.5, 1e-2, 1e-6])
    missing = rng.random(signals.shape) < (0.4 if seed % 3 == 0 else 0)
    codes = encode(atoms, signals, missing, lam=lam)
    assert_lasso_is_optimal(atoms, signals, codes, lam, ~missing)


@pytest.mark.parametrize("coding", CODINGS)
def test_missing_samples_are_left_out(problem, coding):
    atoms, signals = problem
    missing = np.random.default_rng(1).random(signals.shape) < 0.3
    missing[0], missing[1] = True, False
    codes = encode(atoms, np.where(missing, np.nan, signals), missing, **coding)
    assert not codes[0].any()
    for row in range(1, 12):
        known = ~missing[row]
        alone = encode(atoms[:, known], signals[row, known], **coding)
        assert_allclose(codes[row], alone[0], atol=1e-9)


@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_do_not_matter(problem, coding, unit):
    atoms, signals = problem
    expected = encode(atoms, signals, **coding)
    scaled = {name: size if name == "sparsity" else size * unit for name, size in coding.items()}
    assert_allclose(encode(atoms, unit * signals, **scaled) / unit, expected, atol=1e-9)
    scaled = scaled if "lam" in coding else coding
    assert_allclose(encode(unit * atoms, signals, **scaled) * unit, expected, atol=1e-9)


@pytest.mark.parametrize("coding", CODINGS)
def test_zero_and_repeated_atoms_change_nothing(problem, coding):
    atoms, signals = problem
    signals[3] = 0
    padded = np.vstack([np.zeros(12), atoms, atoms])
    codes = encode(padded, signals, **coding)
    assert not codes[:, 0].any()
    assert not codes[3].any()
    assert_allclose(codes[:, 1:71] + codes[:, 71:], encode(atoms, signals, **coding), atol=1e-9)


def test_any_layout_and_type(problem):
    atoms, signals = problem
    signals = np.round(20 * abs(signals))
    expected = encode(atoms, signals, sparsity=3)
    views = [np.asfortranarray(signals), signals[::-1].copy()[::-1], signals.tolist()]
    for view in views + [signals.astype(t) for t in ("u1", "u2", ">u2", "i2", "i8", ">f8")]:
        assert_array_equal(encode(np.asfortranarray(atoms), view, sparsity=3), expected)
    single = encode(atoms, signals.astype(np.float32), sparsity=3)
    assert single.dtype == np.float32
    assert_allclose(single, expected, atol=1e-5 * abs(expected).max())
    missing = signals > 30
    assert_array_equal(
        encode(atoms, np.asfortranarray(signals), missing, sparsity=3),
        encode(atoms, signals, missing, sparsity=3),
    )


def test_bad_input_is_named(problem):
    atoms, signals = problem
    for arguments, message in [
        ({}, "give sparsity, epsilon or lam"),
        ({"lam": 1, "sparsity": 2}, "lam alone"),
        ({"lam": -1}, "lam must be finite and not negative"),
        ({"epsilon": np.nan}, "epsilon must be finite"),
        ({"sparsity": -1}, "sparsity must be at least 0"),
        ({"sparsity": 1, "missing": np.zeros(12, bool)}, "missing must be boolean and of shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            encode(atoms, signals, **arguments)
    with pytest.raises(ValueError, match="150 samples, but the model needs 12"):
        encode(atoms, signals.T, sparsity=1)
    with pytest.raises(ValueError, match="has shape"):
        encode(atoms, signals[:0], sparsity=1)
    with pytest.raises(TypeError, match="must be real"):
        encode(atoms, 1j * signals, sparsity=1)
    signals[7, 2] = np.inf
    for order in "CF":
        with pytest.raises(ValueError, match=r"index \[7, 2\]"):
            encode(atoms, np.asarray(signals, order=order), sparsity=1)


def coherent(seed):
    """Single-precision atoms, from well apart to nearly dependent, and signals for them."""
    rng = np.random.default_rng(seed)
    count, length = rng.integers(2, 140), rng.integers(2, 40)
    atoms = rng.standard_normal((count, length))
    for _ in range(seed % 3):
        atoms = np.cumsum(atoms, axis=1)
    atoms *= 10 ** rng.uniform(-1, 1, (count, 1))
    signals = rng.standard_normal((60, length))
    signals[::2] = atoms[rng.integers(count, size=(30, 2))].sum(axis=1) + 1e-4 * signals[::2]
    return atoms.astype(np.float32), signals.astype(np.float32), rng


@pytest.mark.parametrize("seed", range(30))
def test_the_single_precision_lasso_is_as_good_as_the_double(seed):
    atoms, signals, rng = coherent(seed)
    lam = float(np.median(abs(signals @ atoms.T).max(axis=1))) * rng.choice([0.3, 1e-2, 1e-4])
    missing = rng.random(signals.shape) < (0.3 if seed % 4 == 0 else 0)

    def objectives(dtype):
        codes = encode(atoms, signals.astype(dtype), missing, lam=lam).astype(float)
        misfits = np.sum((~missing * (signals - codes @ atoms)) ** 2, axis=1)
        return 0.5 * misfits + lam * abs(codes).sum(axis=1)

    assert_allclose(objectives(np.float32), objectives(float), rtol=1e-6)


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.filterwarnings("ignore::cosparse.ConvergenceWarning")
def test_single_precision_greedy_codes_fit_as_well_and_keep_epsilon(seed):
    atoms, signals, rng = coherent(seed)
    signals /= np.linalg.norm(signals, axis=1, keepdims=True)

    def residuals(dtype, **coding):
        codes = encode(atoms, signals.astype(dtype), **coding).astype(float)
        return np.linalg.norm(signals - codes @ atoms, axis=1)

    single, double = (residuals(dtype, sparsity=4) for dtype in (np.float32, float))
    assert np.mean(abs(single - double) <= 1e-3 * double + 1e-5) >= 0.95
    epsilon = rng.choice([0.3, 0.05, 1e-3])
    single, double = (residuals(dtype, epsilon=epsilon) for dtype in (np.float32, float))
    assert (single <= np.maximum(epsilon, double) + 1e-5).all()


@pytest.mark.parametrize("coding", [*CODINGS, {"lam": 1e-3}])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_code_is_the_same_alone_in_a_batch_and_later(coding, dtype):
    rng = np.random.default_rng(0)
    dictionary = cs.Dictionary(rng.standard_normal((300, 45)))
    signals = rng.standard_normal((100, 45)).astype(dtype)
    first = dictionary.encode(signals[7], **coding)
    batch = dictionary.encode(signals, **coding)
    batch.check_format(full_check=True)
    for alone in first, dictionary.encode(signals[7], **coding):
        assert_array_equal(alone.toarray()[0], batch.toarray()[7])
    assert not np.shares_memory(first.data, alone.data)


def test_a_mask_whose_true_bytes_are_255(problem):
    atoms, signals = problem
    missing = signals > 1
    from_pillow = (255 * missing).astype(np.uint8).view(bool)
    expected = encode(atoms, signals, missing, sparsity=3)
    assert_array_equal(encode(atoms, signals, from_pillow, sparsity=3), expected)


@pytest.mark.parametrize(("dtype", "decades"), [(np.float32, 6), (np.float64, 9)])
def test_epsilon_is_met_or_warned_of_on_ill_conditioned_atoms(dtype, decades, recwarn):
    warnings.simplefilter("always")
    rng = np.random.default_rng(0)
    for _ in range(200):
        turn = np.linalg.qr(rng.standard_normal((8, 8)))[0]
        atoms = (rng.standard_normal((12, 8)) * np.logspace(0, -decades, 8) @ turn).astype(dtype)
        signal = (rng.standard_normal(8) * np.logspace(0, -3, 8) @ turn).astype(dtype)
        epsilon = 10 ** rng.uniform(-4, -2)
        recwarn.clear()
        fit = encode(atoms, signal, epsilon=epsilon).astype(float) @ atoms
        assert len(recwarn) or np.linalg.norm(signal - fit) <= 1.001 * epsilon + 1e-5


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_nonnegative_codes(dtype, tmp_path):
    rng = np.random.default_rng(0)
    atoms, signals = rng.normal(size=(30, 12)), rng.normal(size=(20, 12)).astype(dtype)
    cs.Dictionary(atoms, nonnegative=True).save(tmp_path / "parts.npz")
    dictionary = cs.load(tmp_path / "parts.npz")
    assert dictionary != cs.Dictionary(atoms)
    expected = cs.lasso(atoms.T, signals.T.astype(float), 0.5, nonnegative=True).x.T
    assert abs(dictionary.encode(signals, lam=0.5).toarray() - expected).max() < 1e-3
    few = dictionary.encode(signals, sparsity=4).toarray()
    for code, signal in zip(few, signals, strict=True):
        fit = np.linalg.lstsq(atoms[code > 0].T, signal, rcond=None)[0]
        assert code.min() == 0
        assert np.allclose(code[code > 0], fit, atol=1e-5)
    assert set(np.count_nonzero(few, axis=1)) == {4}
    mixtures = (few @ atoms).astype(dtype)
    close = dictionary.encode(mixtures, epsilon=0.01)
    assert close.min() == 0
    assert np.linalg.norm(close @ atoms - mixtures, axis=1).max() <= 0.0101
    with pytest.warns(cs.ConvergenceWarning, match="cannot reach"):
        cs.Dictionary(abs(atoms), nonnegative=True).encode(signals, epsilon=0.01)
