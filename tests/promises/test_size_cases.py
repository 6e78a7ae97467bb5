"""Large input takes a small multiple of its memory, and absurd sizes end quickly."""

import resource

import numpy as np
import pytest
import scipy.sparse
from registry import ATOMS, FRAME, PATCH_ATOMS, measurements
from scipy.sparse.linalg import LinearOperator
from watching import in_a_fork, peak_memory

import cosparse as cs
from cosparse import operators, priors
from scenes import noisy, scene


def photograph(megapixels=24):
    return np.tile(noisy(scene(200, 200), 8).astype("f4"), (5 * megapixels // 3, 15))


def smaller_photograph():
    """For the slow jobs. Their workspace is a larger share of it, so the bound is harder."""
    return photograph(3)


def patches():
    return np.tile(np.random.default_rng(0).laplace(size=(10_000, 16)).astype("f4"), (100, 1))


def inpaint_a_spot(image):
    missing = np.zeros(image.shape, bool)
    missing[500:510, 600:610] = True
    return cs.inpaint(image, missing)


LARGE = {
    "estimate_noise": (photograph, cs.estimate_noise),
    "denoise": (smaller_photograph, lambda x: cs.denoise(x, prior=PATCH_ATOMS, noise_std=50)),
    "inpaint": (smaller_photograph, inpaint_a_spot),
    "Wavelet": (photograph, lambda x: operators.Wavelet(x.shape, "db2") @ x),
    "image patches": (photograph, lambda x: cs.learn_dictionary(x, 20, patch_size=8, iterations=3)),
    "learn_dictionary": (patches, lambda x: cs.learn_dictionary(x, 20, iterations=3)),
    "learn_analysis_operator": (patches, lambda x: cs.learn_analysis_operator(x, 20, iterations=3)),
    "encode": (patches, lambda x: cs.Dictionary(ATOMS).encode(x, sparsity=2)),
}


def growth(function, data):
    def measure():
        before = peak_memory()
        function(data)
        return peak_memory() - before

    return in_a_fork(measure)


@pytest.mark.parametrize(("make", "function"), LARGE.values(), ids=LARGE)
def test_24_megapixels_or_a_million_patches_take_little_more_memory(make, function):
    data = make()
    assert growth(function, data) < 4 * data.nbytes


HALVED = {
    "lasso": lambda x: cs.lasso(operators.Identity(x.shape), x, 50),
    "analysis_lasso": lambda x: cs.analysis_lasso(
        operators.Identity(x.shape), x, operators.Gradient(x.shape), 0.1, tol=1e-2
    ),
    "Fourier": lambda x: operators.Fourier(np.ones(x.shape, bool)) @ x,
    "inpaint": inpaint_a_spot,
}


@pytest.mark.parametrize("function", HALVED.values(), ids=HALVED)
def test_single_precision_takes_about_half_the_memory(function):
    single = smaller_photograph()
    double = single.astype("f8")
    assert growth(function, single) + single.nbytes < 0.7 * (
        growth(function, double) + double.nbytes
    )


HUGE = 10**12
y, A = measurements(24).values()
image, pareto = noisy(scene(20, 20), 8), priors.GeneralizedPareto(1)
long_row = scipy.sparse.coo_array(([1.0], ([0], [0])), shape=(1, HUGE))
REFUSED = {
    "Convolution": lambda: operators.Convolution(HUGE, [1, 2]),
    "DCT": lambda: operators.DCT(HUGE),
    "DCT, whose size overflows": lambda: operators.DCT((2**32, 2**32)),
    "Gaussian": lambda: operators.Gaussian(10**7, 10**7) @ np.ones(10**7, "f4"),
    "Gradient": lambda: operators.Gradient((2**21,) * 3),
    "Hadamard": lambda: operators.Hadamard(2**60),
    "Identity": lambda: operators.Identity(HUGE),
    "Patches": lambda: operators.Patches((10**4, 10**4), 5000),
    "Stack": lambda: operators.Stack([operators.Identity(2**31)] * 1000),
    "Wavelet": lambda: operators.Wavelet(HUGE, "db2"),
    "toarray": lambda: operators.Identity(10**7).toarray(),
    "sparse": lambda: cs.lasso(long_row, [1], 1),
    "own operator": lambda: cs.lasso(LinearOperator((1, HUGE), sum, sum, dtype=float), [1], 1),
    "broadcast A": lambda: cs.lasso(np.broadcast_to(1.0, (24, HUGE)), y, 1),
    "broadcast batch": lambda: cs.lasso(A, np.broadcast_to(y[:, None], (24, HUGE)), 1),
    "batch of large signals": lambda: cs.lasso(
        operators.Mask(np.arange(10**7) == 0), np.ones((1, 10**5)), 1
    ),
    "broadcast image": lambda: cs.denoise(np.broadcast_to(1.0, (10**6, 10**6))),
    "lasso_path": lambda: cs.lasso_path(A, y, count=HUGE),
    "batch of paths": lambda: cs.lasso_path(A, np.ones((24, 10**4)), count=10**7),
    "atoms": lambda: cs.learn_dictionary(A, HUGE),
    "rows": lambda: cs.learn_analysis_operator(A, HUGE),
    "long signals": lambda: cs.learn_analysis_operator(np.eye(3, 10**6), 10**6),
    "patch_size": lambda: cs.learn_dictionary(image, 4, patch_size=HUGE),
    "patch shape": lambda: cs.Dictionary(ATOMS, patch_size=(2**62, 2**62)),
    "random_frame": lambda: cs.random_frame(HUGE, 10**6),
    "cosparse signals": lambda: FRAME.sample(HUGE, 3),
    "cosparsity": lambda: FRAME.sample(3, HUGE),
    "sample": lambda: pareto.sample(HUGE),
    "order_statistics": lambda: pareto.order_statistics(HUGE),
    "band": lambda: pareto.order_statistics_band(HUGE),
    "Lomax sample": lambda: priors.MultivariateLomax(1).sample(2**32, draws=2**32),
    "seed": lambda: pareto.sample(1, seed=2**80),
}
ANSWERED = {
    "max_iter": lambda: cs.lasso(A, y, 1, max_iter=2**63 - 1),
    "analysis max_iter": lambda: cs.analysis_lasso(A, y, np.eye(48), 1, max_iter=2**63 - 1),
    "lam": lambda: cs.analysis_lasso(A, y, operators.Gradient(48), 1e12),
    "epsilon": lambda: cs.reweighted(A, y, s=2, epsilon=1e300),
    "radius": lambda: cs.lasso_constrained(A, y, 1e300),
    "noise_std": lambda: cs.recover(A, y, noise_std=1e300),
    "noise_std of a model": lambda: cs.recover(A[:, :36], y, prior="image", noise_std=1e300),
    "noise_std of Lomax": lambda: cs.lomax_map(A, y, pareto, 1e100),
    "noise_std of deblur": lambda: cs.deblur(image, [[0.5, 0.5]], noise_std=1e300),
    "sparsity": lambda: cs.omp(A, y, sparsity=2**62),
    "code sparsity": lambda: cs.Dictionary(A.T).encode(y, sparsity=2**62),
    "many atoms": lambda: cs.Dictionary(np.ones((10**6, 2))).encode([1, 1], sparsity=1),
    "long atoms": lambda: cs.Dictionary(np.eye(2, 10**6)).encode(np.ones(10**6), lam=0.1),
    "long training signals": lambda: cs.learn_dictionary(np.eye(3, 10**5), 2, iterations=1),
    "wide A": lambda: cs.recover(np.arange(1.0, 20_000)[None], [1]),
    "tall A": lambda: cs.analysis_lasso(np.ones((10**6, 2)), np.ones(10**6), np.eye(2), 1),
    "levels": lambda: operators.Wavelet(64, "haar", 6) @ np.ones(64),
    "long kernel": lambda: operators.Convolution(4, np.ones(10**6)) @ np.ones(4),
    "ranks": lambda: pareto.order_statistics_band(2**62, ranks=[1, 2**61]),
    "terms": lambda: priors.Decay.fit(y, terms=2**62),
    "error_for": lambda: cs.compressibility(y).error_for(2**62),
    "threads": lambda: (cs.set_num_threads(HUGE), cs.get_num_threads()),
}


def with_little_memory(call):
    """Makes an allocation of many gigabytes fail, as it may not where memory is overcommitted."""

    def run():
        resource.setrlimit(resource.RLIMIT_DATA, (2**33, 2**33))
        call()

    in_a_fork(run, cpu_seconds=10)


@pytest.mark.parametrize("call", REFUSED.values(), ids=REFUSED)
def test_an_absurd_size_is_refused(call):
    with pytest.raises((ValueError, MemoryError)):
        with_little_memory(call)


@pytest.mark.parametrize("call", ANSWERED.values(), ids=ANSWERED)
def test_an_absurd_argument_that_costs_nothing_is_answered(call):
    with_little_memory(call)


@pytest.mark.filterwarnings("ignore::cosparse.ConvergenceWarning")
def test_a_penalty_beyond_all_rounding_gives_the_best_constant():
    found, ones = cs.analysis_lasso(A, y, operators.Gradient(48), 1e300), A.sum(1)
    np.testing.assert_allclose(found.x, ones @ y / (ones @ ones), rtol=1e-6)
