"""``recover`` under noise that is not white."""

import numpy as np
import pytest
from scipy import signal

import cosparse as cs
from cosparse import noise as models
from scenes import noisy, rms, scattered, scene


def problem(rows=240, columns=120, seed=0):
    rng, x = np.random.default_rng(seed), np.zeros(columns)
    x[rng.choice(columns, 8, replace=False)] = rng.uniform(1, 3, 8)
    return rng, rng.normal(size=(rows, columns)), x


def errors(A, y, x, model):
    """With the model given, with it learned, and with white noise."""
    return [rms(cs.recover(A, y, noise=each).x - x) for each in (model, None, "white")]


@pytest.mark.parametrize("shape", [(240, 120), (90, 200)])
@pytest.mark.parametrize("unit", [1, 1j])
def test_a_few_gross_errors_do_no_harm(shape, unit):
    _, A, x = problem(*shape)
    y, hit = noisy(A @ x, 0.05), np.arange(len(A)) % 30 == 7
    harmless = rms(cs.recover(A, unit * y).x - unit * x)
    told, learned, white = errors(A, unit * (y + 80 * hit), unit * x, models.Outliers())
    assert max(told, learned) < 1.5 * harmless < 0.1 * white
    found = cs.recover(A, unit * (y + 80 * hit))
    assert found.noise.parameters["share"] == pytest.approx(hit.mean(), rel=0.5)
    assert found.residual_norm == pytest.approx(80 * np.sqrt(hit.sum()), rel=0.01)


def test_counts_are_weighed_by_their_variance():
    rng, A, x = problem(600, 40)
    A = abs(A) ** 3 * rng.lognormal(0, 1.5, (600, 1))
    y = rng.poisson(A @ x).astype(float)
    told, learned, white = errors(A, y, x, models.PoissonGaussian(1))
    assert max(told, learned) < 0.7 * white


def test_a_spectrum_is_whitened():
    rng, A, x = problem(400, 100)
    y = A @ x + signal.lfilter([1], [1, -0.9], 0.2 * rng.normal(size=400))
    power = 0.04 / abs(1 - 0.9 * np.exp(1j * np.linspace(0, np.pi, 100))) ** 2
    told, learned, white = errors(A, y, x, models.Correlated(power))
    assert max(told, learned) < 0.7 * white


def test_clipped_measurements_say_only_that_they_were_large():
    _, A, x = problem()
    y = noisy(A @ x, 0.05).clip(-6, 6)
    told, _, white = errors(A, y, x, models.Clipped(-6, 6))
    assert told < 0.05 * white


def test_white_noise_is_taken_for_nothing_else():
    for seed in range(10):
        _, A, x = problem(seed=seed)
        found = cs.recover(A, noisy(A @ x, 0.3, seed))
        assert found.noise == models.White(found.noise_std)


def test_a_model_serves_the_image_prior_too():
    rates, keep = scene() / 10, ~scattered((64, 80), 0.3)
    y = np.random.default_rng(0).poisson(rates[keep])
    found = cs.recover(cs.operators.Mask(keep), y, prior="image", noise=models.PoissonGaussian(1))
    assert rms(found.x - rates) < 0.3 * rms(y - rates[keep])


@pytest.mark.parametrize(("share", "level"), [(1, 30), (0.55, 140)])
def test_strong_noise_in_dense_k_space_is_found(share, level):
    clean = scene()
    keep = np.broadcast_to((np.arange(64) + 3)[:, None] % 64 < share * 64, clean.shape)
    A = cs.operators.Fourier(keep)
    y = A @ clean + noisy(np.zeros((A.shape[0], 2)), level / np.sqrt(2)) @ [1, 1j]
    assert cs.recover(A, y, prior="image").noise_std == pytest.approx(level, rel=0.1)


def test_a_batch_and_the_command_report_their_models(cli):
    _, A, x = problem()
    y = noisy(np.c_[A @ x, A @ x], 0.05)
    y[7, 1] = 500
    for found in cs.recover(A, y), cs.dask.recover(A, y).compute():
        assert [model.kinds for model in found.noise] == [("white",), ("white", "outliers")]
    np.save("A.npy", A), np.save("y.npy", y[:, 1])
    assert "outliers" in cli("recover y.npy --matrix A.npy --noise outliers -o x.npy")["noise"]
    assert rms(np.load("x.npy") - x) < 0.01
