"""The scalar families, against SciPy and mpmath."""

import math
import pickle

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import cosparse as cs
from cosparse import priors

SCIPY = {
    priors.GeneralizedPareto: lambda q, scale: stats.lomax(q, scale=scale),
    priors.StudentT: lambda q, scale: stats.t(q, scale=scale / math.sqrt(q)),
    priors.Frechet: lambda q, scale: stats.invweibull(q, scale=scale),
    priors.LogLogistic: lambda q, scale: stats.fisk(q, scale=scale),
    priors.GeneralizedGaussian: lambda q, scale: stats.gennorm(q, scale=scale),
    priors.Weibull: lambda q, scale: stats.weibull_min(q, scale=scale),
    priors.Gamma: lambda q, scale: stats.gamma(q, scale=scale),
    priors.LogNormal: lambda q, scale: stats.lognorm(1 / q, scale=scale),
}
SIGNED = ("pareto", "student-t", "generalized-gaussian", "scale-mixture")
SHAPES = (0.1, 0.4, 1.0, 2.5, 30.0)
ALL = [cls(q, 3.0) for cls in SCIPY for q in SHAPES] + [
    priors.ScaleMixture(q, 3.0, s) for q in SHAPES for s in (0.3, 1.5)
]
TYPICAL = [prior for prior in ALL if prior.q in (0.4, 2.5)]


def exact_tails(prior, x):
    """P(|X| <= x) and P(|X| > x), from the definitions, in arbitrary precision."""
    q, z = mpmath.mpf(prior.q), mpmath.mpf(x) / prior.scale

    def gamma(a, w):
        return [mpmath.gammainc(a, *ends, regularized=True) for ends in ((0, w), (w, mpmath.inf))]

    def beta(a, b, w):
        lower = mpmath.betainc(a, b, 0, w / (1 + w), regularized=True)
        return lower, mpmath.betainc(b, a, 0, 1 / (1 + w), regularized=True)

    s = mpmath.mpf({"pareto": 1, "student-t": 2}.get(prior.family, getattr(prior, "s", 1)))
    return {
        "frechet": lambda: gamma(1, z**-q)[::-1],
        "log-logistic": lambda: beta(1, 1, z**q),
        "generalized-gaussian": lambda: gamma(1 / q, z**q),
        "weibull": lambda: gamma(1, z**q),
        "gamma": lambda: gamma(q, z),
        "log-normal": lambda: (mpmath.ncdf(q * mpmath.log(z)), mpmath.ncdf(-q * mpmath.log(z))),
    }.get(prior.family, lambda: beta(1 / s, q / s, z**s))()


@pytest.mark.parametrize("q", SHAPES)
@pytest.mark.parametrize("cls", SCIPY)
def test_agrees_with_scipy(cls, q):
    prior, reference = cls(q, 3.0), SCIPY[cls](q, 3.0)
    t = np.array([1e-8, 1e-4, 0.01, 0.3, 0.5, 0.9, 0.999])
    x = prior.magnitude_isf(t)
    two_sided = cls in (priors.StudentT, priors.GeneralizedGaussian)
    halved = 2 if cls is priors.GeneralizedPareto else 1
    assert_allclose(x, reference.isf(t / 2 if two_sided else t), rtol=1e-6)
    assert_allclose(prior.pdf(x), reference.pdf(x) / halved, rtol=1e-9)
    assert_allclose(prior.logpdf(x), reference.logpdf(x) - math.log(halved), atol=1e-9)
    assert_allclose(prior.cdf(x), 1 - reference.sf(x) / halved, rtol=1e-6)
    assert_allclose(prior.cdf(-x), t / 2 if prior.family in SIGNED else 0, rtol=1e-9)


@pytest.mark.parametrize("prior", ALL, ids=repr)
def test_far_tails_agree_with_mpmath(prior):
    sides = [
        (prior.magnitude_quantile, prior.magnitude_cdf),
        (prior.magnitude_isf, prior.magnitude_sf),
    ]
    for side, (inverse, forward) in enumerate(sides):
        for tail in (1e-300, 1e-100, 1e-25, 1e-6, 0.2, 0.5, 0.7):
            x = inverse(tail)
            if tail >= 1e-25 or 1e-300 < x < 1e300:
                with mpmath.workdps(60):
                    exact = float(exact_tails(prior, x)[side])
                assert_allclose([forward(x), tail], exact, rtol=1e-8)


def test_quantiles_invert_tails_at_random_shapes():
    rng = np.random.default_rng(0)
    for _ in range(300):
        q, s = 10 ** rng.uniform(-3, 5), 10 ** rng.uniform(-1.5, 1.5)
        t = 10 ** -(10 ** rng.uniform(-2, 2, 8))
        for prior in [cls(q) for cls in SCIPY] + [priors.ScaleMixture(q, 1, s)]:
            for x, forward in [
                (prior.magnitude_isf(t), prior.magnitude_sf),
                (prior.magnitude_quantile(t), prior.magnitude_cdf),
            ]:
                kept = (x > 1e-300) & (x < 1e300)
                assert not np.isnan(x).any(), prior
                assert_allclose(forward(x[kept]), t[kept], rtol=1e-6, err_msg=repr(prior))


@pytest.mark.parametrize("s", [0.3, 1.5, 4.0])
def test_scale_mixture_is_a_root_of_a_beta_prime(s):
    prior, reference = priors.ScaleMixture(0.7, 2.0, s), stats.betaprime(1 / s, 0.7 / s)
    z = np.geomspace(1e-6, 1e12, 19)
    assert_allclose(prior.pdf(-2 * z), reference.pdf(z**s) * s * z ** (s - 1) / 4, rtol=1e-9)


@pytest.mark.parametrize("prior", ALL, ids=repr)
def test_ends_of_the_range(prior):
    assert_array_equal(prior.magnitude_quantile([0, 1]), [0, np.inf])
    assert_array_equal(prior.magnitude_isf([0, 1]), [np.inf, 0])
    assert_array_equal(prior.cdf([-np.inf, 0, np.inf]), [0, 0.5 * (prior.family in SIGNED), 1])
    assert_array_equal(prior.pdf([-np.inf, np.inf]), 0)
    near = prior.pdf(1e-300)
    assert_allclose(prior.pdf(0), np.inf if near > 1e9 else near, rtol=1e-9, atol=1e-200)


@pytest.mark.parametrize("prior", ALL, ids=repr)
def test_samples_follow_the_distribution(prior):
    assert stats.kstest(prior.sample(20_000, seed=1), prior.cdf).pvalue > 1e-4


def test_samples_depend_on_the_seed_alone():
    prior, threads = priors.StudentT(0.7), cs.get_num_threads()
    draws = []
    for count in (1, 2, threads):
        cs.set_num_threads(count)
        draws.append(prior.sample(50_000, seed=3))
    assert_array_equal(draws[0], draws[1])
    assert_array_equal(prior.sample(5000, seed=3), draws[0][:5000])
    assert not np.isin(prior.sample(5000, seed=4), draws[0]).any()


@pytest.mark.parametrize("n", [1, 7, 5000, 10**7, 10**10])
@pytest.mark.parametrize("level", [0.5, 0.95, 1 - 1e-6])
def test_exact_bands_are_beta_quantiles(n, level):
    ranks = np.unique(np.geomspace(1, n, 40).round().astype(np.int64))
    prior = priors.GeneralizedPareto(0.5, 2.0)
    band = prior.order_statistics_band(n, level=level, ranks=ranks)
    above, below = stats.beta(ranks, n + 1 - ranks), stats.beta(n + 1 - ranks, ranks)
    tail = (1 - level) / 2
    assert_allclose(above.sf(prior.magnitude_sf(band[0]))[:-1], tail, rtol=1e-5)
    assert_allclose(above.cdf(prior.magnitude_sf(band[1]))[:-1], tail, rtol=1e-5)
    assert_allclose(below.cdf(prior.magnitude_cdf(band[0]))[-1], tail, rtol=1e-6)


def test_bands_cover_draws():
    prior, n = priors.GeneralizedPareto(0.4), 100
    draws = -np.sort(-np.abs(prior.sample(4000 * n).reshape(-1, n)))

    def coverage(method):
        lower, upper = prior.order_statistics_band(n, method=method)
        return ((lower <= draws) & (draws <= upper)).mean(axis=0)

    assert_allclose(coverage("exact"), 0.95, atol=0.015)
    assert coverage("normal")[0] < 0.7 < 0.92 < coverage("normal")[50]


def test_order_statistics_and_their_normal_band():
    prior, reference, n = priors.Weibull(0.8, 2.0), stats.weibull_min(0.8, scale=2), 50
    i = np.arange(1, n + 1)
    typical = reference.isf(i / (n + 1))
    half = stats.norm.isf(0.05) * np.sqrt(i / n * (1 - i / n) / n) / reference.pdf(typical)
    assert_allclose(prior.order_statistics(n), typical)
    band = prior.order_statistics_band(n, level=0.9, method="normal")
    assert_allclose(band, [np.maximum(typical - half, 0), typical + half])
    assert prior.order_statistics(n, ranks=3) == pytest.approx(typical[2])


@pytest.mark.parametrize("prior", TYPICAL, ids=repr)
def test_priors_are_values(prior):
    assert pickle.loads(pickle.dumps(prior)) == prior == eval(repr(prior), vars(priors))
    assert len({prior, pickle.loads(pickle.dumps(prior))}) == 1
    assert prior not in [other for other in TYPICAL if other is not prior]


def test_arguments_keep_their_shape():
    prior, x = priors.StudentT(1.5), np.arange(6.0).reshape(2, 3)
    assert isinstance(prior.pdf(1), float)
    assert_array_equal(prior.cdf(x.T[::-1]), prior.cdf(x.tolist()).T[::-1])
    assert prior.pdf([]).shape == prior.sample(0).shape == (0,)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: priors.Gamma(0), "q must be positive"),
        (lambda: priors.Gamma(np.nan), "q must be positive"),
        (lambda: priors.Gamma("1"), "q must be a real number"),
        (lambda: priors.Gamma(1, np.inf), "scale must be positive"),
        (lambda: priors.ScaleMixture(1, 1, -1), "s must be positive"),
        (lambda: priors.Gamma(1).pdf([[1, np.nan]]), r"NaN at index \[0, 1\]"),
        (lambda: priors.Gamma(1).pdf(1j), "must be real"),
        (lambda: priors.Gamma(1).magnitude_isf(1.5), "from 0 to 1"),
        (lambda: priors.Gamma(1).sample(-1), "n must be at least 0"),
        (lambda: priors.Gamma(1).sample(10**12), "at most"),
        (lambda: priors.Frechet(0.001).sample(100), "overflows"),
        (lambda: priors.Gamma(1).order_statistics(10**12), "too many"),
        (lambda: priors.Gamma(1).order_statistics(5, ranks=[6]), "from 1 to n"),
        (lambda: priors.Gamma(1).order_statistics_band(5, level=95), "level"),
        (lambda: priors.Gamma(0.1).decay(5), "too few"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
