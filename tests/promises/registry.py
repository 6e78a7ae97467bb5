"""Every public function that takes data, with a problem of adjustable size for it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest
import scipy.sparse

import cosparse as cs
import ellipses
from cosparse import operators, priors
from scenes import noisy, scattered, scene, tones, voice

EXEMPT = {
    "a result, which the registered functions return": [
        *("Compressibility", "ConvergenceWarning", "LassoPath", "Progress", "Recovery"),
        "ct.Reconstruction",
    ],
    "a base class, or a module whose names are listed": [
        *("Model", "noise", "operators", "operators.Operator", "priors", "priors.Prior"),
        *("ct", "mri"),
    ],
    "every decoder calls it on its arguments": ["operators.as_basis", "operators.as_operator"],
    "a noise model, which takes no data": [
        f"noise.{name}" for name in cs.noise.__all__ if name != "learn"
    ],
    "it takes only sizes": ["random_frame", "priors.resolvable_terms"],
    "the rows on threads call it": ["get_num_threads", "set_num_threads"],
    "the rows on files call it": ["load"],
}


@dataclass(frozen=True)
class Entry:
    """One way to call a public name, which is the first word of ``name``."""

    name: str
    kind: str
    make: Callable
    """Returns the array arguments for a size, which is about a side. The first is the data."""
    call: Callable
    """Takes those, and options."""
    small: int
    shared: int | None = None
    """A size at which the work is spread over threads."""
    long: int | None = None
    """A size, or with ``endless`` a call, that takes seconds at the least."""
    endless: dict | None = None
    in_units: Callable = lambda unit, gain: {}
    """The options that have units, given the data's and the matrix's."""
    degree: object = 1
    """The power of the data's unit in the answer."""
    tolerance: float = 1e-6
    takes_complex: bool = True
    keeps_precision: bool = True

    def result(self, arrays, unit=1.0, gain=1.0, **options):
        return self.call(*arrays.values(), **self.in_units(unit, gain) | options)

    def answer(self, arrays, unit=1.0, gain=1.0, **options):
        return as_answer(self.result(arrays, unit, gain, **options))


def as_answer(result):
    """The numbers in any kind of result."""
    if isinstance(result, cs.Recovery):
        return result.x
    if isinstance(result, cs.Cascade):
        return cs.denoise(noisy(scene(24, 24), 20), noise_std=20, prior=result)
    if isinstance(result, cs.Compressibility):
        return np.array([result.decay.p, result.decay.radius, result.error_for(50)])
    if isinstance(result, priors.Decay):
        return np.array([result.p, result.radius])
    if isinstance(result, priors.Prior):
        return np.array([result.q, result.scale])
    return result.toarray() if scipy.sparse.issparse(result) else np.asarray(result)


def with_data(arrays, change):
    """The arguments, with the data changed."""
    first = next(iter(arrays))
    return arrays | {first: change(arrays[first])}


def planted(n):
    x = np.zeros(n)
    x[[n // 16, n // 2, n - 3]] = 2, -1, 0.5
    return x


def measurements(size):
    """Exact and sparse at 24 rows. Larger problems are hard, and the largest are batches."""
    rng = np.random.default_rng(0)
    rows = min(size, 200)
    A = rng.normal(size=(rows, 2 * rows))
    if size == 24:
        return {"y": A @ planted(48), "A": A}
    return {"y": A @ rng.pareto(0.7, (2 * rows, max(size - 200, 2))), "A": A}


def decoder(name, function, in_units=Entry.in_units, endless=None, **details):
    def call(y, A, **options):
        return function(A, y, **options)

    return Entry(name, "decoder", measurements, call, 24, 60, 2000, endless, in_units, **details)


def penalty(unit, gain):
    return {"lam": 0.5 * unit * gain}


def with_omega(function):
    """Under the identity, an analysis decoder has the answers of an l1 decoder."""

    def call(A, y, omega=None, **options):
        n = operators.as_operator(A).shape[1]
        return function(A, y, np.eye(n, dtype="f4") if omega is None else omega, **options)

    return call


def in_groups_of_one(A, y, **options):
    """The lasso again, by the solvers for groups."""
    return cs.lasso(A, y, groups=-np.arange(operators.as_operator(A).shape[1]), **options)


def elastic(unit, gain):
    return penalty(unit, gain) | {"ridge": 1e-3 * gain**2}


def lomax(unit, gain):
    return {"prior": priors.MultivariateLomax(1, unit / gain), "noise_std": 0.2 * unit}


DECODERS = [
    decoder("basis_pursuit", cs.basis_pursuit),
    decoder("bpdn", cs.bpdn, lambda unit, gain: {"epsilon": 0.1 * unit}),
    decoder("lasso", cs.lasso, penalty),
    decoder(
        "lasso_constrained",
        cs.lasso_constrained,
        lambda unit, gain: {"radius": 3.4 * unit / gain},
        endless={"radius": 1e4},
    ),
    decoder("lasso_path", partial(cs.lasso_path, count=4)),
    decoder("lasso groups", in_groups_of_one, penalty, tolerance=1e-5),
    decoder("lasso ridge", cs.lasso, elastic, tolerance=1e-5),
    decoder("omp", cs.omp),
    decoder("reweighted", cs.reweighted),
    decoder("reweighted s=2", partial(cs.reweighted, s=2)),
    decoder("lomax_map", cs.lomax_map, lomax, tolerance=1e-5),
    decoder("recover", cs.recover),
    decoder("analysis_lasso", with_omega(cs.analysis_lasso), penalty, tolerance=1e-5),
    decoder("analysis_pursuit", with_omega(cs.analysis_pursuit), tolerance=1e-5),
]


def regressor(name, build, in_units=Entry.in_units, as_tasks=False):
    def call(y, X, **options):
        return (
            build(**options)
            .fit(X, np.transpose([y]) if as_tasks else y)
            .coef_.squeeze(0 if as_tasks else ())
        )

    def make(size):
        y, X = measurements(size).values()
        return {"y": y if y.ndim == 1 else y[:, 0], "X": X}

    return Entry(name, "regressor", make, call, 24, 60, in_units=in_units, takes_complex=False)


def alpha(unit, gain):
    return {"alpha": 0.02 * unit * gain}


def mixed_alpha(unit, gain):
    l1, l2 = 0.02 * unit * gain, 2e-5 * gain**2
    return {"alpha": l1 + l2, "l1_ratio": l1 / (l1 + l2)}


def chances(X):
    labels = np.arange(np.shape(X)[0] if np.ndim(X) else 0) % 2
    return cs.sklearn.CompressibleClassifier().fit(X, labels).predict_proba(X)


def two_classes(size):
    X = measurements(size)["A"]
    return {"X": X + X.std() * np.outer(np.arange(len(X)) % 2, np.arange(X.shape[1]) < 8)}


ONE_FOLD = [(slice(None), slice(None))]
REGRESSORS = [
    regressor("sklearn.CompressibleRegressor", cs.sklearn.CompressibleRegressor),
    regressor("sklearn.Lasso", cs.sklearn.Lasso, alpha),
    regressor("sklearn.ElasticNet", cs.sklearn.ElasticNet, mixed_alpha),
    regressor("sklearn.LassoCV", partial(cs.sklearn.LassoCV, alphas=5, eps=1e-5, cv=ONE_FOLD)),
    regressor("sklearn.MultiTaskLasso", cs.sklearn.MultiTaskLasso, alpha, as_tasks=True),
]
CLASSIFIER = Entry(
    "sklearn.CompressibleClassifier",
    "classifier",
    two_classes,
    chances,
    small=24,
    shared=60,
    degree=0,
    takes_complex=False,
    keeps_precision=False,
)


def picture(size):
    tile = scene(min(size, 100), min(size, 100) + 3)
    return {"image": noisy(np.tile(tile, (max(size // 100, 1),) * 2), 8)}


def trace(size):
    return {"image": noisy(tones(size**2), 8)}


def holes(image):
    missing = scattered(np.shape(image), 0.3)
    missing.flat[:1] = False
    return missing


def inpaint(image, **options):
    return cs.inpaint(image, holes(image), **options)


def spiky(size):
    image = picture(size)["image"]
    image[3::9, 4::11] += 900
    return {"image": image}


def clipped(size):
    return {"image": trace(size)["image"].clip(-50, 50)}


def clicked(size):
    signal = trace(size)["image"]
    signal[100::301] += 900
    return {"image": signal}


def rumbling(size):
    """Long enough for pauses to show."""
    length = 40_000 + size**2
    rumble = np.convolve(noisy(np.zeros(length), 3), np.ones(9), "same")
    hum = 20 * np.sin(0.02 * np.arange(length))
    return {"image": 50 * np.resize(voice(40_000), length) + rumble + hum}


def deblur(image, kernel=None, **options):
    box = np.full((3,) * np.ndim(image), 3.0 ** -np.ndim(image))
    return cs.deblur(image, box if kernel is None else kernel, **options)


def from_pixels(function):
    """A decoder, as a function of the image whose scattered pixels it is given."""

    def call(image, **options):
        A = operators.Mask(~holes(image))
        return function(A, A @ image, **options)

    return call


def total_variation(A, y, **options):
    return cs.analysis_pursuit(A, y, operators.Gradient(A.input_shape), isotropic=True, **options)


def restorer(name, call, make=picture, kind="restorer", long=2000, tolerance=3e-4):
    return Entry(name, kind, make, call, 20, 70, long, tolerance=tolerance)


ATOMS = np.random.default_rng(0).normal(size=(32, 16))
COSINES = operators.DCT((4, 4)).toarray()
FRAME = cs.AnalysisOperator(COSINES[1:], patch_size=4)
PATCH_ATOMS = cs.Dictionary(COSINES[1:], patch_size=4)
RESTORERS = [
    restorer("denoise", cs.denoise, long=3000),
    restorer("denoise signal", cs.denoise, trace, long=3000),
    restorer("Cascade prior", partial(cs.denoise, prior=cs.Cascade()), long=3000),
    restorer("AnalysisOperator prior", partial(cs.denoise, prior=FRAME), long=4000),
    restorer("Dictionary prior", partial(cs.denoise, prior=PATCH_ATOMS), long=4000),
    restorer("despike", cs.despike, spiky),
    restorer("despike signal", cs.despike, clicked),
    replace(restorer("declip signal", cs.declip, clipped), takes_complex=False),
    restorer("denoise signal with pauses", cs.denoise, rumbling, long=3000),
    restorer("inpaint", inpaint),
    restorer("inpaint signal", inpaint, trace),
    restorer("deblur", deblur),
    restorer("deblur signal", deblur, trace),
    restorer("recover image", from_pixels(partial(cs.recover, prior="image")), kind="imager"),
    replace(
        restorer("recover db2", from_pixels(partial(cs.recover, basis="db2")), kind="imager"),
        small=9,
    ),
    restorer("analysis_pursuit image", from_pixels(total_variation), kind="imager", tolerance=3e-3),
]


def table(size):
    return {"signals": np.random.default_rng(1).laplace(size=(size**2, 16)) * 9}


def learner(name, call, make=table, endless="iterations", **details):
    sizes = (12, 50, 50, {endless: 10**7}) if endless else (12, 50)
    details = {"degree": 0, "tolerance": 1e-3, "takes_complex": False} | details
    return Entry(name, "learner", make, call, *sizes, **details)


def components(estimator):
    return lambda signals: estimator(20, n_iter=3).fit(signals).components_


def coder(name, in_units):
    call = cs.Dictionary(ATOMS).encode
    return Entry(name, "coder", table, call, 6, 50, 1500, None, in_units, takes_complex=False)


MODELS = [
    learner("learn_dictionary", partial(cs.learn_dictionary, atoms=20, iterations=3)),
    learner(
        "learn_dictionary patches",
        partial(cs.learn_dictionary, atoms=20, patch_size=4, iterations=3),
        picture,
    ),
    *(
        learner(
            f"learn_analysis_operator {method}",
            partial(cs.learn_analysis_operator, rows=20, method=method, iterations=3),
            # Its four rounds of signs and thresholds magnify rounding errors.
            tolerance=1e-2 if method == "noise_aware" else 1e-3,
            endless="iterations" if method in ("momentum", "subgradient", "noise_aware") else None,
        )
        for method in ("momentum", "subgradient", "gradient_descent", "lbfgs", "noise_aware")
    ),
    learner(
        "learn_denoiser",
        partial(cs.learn_denoiser, steps=1),
        lambda size: picture(64),
        endless="steps",
        keeps_precision=False,
    ),
    learner("sklearn.DictionaryLearning", components(cs.sklearn.DictionaryLearning), endless=None),
    learner(
        "sklearn.AnalysisOperatorLearning",
        components(cs.sklearn.AnalysisOperatorLearning),
        endless=None,
    ),
    coder("Dictionary lasso", lambda unit, gain: {"lam": 3 * unit}),
    coder("Dictionary sparsity", lambda unit, gain: {"sparsity": 8}),
    coder("Dictionary epsilon", lambda unit, gain: {"epsilon": 9 * unit}),
]


def draws(size):
    return {"x": priors.StudentT(2, 30).sample(size**2)}


def statistic(name, call, make=draws, degree=(0, 1), long=None, **details):
    details |= {"degree": np.array(degree), "tolerance": 1e-4, "keeps_precision": False}
    return Entry(name, "statistic", make, call, 20, 300, long, **details)


FAMILIES = [
    *(priors.Frechet, priors.Gamma, priors.GeneralizedGaussian, priors.GeneralizedPareto),
    *(priors.LogLogistic, priors.LogNormal, priors.ScaleMixture, priors.StudentT, priors.Weibull),
]


def lomax_logpdf(x, scale):
    """Of the data in units of ``scale``."""
    return priors.MultivariateLomax(2, scale).logpdf(x) + np.shape(x)[-1] * np.log(scale)


STATISTICS = [
    statistic("estimate_noise", cs.estimate_noise, picture, 1),
    statistic("noise.learn", lambda y: cs.noise.learn(y).std(), picture, 1),
    statistic("compressibility", cs.compressibility, degree=(0, 1, 0)),
    statistic(
        "compressibility db2", partial(cs.compressibility, basis="db2"), picture, (0, 1, 0), 9000
    ),
    statistic("priors.Decay", priors.Decay.fit),
    *(statistic(f"priors.{family.__name__}", family.fit) for family in FAMILIES),
    statistic("priors.StudentT ranks", partial(priors.StudentT.fit, method="order_statistics")),
    replace(
        statistic("priors.MultivariateLomax", lomax_logpdf, table, 0, takes_complex=False),
        kind="density",
        in_units=lambda unit, gain: {"scale": unit},
    ),
]


def matrix(shape):
    return np.cos(np.arange(5 * np.prod(shape), dtype="f4")).reshape(5, -1)


def flat(build):
    """An operator on vectors, for a signal of any shape."""
    return lambda shape: build(shape) @ operators.Mask(np.ones(shape, bool))


def padded_hadamard(shape):
    size = int(np.prod(shape))
    n = 1 << (size - 1).bit_length()
    return operators.Hadamard(n) @ operators.Mask(np.arange(n) < size).H


def kept(shape):
    return ~holes(np.empty(shape))


BUILDERS = {
    "Convolution": lambda shape: operators.Convolution(shape, np.arange(6).reshape(2, 3)),
    "DCT": operators.DCT,
    "Dense": flat(lambda shape: operators.Dense(matrix(shape))),
    "Fourier": lambda shape: operators.Fourier(kept(shape)),
    "Fourier coils": lambda shape: operators.Fourier(kept(shape), True, np.ones((2, *shape))),
    "Gaussian": flat(lambda shape: operators.Gaussian(5, int(np.prod(shape)))),
    "Gradient": operators.Gradient,
    "Hadamard": flat(padded_hadamard),
    "Identity": operators.Identity,
    "Mask": lambda shape: operators.Mask(kept(shape)),
    "NUFFT": lambda shape: operators.NUFFT(shape, 0.9 * np.argwhere(kept(shape))),
    "Patches": lambda shape: operators.Patches(shape, np.minimum(shape, 3)),
    "Radon": lambda shape: operators.Radon(shape, ellipses.arc(9)),
    "Radon fan": lambda shape: operators.Radon(shape, ellipses.arc(9), source_distance=400),
    "Sparse": flat(lambda shape: operators.Sparse(scipy.sparse.csr_array(matrix(shape)))),
    "Stack": lambda shape: operators.Stack([operators.DCT(shape), operators.Gradient(shape)]),
    "Wavelet": lambda shape: operators.Wavelet(shape, "db3"),
}


def there_and_back(build, x):
    A = build(np.shape(x))
    return A.H @ (A @ x)


OPERATORS = [
    Entry(f"operators.{name}", "operator", picture, partial(there_and_back, build), 12, 300)
    for name, build in BUILDERS.items()
]
ENTRIES = DECODERS + REGRESSORS + [CLASSIFIER] + RESTORERS + MODELS + STATISTICS + OPERATORS


def scan(size):
    angles = ellipses.arc(20)
    return {"sinogram": noisy(ellipses.sinogram(angles, size), 0.1), "angles": angles}


ENTRIES.append(
    Entry(
        "ct.reconstruct",
        "scanner",
        scan,
        cs.ct.reconstruct,
        24,
        70,
        1000,
        tolerance=3e-4,
        takes_complex=False,
    )
)


def kspace(size):
    """Real and positive: a blob, under maps that shift its spectrum."""
    offsets = np.arange(size) - size // 2
    shifts = [(0, 0), (1, 0), (0, 1)]
    squares = np.array([np.add.outer((offsets - i) ** 2, (offsets - j) ** 2) for i, j in shifts])
    keep = (offsets % 3 == 0) | (abs(offsets) < 10)
    return {"kspace": noisy(400 / (1 + squares / 4) ** 1.5, 0.2) * keep}


ENTRIES += [
    Entry("mri.reconstruct", "scanner", kspace, cs.mri.reconstruct, 32, 90, 1500, tolerance=3e-4),
    Entry(
        "mri.estimate_maps",
        "calibrator",
        kspace,
        cs.mri.estimate_maps,
        32,
        90,
        degree=0,
        tolerance=3e-4,
    ),
]


def each(*kinds, where=lambda entry: True):
    """Runs a test on the entries of these kinds, or else of all."""
    chosen = [entry for entry in ENTRIES if entry.kind in (kinds or [entry.kind]) and where(entry)]
    return pytest.mark.parametrize("entry", chosen, ids=[entry.name for entry in chosen])


def assert_close(actual, expected, tolerance):
    assert actual.shape == expected.shape
    assert np.linalg.norm(actual - expected) <= tolerance * np.linalg.norm(expected)
