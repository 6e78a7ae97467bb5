"""The multivariate Lomax distribution."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from cosparse.priors import GeneralizedPareto, MultivariateLomax

PRIOR = MultivariateLomax(1.5, [0.5, 2.0, 3.0])


def test_one_coordinate_is_generalized_pareto():
    x = np.array([-1e9, -1.0, 0.0, 4.0])
    expected = stats.lomax(0.7, scale=2).pdf(np.abs(x)) / 2
    assert_allclose(MultivariateLomax(0.7, 2.0).pdf(x[:, None]), expected)
    assert PRIOR.marginal(1) == GeneralizedPareto(1.5, 2.0)


def test_integrating_a_coordinate_out_gives_the_marginal():
    half, _ = integrate.quad(lambda middle: PRIOR.pdf([0.3, middle, -1.0]), 0, np.inf)
    assert 2 * half == pytest.approx(PRIOR.marginal([2, 0]).pdf([-1.0, 0.3]))


@pytest.mark.parametrize("prior", [PRIOR, MultivariateLomax(0.4, 2.0)])
def test_conditionals_obey_bayes_rule(prior):
    joint = prior.logpdf([0.3, -5.0, 1.0])
    rest = prior.conditional([1.0, 0.3], indices=[2, 0])
    assert rest.logpdf([-5.0]) + prior.marginal([0, 2]).logpdf([0.3, 1.0]) == pytest.approx(joint)
    rest = prior.conditional([0.3])
    assert rest.logpdf([-5.0, 1.0]) + prior.marginal(0).logpdf(0.3) == pytest.approx(joint)


def test_draws_have_the_marginals_and_the_dependence():
    draws = PRIOR.sample(draws=20_000)
    for index in range(3):
        assert stats.kstest(draws[:, index], PRIOR.marginal(index).cdf).pvalue > 1e-3
    size = (np.abs(draws) / PRIOR.scale).sum(axis=1)
    assert stats.kstest(size, stats.betaprime(3, 1.5).cdf).pvalue > 1e-3


def test_a_draw_is_a_multiple_of_a_laplace_vector():
    x = MultivariateLomax(1.0).sample(20_000, seed=5)
    assert stats.kstest(x / np.abs(x).mean(), stats.laplace.cdf).pvalue > 1e-3


def test_pickles():
    for prior in (PRIOR, MultivariateLomax(0.4, 2.0)):
        assert {pickle.loads(pickle.dumps(prior))} == {prior}
    assert MultivariateLomax(1, 2) != MultivariateLomax(1, [2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MultivariateLomax(-1), "q must be positive"),
        (lambda: MultivariateLomax(1, [1, 0]), "scale must be positive"),
        (lambda: PRIOR.logpdf([1, 2]), "3 scales"),
        (lambda: PRIOR.sample(4), "3 scales"),
        (lambda: PRIOR.marginal(3), "out of range"),
        (lambda: PRIOR.conditional([1, 2], indices=[0, 0]), "repeated"),
        (lambda: PRIOR.conditional([1, 2, 3]), "at least one coordinate"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
