"""Matrices, signals and regressions on which to judge ``recover``."""

import zlib

import numpy as np


def pareto(rng, n, q):
    """Return generalized Pareto draws whose largest is typically one."""
    return (rng.random(n) ** (-1 / q) - 1) * rng.choice([-1, 1], n) * (n + 1) ** (-1 / q)


def sparse(rng, n, count, draw=None):
    """Return a vector with ``count`` non-zeros, Gaussian unless ``draw`` says otherwise."""
    x = np.zeros(n)
    x[rng.choice(n, count, replace=False)] = (draw or rng.standard_normal)(count)
    return x


def gaussian(rng, m, n):
    """Return a Gaussian matrix with unit columns."""
    matrix = rng.standard_normal((m, n))
    return matrix / np.linalg.norm(matrix, axis=0)


def add_noise(rng, y, decibels):
    """Return ``y`` at this signal-to-noise ratio; ``None`` means no noise."""
    if decibels is None:
        return y
    return y + rng.standard_normal(len(y)) * np.sqrt(np.mean(y**2)) * 10 ** (-decibels / 20)


def _correlated(rng, m, n, correlation):
    index = np.arange(n)
    root = np.linalg.cholesky(correlation ** abs(index[:, None] - index))
    return rng.standard_normal((m, n)) @ root.T


def _blur(m, n, width):
    centres = np.arange(m) * n / m + 0.3
    return np.exp(-0.5 * ((centres[:, None] - np.arange(n)) / width) ** 2)


def _ill_conditioned(rng, m, n):
    left, _, right = np.linalg.svd(rng.standard_normal((m, n)), full_matrices=False)
    return left * np.logspace(0, -6, m) @ right


MATRICES = {
    "Gaussian": gaussian,
    "correlated 0.9": lambda rng, m, n: _correlated(rng, m, n, 0.9),
    "correlated 0.99": lambda rng, m, n: _correlated(rng, m, n, 0.99),
    "blur 2": lambda rng, m, n: _blur(m, n, 2),
    "blur 4": lambda rng, m, n: _blur(m, n, 4),
    "square blur": lambda rng, m, n: _blur(n, n, 2),
    "zeros and ones": lambda rng, m, n: rng.integers(0, 2, (m, n)) * 1.0,
    "sparse": lambda rng, m, n: gaussian(rng, m, n) * (rng.random((m, n)) < 4 / m),
    "uneven columns": lambda rng, m, n: gaussian(rng, m, n) * 10 ** rng.uniform(-1.5, 1.5, n),
    "tall": lambda rng, m, n: gaussian(rng, 2 * n, n),
    "nearly rank 5": lambda rng, m, n: (
        rng.standard_normal((m, 5)) @ rng.standard_normal((5, n))
        + 0.1 * rng.standard_normal((m, n))
    ),
    "near twins": lambda rng, m, n: (
        np.repeat(gaussian(rng, m, n // 4), 4, axis=1) + 0.05 * gaussian(rng, m, n)
    ),
    "running sums": lambda rng, m, n: np.tri(n)[np.sort(rng.choice(n, m, replace=False))],
    "very wide": lambda rng, m, n: gaussian(rng, m // 2, 3 * n),
    "ill-conditioned": _ill_conditioned,
    "orthonormal rows": lambda rng, m, n: np.linalg.qr(rng.standard_normal((n, m)))[0].T,
    "heavy-tailed": lambda rng, m, n: rng.standard_t(2, (m, n)),
}

SIGNALS = {
    "q = 0.5": lambda rng, n, count: pareto(rng, n, 0.5),
    "q = 1.2": lambda rng, n, count: pareto(rng, n, 1.2),
    "sparse": sparse,
    "ones": lambda rng, n, count: sparse(rng, n, count, np.ones),
    "one block": lambda rng, n, count: np.roll(np.arange(n) < count, rng.integers(n)) * 1.0,
    "dense": lambda rng, n, count: rng.standard_normal(n),
}

NOISE_LEVELS = (None, 40, 15)


def problem(matrix, signal, decibels, trial, m=64, n=128):
    """Return ``(A, x, y)``, with ``|x| = 1``."""
    rng = np.random.default_rng(zlib.crc32(repr((matrix, signal, decibels, trial)).encode()))
    A = MATRICES[matrix](rng, m, n)
    x = SIGNALS[signal](rng, A.shape[1], m // 8)
    x /= np.linalg.norm(x)
    return A, x, add_noise(rng, A @ x, decibels)


def regressions(data):
    """Yield ``(name, X, y)``: scikit-learn's own data, and that in the folder ``data``."""
    from sklearn import datasets, preprocessing

    for name in ("riboflavin", "gasoline") if data else ():
        yield (
            name,
            np.load(data / "real" / f"{name}_X.npy"),
            np.load(data / "real" / f"{name}_y.npy"),
        )
    X, y = datasets.load_diabetes(return_X_y=True)
    yield "diabetes", X, y
    standard = preprocessing.scale(X)
    products = preprocessing.PolynomialFeatures(2, include_bias=False).fit_transform(standard)
    yield "diabetes, with products", products, y
    X = datasets.load_wine().data
    yield "wine's alcohol", preprocessing.scale(X[:, 1:]), X[:, 0]
    X, y = datasets.load_breast_cancer(return_X_y=True)
    yield "breast cancer", preprocessing.scale(X), y * 1.0
    X, y = datasets.load_digits(return_X_y=True)
    yield "digits", X[:150], y[:150] * 1.0
