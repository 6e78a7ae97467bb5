"""Fitting priors and decays, and what follows from a decay."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from cosparse import priors
from cosparse.priors import Decay

FAMILIES = [
    priors.GeneralizedPareto,
    priors.StudentT,
    priors.Frechet,
    priors.LogLogistic,
    priors.GeneralizedGaussian,
    priors.Weibull,
    priors.Gamma,
    priors.LogNormal,
]
METHODS = ["likelihood", "order_statistics"]


def parameters(prior):
    return np.array(list(vars(prior).values()))


@pytest.mark.parametrize("n", [300, 40_000])
@pytest.mark.parametrize(
    "truth",
    [cls(q, 3.0) for cls in FAMILIES for q in (0.4, 2.5)] + [priors.ScaleMixture(0.7, 3.0, 1.5)],
    ids=repr,
)
def test_likelihood_fit_is_the_maximum(truth, n):
    cls, x = type(truth), truth.sample(n, seed=2)
    best = parameters(cls.fit(x))
    for step in 1e-4 * np.eye(len(best)):
        below, centre, above = (cls(*best * np.exp(k * step)).logpdf(x).mean() for k in (-1, 0, 1))
        assert centre > max(below, above)
        assert abs(1e-4 * (above - below) / (2 * centre - above - below)) < 2e-6
    if n > 300:
        assert_allclose(best, parameters(truth), rtol=0.15)


def test_likelihood_fit_agrees_with_scipy():
    x = priors.Gamma(0.6, 2.0).sample(30_000)
    q, _, scale = stats.gamma.fit(x, floc=0)
    assert_allclose(parameters(priors.Gamma.fit(x)), [q, scale], rtol=1e-9)
    sigma, _, scale = stats.lognorm.fit(x, floc=0)
    assert_allclose(parameters(priors.LogNormal.fit(x)), [1 / sigma, scale], rtol=1e-13)
    q, _, scale = stats.lomax.fit(1 / x[:500], floc=0)
    assert_allclose(parameters(priors.GeneralizedPareto.fit(1 / x[:500])), [q, scale], rtol=1e-3)


def test_a_distant_outlier_does_not_blur_a_narrow_sample():
    x = np.append(priors.LogLogistic(200.0).sample(200_000), 1e-100)
    cost = lambda q: -priors.LogLogistic(q).logpdf(x).mean()  # noqa: E731
    best = optimize.minimize_scalar(cost, bounds=(50, 400)).x
    assert priors.LogLogistic.fit(x).q == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize(
    "truth", [cls(0.7, 3.0) for cls in FAMILIES] + [priors.ScaleMixture(0.7, 3.0, 1.5)], ids=repr
)
def test_order_statistics_fit_recovers_its_own_curve(truth):
    fitted = type(truth).fit(truth.order_statistics(2000)[::-1], method="order_statistics")
    assert_allclose(parameters(fitted), parameters(truth), rtol=1e-4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("cls", FAMILIES)
def test_fits_ignore_units_phases_and_zeros(cls, method):
    x = cls(0.8).sample(500)
    q, scale = parameters(cls.fit(x, method=method))
    for factor in (1e-9, -1e9, 1e200, 1j):
        fitted = cls.fit(np.append(factor * x, np.zeros(100)).reshape(20, 30), method=method)
        assert_allclose(parameters(fitted), [q, scale * abs(factor)], rtol=1e-5)


def test_light_tails_reach_the_limit_of_a_heavy_family():
    x = np.random.default_rng(0).uniform(-1, 1, 1000)
    student, pareto = priors.StudentT.fit(x), priors.GeneralizedPareto.fit(x)
    assert_allclose([student.q, pareto.q], 1000)
    assert student.scale / math.sqrt(1000) == pytest.approx(x.std(), rel=0.01)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("cls", [priors.Weibull, priors.Gamma])
@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([], "at least 2 non-zero"),
        ([0, 0, 1], "at least 2 non-zero"),
        ([2, -2, 2, 2], "no shape"),
        ([1, 2, np.inf], r"index \[2\]"),
        ([[1, 2], [np.nan, 3]], r"index \[1, 0\]"),
    ],
)
def test_data_that_cannot_be_fitted(x, message, cls, method):
    with pytest.raises(ValueError, match=message):
        cls.fit(x, method=method)


@pytest.mark.parametrize("q", [0.4, 1.7])
def test_decay_follows_the_table(q):
    n, ln_n, factorial = 1000, math.log(1000), special.gamma(1 + 1 / q)
    student = 2 * special.gamma((q + 1) / 2) / (math.sqrt(math.pi) * q * special.gamma(q / 2))
    table = [
        (q, n ** (1 / q)),
        (q, (student * n) ** (1 / q)),
        (q, n ** (1 / q)),
        (q, n ** (1 / q)),
        (q * math.log(n / q), max(1, factorial) * math.log(n / q) ** (1 / q)),
        (q * ln_n, ln_n ** (1 / q)),
        (math.log(q * n), max(1, factorial**q) * math.log(q * n)),
        (q * math.sqrt(2 * ln_n), math.exp(math.sqrt(2 * ln_n) / q)),
    ]
    for cls, (p, radius) in zip(FAMILIES, table, strict=True):
        assert_allclose(parameters(cls(q, 2.0).decay(n)), [p, 2 * radius])
    mixture, ranks = priors.ScaleMixture(q, 2.0, 1.5), [1, 10]
    typical = mixture.order_statistics(10**9, ranks=ranks)
    assert_allclose(mixture.decay(10**9).at(ranks), typical, rtol=1e-4)


def test_generalized_gaussian_shape_gives_its_p():
    for p, n in [(0.1, 10), (0.7, 1000), (3.0, 10**9), (100 / math.e, 100)]:
        q = priors.GeneralizedGaussian.shape_for(p, n)
        assert priors.GeneralizedGaussian(q).decay(n).p == pytest.approx(p)
    with pytest.raises(ValueError, match="at most n/e"):
        priors.GeneralizedGaussian.shape_for(50, 100)


@pytest.mark.parametrize("gate", [{}, {"threshold": 0.2}, {"tail_probability": 0.05}])
def test_ransac_ignores_outliers(gate):
    x = Decay(0.5, 7.0).at(np.arange(1, 101))
    x[:2] *= 1e6
    x[85:] *= 1e-3
    for unit in (1e-9, -1e9):
        fitted = Decay.fit(unit * x[::-1], terms=100, **gate)
        assert_allclose(parameters(fitted), [0.5, 7 * abs(unit)], rtol=1e-9)


@pytest.mark.parametrize("gate", [{}, {"tail_probability": 0.05}])
def test_ransac_learns_the_exponent_of_draws(gate):
    terms = priors.resolvable_terms(128, 256)
    draws = priors.GeneralizedPareto(0.4).sample(200 * 256).reshape(200, 256)
    p = [Decay.fit(x, terms=terms, **gate).p for x in draws]
    assert np.mean(p) == pytest.approx(0.4, abs=0.03)
    assert np.std(p) < 0.09
    assert Decay.fit(draws, **gate).p == pytest.approx(0.4, abs=0.03)


def test_flat_magnitudes_do_not_decay():
    assert_allclose(parameters(Decay.fit([3, -3, 3, 0])), [math.inf, 3])


@pytest.mark.parametrize(("p", "r"), [(0.4, 1), (0.7, 2), (1.2, 2)])
def test_best_term_error_bounds_the_tail_closely(p, r):
    exact = 3 * special.zeta(r / p, 101) ** (1 / r)
    assert exact < Decay(p, 3.0).best_term_error(100, r=r) < 1.02 * exact


@pytest.mark.parametrize("p", [0.3, 0.5, 0.8])
@pytest.mark.parametrize("share", [0.5, 0.9, 0.99])
def test_terms_hold_their_share(p, share):
    terms = Decay(p, 1.0).terms_for_share(share)
    allowed = (1 - share) * special.zeta(1 / p)
    assert special.zeta(1 / p, terms + 1) <= allowed * (1 + 1e-7)
    assert special.zeta(1 / p, max(terms - 1, 1)) > allowed * (1 - 1e-7)


def test_rules_of_thumb():
    cases = [(128, 256), (255, 256), (500, 256), (3, 10**6), (1, 1)]
    assert [priors.resolvable_terms(m, n) for m, n in cases] == [46, 127, 128, 2, 1]
    with pytest.raises(ValueError, match="above p"):
        Decay(1.5, 1.0).best_term_error(10, r=1)
    with pytest.raises(ValueError, match="p < 1"):
        Decay(1.5, 1.0).terms_for_share(0.9)
