"""The analysis of a signal, and its forecast against real recoveries."""

import pickle
from xml.etree import ElementTree

import numpy as np
import pytest
import pywt
from numpy.testing import assert_allclose
from scipy import fft, optimize, stats

import cosparse as cs
from cosparse import priors

X = priors.GeneralizedPareto(0.7).sample(400, seed=1)


def summary(analysis):
    return [analysis.decay.p, analysis.prior.q, analysis.measurements_for(0.1)]


def spikes(n, k):
    return np.repeat([1.0, 0.0], [k, n - k])


@pytest.mark.parametrize(
    "truth",
    [
        priors.GeneralizedPareto(0.7, 2.0),
        priors.StudentT(1.5, 2.0),
        priors.Frechet(0.7, 2.0),
        priors.LogLogistic(0.7, 2.0),
        priors.GeneralizedGaussian(0.7, 2.0),
        priors.GeneralizedGaussian(2.0, 2.0),
        priors.Weibull(0.7, 2.0),
        priors.Gamma(0.5, 2.0),
        priors.LogNormal(0.7, 2.0),
    ],
    ids=repr,
)
def test_finds_the_family_of_draws(truth):
    analysis = cs.compressibility(truth.sample(100_000))
    assert type(analysis.prior) is type(truth)
    assert_allclose([analysis.prior.q, analysis.prior.scale], [truth.q, 2], rtol=0.15)
    assert analysis.p_holds == (truth.decay(10).p == truth.decay(1000).p)
    misfits = [fit.misfit for fit in analysis.fits]
    assert len(misfits) == 8
    assert misfits == sorted(misfits)


def test_decay_of_a_power_law():
    decay = cs.compressibility(5 * np.arange(1000, 0, -1) ** -2.0).decay
    assert_allclose([decay.p, decay.radius], [0.5, 5])


def test_light_tails_do_not_pass_for_power_laws():
    rng = np.random.default_rng(0)
    draws = [draw(size=3000) for draw in (rng.normal, rng.laplace, rng.uniform) for _ in range(10)]
    assert not any(cs.compressibility(x).p_holds for x in draws)


def test_a_basis_gives_the_analysis_of_its_coefficients():
    image = np.random.default_rng(0).normal(size=(32, 64)).cumsum(0).cumsum(1)
    coefficients, _ = pywt.coeffs_to_array(pywt.wavedec2(image, "db2", "periodization", 3))
    analysis = cs.compressibility(image, basis=cs.operators.Wavelet(image.shape, "db2", levels=3))
    assert_allclose(summary(analysis), summary(cs.compressibility(coefficients)), rtol=1e-5)
    odd = image[:31, :63].T
    named = cs.compressibility(odd, basis="dct")
    assert_allclose(summary(named), summary(cs.compressibility(fft.dctn(odd, norm="ortho"))), 1e-5)
    with pytest.raises(ValueError, match="must be orthonormal"):
        cs.compressibility(image, basis=cs.operators.Gradient(image.shape))


@pytest.mark.parametrize("unit", [1e-200, 1e-9, -1e9, 1e200])
def test_units_do_not_matter(unit):
    analysis, scaled = cs.compressibility(X), cs.compressibility(unit * X[::-1])
    assert_allclose(summary(scaled), summary(analysis), rtol=1e-5)
    assert scaled.decay.radius == pytest.approx(abs(unit) * analysis.decay.radius)


@pytest.mark.parametrize("share", [0.01, 0.1, 0.4])
def test_exact_recovery_starts_at_the_phase_transition(share):
    def dimension(t):  # Amelunxen, Lotz, McCoy and Tropp (2014), for the l1 norm
        tail = (1 + t * t) * stats.norm.sf(t) - t * stats.norm.pdf(t)
        return share * (1 + t * t) + 2 * (1 - share) * tail

    n = 100_000
    transition = n * optimize.minimize_scalar(dimension, bounds=(0, 9)).fun
    analysis = cs.compressibility(spikes(n, int(share * n)))
    assert analysis.error_for(int(transition) + 2) == 0 < analysis.error_for(int(transition) - 2)
    assert transition < analysis.measurements_for(0) < transition + 3 * np.sqrt(transition)


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("target", [0.2, 0.03])
def test_forecast_matches_real_recoveries(kind, target):
    rng, x = np.random.default_rng(0), X[:200].astype(kind)
    analysis, errors = cs.compressibility(x), []
    m = analysis.measurements_for(target)
    for _ in range(20):
        a = rng.normal(size=(m, 400 if kind is complex else 200)).view(kind)
        errors.append(np.linalg.norm(cs.basis_pursuit(a, a @ x).x - x) / np.linalg.norm(x))
    assert np.median(errors) == pytest.approx(analysis.error_for(m), rel=0.15)
    assert 0.5 * target < np.quantile(errors, 0.85) < target


def test_more_measurements_mean_less_error():
    analysis = cs.compressibility(X)
    errors = [analysis.error_for(m) for m in range(0, 401, 20)]
    assert (errors[0], errors[-1]) == (1, 0)
    assert np.all(np.diff(errors) < 0)
    assert analysis.measurements_for(0) == 400


def test_signals_with_nothing_to_fit():
    zero = cs.compressibility(np.zeros(50))
    assert (zero.decay, zero.prior, zero.measurements_for(0.1)) == (priors.Decay(0, 0), None, 0)
    constant = cs.compressibility(np.full((32, 32), 7, np.uint8), basis="dct")
    assert (constant.nonzeros, constant.decay.radius) == (1, pytest.approx(7 * 32))
    assert constant.measurements_for(0) < 25
    assert cs.compressibility([3.0]).measurements_for(0.1) == 1
    for analysis in (zero, constant, cs.compressibility(spikes(50, 9))):
        assert (analysis.fits, analysis.p_holds) == ((), False)
        assert "NaN" not in analysis.svg
        ElementTree.fromstring(analysis.svg)


def test_plot_shows_the_fits_and_is_saved(tmp_path):
    analysis = cs.compressibility(X)
    restored = pickle.loads(pickle.dumps(analysis))
    assert restored == analysis
    restored.save_plot(tmp_path / "decay.svg")
    assert (tmp_path / "decay.svg").read_text("utf-8") == analysis._repr_svg_()
    plot = ElementTree.fromstring(analysis.svg)
    assert f"p = {analysis.decay.p:.3f}" in "".join(plot.itertext())
    assert len(plot.findall("{*}polygon")) == 1
    with pytest.raises(FileNotFoundError, match="absent"):
        analysis.save_plot(tmp_path / "absent" / "decay.svg")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cs.compressibility([]), "empty"),
        (lambda: cs.compressibility([[1, 2], [np.inf, 0]]), r"index \[1, 0\]"),
        (lambda: cs.compressibility([1, np.nan], basis="dct"), r"index \[1\]"),
        (lambda: cs.compressibility(X, basis="db0"), "unknown basis"),
        (lambda: cs.compressibility(X, basis=cs.operators.DCT(5)), "shape"),
        (lambda: cs.compressibility(X).measurements_for(5), "below 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_long_signal_is_binned_and_gives_what_sorting_would():
    x = cs.priors.GeneralizedPareto(0.8, 1).sample(400_000)
    analysis, top = cs.compressibility(x), np.sort(np.abs(x))[::-1][:40_000]
    slope, _ = np.polyfit(np.log(np.arange(1, 40_001)), np.log(top), 1)
    assert analysis.decay.p == pytest.approx(-1 / slope, rel=0.01)
    assert analysis.prior.q == pytest.approx(0.8, rel=0.03)
    assert analysis.nonzeros == x.size
    assert cs.compressibility(np.tile([0.0, 0, 0, 1, 3], 200_000)).nonzeros == 400_000


def test_rounding_errors_of_single_precision_count_as_zeros():
    terms = np.zeros(256)
    terms[[3, 40]] = 5, -2
    x = (cs.operators.DCT(256).H @ terms).astype(np.float32)
    assert cs.compressibility(x, basis="dct").nonzeros == 2
