"""The two trainers, on planted models and on images."""

import functools
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import cosparse as cs

METHODS = ["momentum", "subgradient", "gradient_descent", "lbfgs", "noise_aware"]
both = pytest.mark.parametrize("learn", [cs.learn_analysis_operator, cs.learn_dictionary])


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def found(learned, truth, cosine):
    """The share of the true rows that a learned one matches."""
    return np.mean(abs(unit(np.asarray(learned)) @ unit(np.asarray(truth)).T).max(axis=0) > cosine)


def assert_feasible(operator, remove_mean=False):
    omega = operator.matrix
    rows, n = omega.shape
    assert_allclose(omega.T @ omega, np.eye(n) - remove_mean / n, atol=1e-9)
    assert_allclose((omega**2).sum(axis=1), (n - remove_mean) / rows, atol=1e-9)


def planted_operator(cosparsity, seed):
    truth = cs.random_frame(24, 16, seed=100 + seed)
    return truth, truth.sample(576, cosparsity, seed=seed)


def planted_dictionary(seed):
    rng = np.random.default_rng(seed)
    truth = unit(rng.standard_normal((50, 20)))
    chosen = np.argsort(rng.random((1500, 50)))[:, :3]
    return truth, np.einsum("lk,lkn->ln", rng.standard_normal((1500, 3)), truth[chosen])


@pytest.fixture
def image():
    y, x = np.mgrid[:61, :70]
    blocks = 90 * ((x - 30) ** 2 + (y - 25) ** 2 < 300) + 60 * (x + 2 * y > 120)
    return (blocks + np.random.default_rng(0).integers(4, size=x.shape)).astype(np.uint8)


@pytest.mark.parametrize(
    ("rows", "n", "remove_mean"),
    [(24, 16, False), (65, 64, False), (9, 9, False), (8, 9, True), (128, 64, True), (3, 1, False)],
)
def test_frames_are_feasible_at_any_shape(rows, n, remove_mean):
    assert_feasible(cs.random_frame(rows, n, remove_mean=remove_mean), remove_mean)
    signals = np.random.default_rng(0).laplace(size=(5, n))
    learned = cs.learn_analysis_operator(signals, rows, remove_mean=remove_mean, iterations=60)
    assert_feasible(learned, remove_mean)


def test_samples_have_the_cosparsity_that_is_counted():
    truth, signals = planted_operator(10, 0)
    assert_allclose(np.linalg.norm(signals, axis=1), 1)
    assert_array_equal((abs(signals @ truth.matrix.T) < 1e-12).sum(axis=1), 10)
    expected = (abs(signals @ unit(truth.matrix).T) <= 0.05).sum(axis=1)
    assert_array_equal(truth.cosparsity(1e9 * signals, tol=0.05), expected)
    assert_array_equal(truth.cosparsity(np.zeros(16)), [24])
    with pytest.raises(ValueError, match="lower the cosparsity"):
        truth.sample(1, 16)


def test_dependent_rows_allow_more_zeros_than_samples():
    pairs = [(i, j) for i in range(5) for j in range(i)]
    differences = cs.AnalysisOperator([np.eye(5)[i] - np.eye(5)[j] for i, j in pairs])
    assert differences.cosparsity(differences.sample(20, 6)).min() >= 6
    assert_array_equal(differences.cosparsity([1e6, 1e6, 1e6, 1e6, 1e6 + 1]), [6])


@pytest.mark.parametrize("cosparsity", [10, 7])
def test_the_default_finds_a_planted_operator(cosparsity):
    for seed in range(5):
        truth, signals = planted_operator(cosparsity, seed)
        learned = cs.learn_analysis_operator(signals, 24, seed=seed)
        assert found(learned, truth, 1 - 1e-9) == 1


def test_the_default_finds_an_operator_with_one_spare_row():
    truth = cs.random_frame(17, 16, seed=100)
    assert found(cs.learn_analysis_operator(truth.sample(576, 8), 17), truth, 0.999) == 1


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_a_planted_operator(method):
    truth, signals = planted_operator(10, 0)
    learned = cs.learn_analysis_operator(1e4 * signals, 24, method=method)
    assert found(learned, truth, 0.999) == 1
    assert_feasible(learned)


@pytest.mark.parametrize("method", ["momentum", "lbfgs"])
def test_mini_batches_find_a_planted_operator(method):
    truth = cs.random_frame(12, 8, seed=3)
    sizes = np.random.default_rng(0).exponential(size=(20_000, 1))
    learned = cs.learn_analysis_operator(sizes * truth.sample(20_000, 5), 12, method=method)
    assert found(learned, truth, 0.999) == 1


def test_noise_aware_learning_finds_the_operator_under_noise():
    truth, signals = planted_operator(10, 0)
    noisy = signals + 0.01 * np.random.default_rng(0).standard_normal(signals.shape)
    assert found(cs.learn_analysis_operator(noisy, 24, method="noise_aware"), truth, 0.99) == 1
    with pytest.raises(ValueError, match="cleaned signals are zero"):
        cs.learn_analysis_operator(noisy, 24, method="noise_aware", lam=100)


def test_a_good_initial_operator_is_kept_and_a_poor_one_is_not():
    truth, signals = planted_operator(7, 1)
    nearby = 50 * truth.matrix + np.random.default_rng(0).standard_normal((24, 16))
    assert_allclose(cs.learn_analysis_operator(signals, 24, initial=nearby), truth, atol=1e-4)
    for poor in (np.zeros((24, 16)), np.ones((24, 16)), np.eye(24, 16), cs.random_frame(24, 16)):
        learned = cs.learn_analysis_operator(signals, 24, initial=poor)
        assert found(learned, truth, 0.999) == 1
        assert_feasible(learned)


def test_no_rows_are_twins_even_where_a_repeated_basis_is_best():
    spikes = np.vstack([np.eye(8)] * 3)
    omega = unit(cs.learn_analysis_operator(spikes, 16).matrix)
    assert abs(omega @ omega.T - np.eye(16)).max() < 0.99


def test_an_operator_for_patches_is_much_sparser_than_a_random_one(image):
    learned = cs.learn_analysis_operator(image, 32, patch_size=4, iterations=300)
    assert learned.patch_shape == (4, 4)
    assert_feasible(learned, remove_mean=True)
    patches = sliding_window_view(image, (4, 4)).reshape(-1, 16)
    random = cs.random_frame(32, 16, remove_mean=True)
    assert abs(patches @ learned.matrix.T).sum() < 0.8 * abs(patches @ random.matrix.T).sum()


def test_a_learned_operator_denoises_a_signal():
    truth, signals = planted_operator(13, 0)
    omega, clean = cs.learn_analysis_operator(signals, 24), truth.sample(40, 13, seed=1).T
    noise = 0.02 * np.random.default_rng(0).standard_normal(clean.shape)
    estimate = cs.analysis_lasso(np.eye(16), clean + noise, omega, 0.015).x
    assert np.linalg.norm(estimate - clean) < 0.9 * np.linalg.norm(noise)


def test_a_learned_operator_acts_on_every_patch_of_an_image(image):
    omega = cs.learn_analysis_operator(image, 12, patch_size=3, iterations=200)
    clean = image[5:35, 5:35]
    noisy = clean + 10 * np.random.default_rng(0).standard_normal(clean.shape)
    result = cs.analysis_lasso(cs.operators.Identity(clean.shape), noisy, omega, 1.0)
    penalty = abs(sliding_window_view(result.x, (3, 3)).reshape(-1, 9) @ omega.matrix.T).sum()
    assert_allclose(result.objective, 0.5 * np.sum((result.x - noisy) ** 2) + penalty)
    assert np.linalg.norm(result.x - clean) < 0.7 * np.linalg.norm(noisy - clean)


def test_a_planted_dictionary_is_found():
    for seed in range(3):
        truth, signals = planted_dictionary(seed)
        learned = cs.learn_dictionary(signals, 50, seed=seed)
        assert found(learned, truth, 0.99) >= 0.95
        assert_allclose(np.linalg.norm(learned.atoms, axis=1), 1)
    assert_allclose(learned.lam, 0.2 * np.linalg.norm(signals, axis=1).mean())
    assert (learned.encode(signals) != learned.encode(signals, lam=learned.lam)).nnz == 0


@pytest.mark.parametrize("remove_mean", [False, True])
def test_a_planted_dictionary_is_found_with_samples_missing(remove_mean):
    truth, signals = planted_dictionary(0)
    missing = np.random.default_rng(1).random(signals.shape) < 0.25
    holed = np.where(missing, np.nan, signals + 100 * remove_mean)
    learned = cs.learn_dictionary(holed, 50, missing=missing, remove_mean=remove_mean)
    assert found(learned, truth - remove_mean * truth.mean(axis=1, keepdims=True), 0.99) >= 0.95


def test_an_outlier_does_not_take_over():
    truth, signals = planted_dictionary(0)
    signals[7, 3] = 1e6
    assert found(cs.learn_dictionary(signals, 50), truth, 0.99) >= 0.95
    truth, signals = planted_operator(10, 0)
    signals[7, 3] = 1e6
    assert found(cs.learn_analysis_operator(signals, 24), truth, 0.999) == 1


def test_a_dictionary_starts_from_the_initial_one():
    truth, signals = planted_dictionary(0)
    learned = cs.learn_dictionary(signals, 50, initial=cs.Dictionary(truth), iterations=5)
    assert (learned.atoms * truth).sum(axis=1).min() > 0.99


def test_more_atoms_than_signals():
    signals = np.random.default_rng(0).standard_normal((3, 10))
    assert found(cs.learn_dictionary(signals, 8), signals, 0.999) == 1


@both
@pytest.mark.parametrize("size", [(3, 3), (5,), (2, 3, 2)])
def test_images_give_the_model_of_their_patches(learn, size):
    rng = np.random.default_rng(0)
    images = [rng.random(shape[: len(size)]) for shape in [(9, 7, 5), (1, 50, 2), (6, 11, 4)]]
    windows = [sliding_window_view(images[i], size).reshape(-1, np.prod(size)) for i in (0, 2)]
    expected = learn(np.vstack(windows), 14, remove_mean=True, iterations=20)
    learned = learn(images, 14, patch_size=size, iterations=20)
    assert learned.patch_shape == size
    assert_array_equal(learned, expected)
    assert_allclose(np.sum(np.asarray(learned), axis=1), 0, atol=1e-12)


@both
def test_units_layout_and_threads_do_not_matter(learn, image):
    def model(images, seed=0):
        return np.asarray(learn(images, 40, patch_size=5, iterations=30, seed=seed))

    expected = model(image)
    scaled = [1e-9 * image, 1e9 * image, image + 1000.0, 16 * image.astype(np.uint16)]
    for same in [*scaled, np.asfortranarray(image), image.tolist(), [image], image[None]]:
        assert_allclose(model(same), expected, atol=1e-9)
    single = model(image.astype(np.float32))
    assert_array_equal(single, expected.astype(np.float32), strict=True)
    assert not np.allclose(model(image, seed=1), expected)
    try:
        for threads in (1, 2, 3):
            cs.set_num_threads(threads)
            assert_array_equal(model(image), expected)
    finally:
        cs.set_num_threads(None)


@both
@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_and_other_threads_learn_the_same(learn, image):
    job = functools.partial(learn, image, 40, patch_size=5, iterations=10)
    expected = job()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(job).get(60) == expected
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: job(), range(3))) == [expected] * 3


@both
def test_progress_counts_up_and_can_cancel(learn, image):
    seen = []
    learn(image, 20, patch_size=4, iterations=7, progress=seen.append)
    steps = [progress.iteration for progress in seen]
    assert steps == sorted(steps)
    assert set(steps) >= set(range(7))
    assert {progress.limit for progress in seen} == {7}
    with pytest.raises(KeyboardInterrupt):
        learn(image, 20, patch_size=4, progress=lambda progress: progress.iteration < 3)


@both
@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_stops_training(learn, image):
    timer = threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            learn(image, 20, patch_size=4, iterations=10**6)
    finally:
        signal.signal(signal.SIGINT, previous)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory in Linux's units")
def test_a_million_patches_are_not_copied():
    script = """
import numpy as np, cosparse as cs
def peak():
    return next(int(l.split()[1]) for l in open("/proc/self/status") if l.startswith("VmHWM"))
patches = np.random.default_rng(0).random((64, 10**6), np.float32).T
before = peak()
cs.learn_analysis_operator(patches, 128, iterations=3)
cs.learn_dictionary(patches, 128, iterations=3)
print((peak() - before) * 1024 / patches.nbytes)
"""
    assert float(subprocess.check_output([sys.executable, "-c", script])) < 0.5


@both
def test_bad_input_is_named(learn):
    signals = np.random.default_rng(0).random((30, 9))
    holed = signals.copy()
    holed[4, 5] = np.nan
    for data, size, options, message in [
        (holed, 12, {}, r"signals holds NaN or infinity at index \[4, 5\]"),
        ([signals, holed], 12, {"patch_size": 3}, r"image 1 holds NaN"),
        (signals[:0], 12, {}, "has shape"),
        (signals[0], 12, {}, "or else patch_size"),
        ([], 12, {"patch_size": 3}, "no images"),
        (np.ones((20, 20, 3)), 16, {"patch_size": 3}, "colour channels"),
        (np.ones((1, 50)), 16, {"patch_size": 4}, "fits the last axes of no image"),
        (0 * signals, 12, {}, "every signal is zero"),
        (0 * signals + 0.1, 12, {"patch_size": 3}, "every signal is constant"),
        (signals, 0, {}, "must be at least 1"),
        (signals, 10**12, {}, "1000000000000"),
        (signals, 12, {"initial": np.eye(9)}, "initial must be 12 × 9, but is 9 × 9"),
        (signals, 12, {"lam": -1.0}, "lam"),
    ]:
        with pytest.raises(ValueError, match=message):
            learn(data, size, **options)
    with pytest.raises(TypeError, match="must be real"):
        learn(1j * signals, 12)


def test_impossible_settings_are_refused():
    with pytest.raises(ValueError, match="at least 9 rows"):
        cs.learn_analysis_operator(np.eye(9), 8)
    with pytest.raises(ValueError, match="method must be one of momentum"):
        cs.learn_analysis_operator(np.eye(9), 9, method="newton")
    with pytest.raises(ValueError, match="every code is zero"):
        cs.learn_dictionary(np.eye(9), 9, lam=2)
