"""Random decoding problems, most of them awkward. A seed fixes everything about one."""

from dataclasses import dataclass, field

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
from numpy.linalg import norm

import cosparse as cs
from cosparse import operators

DTYPES = [np.float32, np.float64, np.complex64, np.complex128]
L1 = ["basis_pursuit", "bpdn", "lasso", "lasso_constrained", "lasso_path"]
ANALYSIS = ["analysis_lasso", "analysis_pursuit"]
NONCONVEX = ["omp", "reweighted", "lomax_map", "recover"]
DECODERS = 2 * L1[:-1] + L1[-1:] + 2 * ANALYSIS + NONCONVEX
FORMS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "sparse": scipy.sparse.csr_array,
    "matrix-free": lambda A: operators.Identity(len(A)) @ operators.Dense(A),
    "scipy": scipy.sparse.linalg.aslinearoperator,
}


def pick(rng, choices):
    choices = list(choices)
    return choices[rng.integers(len(choices))]


def gaussian(rng, shape, dtype=np.float64):
    values = rng.normal(size=shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.normal(size=shape)
    return values.astype(dtype)


def conditioned(G, decades):
    """The matrix with G's singular vectors, and a condition number of ``10**decades``."""
    U, s, Vh = np.linalg.svd(G, full_matrices=False)
    return U * np.logspace(0, -decades, len(s)) @ Vh


def blur(m, n):
    return np.exp(-((np.linspace(0, n - 1, m)[:, None] - np.arange(n)) ** 2) / 8)


MATRICES = {
    "gaussian": lambda rng, G: G,
    "signs": lambda rng, G: np.sign(G.real),
    "binary": lambda rng, G: 1.0 * (G.real > 0.3),
    "few entries": lambda rng, G: G * (rng.random(G.shape) < 0.15),
    "duplicate columns": lambda rng, G: G[:, rng.integers(G.shape[1], size=G.shape[1])],
    "zero columns": lambda rng, G: G * (rng.random(G.shape[1]) < 0.7),
    "dependent rows": lambda rng, G: G[rng.integers(len(G), size=len(G))],
    "correlated": lambda rng, G: np.cumsum(G, axis=1),
    "uneven columns": lambda rng, G: G * 10 ** rng.uniform(-3, 3, G.shape[1]),
    "uneven rows": lambda rng, G: G * 10 ** rng.uniform(-2, 2, (len(G), 1)),
    "blur": lambda rng, G: blur(*G.shape),
    **{f"condition 1e{d}": lambda rng, G, d=d: conditioned(G, d) for d in (3, 6, 9, 12)},
}


def half(rng, shape):
    keep = rng.random(shape) < 0.5
    keep.flat[rng.integers(keep.size)] = True
    return keep


OPERATORS = {
    "identity": lambda rng, shape: operators.Identity(shape),
    "mask": lambda rng, shape: operators.Mask(half(rng, shape)),
    "cosines": lambda rng, shape: operators.Mask(half(rng, shape)) @ operators.DCT(shape),
    "fourier": lambda rng, shape: operators.Fourier(half(rng, shape)),
    "convolution": lambda rng, shape: operators.Convolution(
        shape, pick(rng, [np.ones, rng.random])((3,) * len(shape)), pick(rng, ["reflect", "wrap"])
    ),
}
OMEGAS = {
    "gradient": lambda rng, shape: operators.Gradient(shape),
    "haar": lambda rng, shape: operators.Wavelet(shape, "haar"),
    "stack": lambda rng, shape: operators.Stack(
        [operators.Gradient(shape), 0.3 * operators.DCT(shape)]
    ),
}
SIGNALS = {
    "sparse": lambda rng, n: rng.normal(size=n) * (rng.random(n) < 0.2),
    "ties": lambda rng, n: rng.integers(-2, 3, n) * (rng.random(n) < 0.4),
    "heavy tails": lambda rng, n: rng.pareto(0.6, n) * rng.choice([-1, 1], n),
    "steps": lambda rng, n: np.cumsum(rng.normal(size=n) * (rng.random(n) < 0.2)),
    "offset": lambda rng, n: 300 + np.cumsum(rng.normal(size=n) * (rng.random(n) < 0.2)),
}
WEIGHTS = {
    "some zero": lambda rng, n: rng.random(n) * (rng.random(n) > 0.15),
    "uneven": lambda rng, n: 10 ** rng.uniform(-2, 2, n),
}


@dataclass
class Problem:
    """A call, and the same problem as plain arrays."""

    decoder: str
    A: np.ndarray
    given: object
    """``A`` as the decoder gets it."""
    is_stored: bool
    traits: list
    y: np.ndarray = None
    planted: np.ndarray = None
    omega: np.ndarray = None
    groups: np.ndarray = None
    """In each row, the outputs of ``omega`` whose length is one term of the penalty."""
    weights: np.ndarray = None
    options: dict = field(default_factory=dict)

    def solve(self):
        return getattr(cs, self.decoder)(self.given, self.y, **self.options)

    def __str__(self):
        flags = [name for name in ("nonnegative", "isotropic", "x0", "tol") if name in self.options]
        size = "×".join(map(str, self.A.shape))
        return ", ".join([self.decoder, size, self.y.dtype.name, *self.traits, *flags])


def draw(seed, decoders, largest=60):
    """A problem for one of these decoders, with at most about ``largest`` unknowns."""
    rng = np.random.default_rng(seed)
    decoder, dtype = pick(rng, decoders), np.dtype(pick(rng, [*DTYPES, np.float64]))
    problem, shape, dtype = _measurements(rng, decoder, dtype, largest)
    signal = pick(rng, SIGNALS)
    x = SIGNALS[signal](rng, problem.A.shape[1]) * pick(rng, [1, 1, 1e-9, 1e9])
    if decoder not in NONCONVEX and rng.random() < 0.2:
        problem.options["nonnegative"], x = True, abs(x)
    elif dtype.kind == "c":
        x = x * np.exp(7j * rng.random(pick(rng, [1, len(x)])))
    exact, noise = problem.A @ x, gaussian(rng, len(problem.A), np.result_type(dtype, float))
    noise *= norm(exact) / norm(noise) * 10 ** rng.uniform(-4, -0.5)
    is_noisy = rng.random() < (0.15 if decoder == "basis_pursuit" else 0.7)
    problem.y, problem.planted = (exact + is_noisy * noise).astype(dtype), x
    problem.traits += [signal, "noisy" if is_noisy else "exact"]
    if decoder in NONCONVEX:
        problem.options = _nonconvex_options(rng, problem, is_noisy * norm(noise))
    else:
        _add_penalty(rng, problem, shape)
        _add_parameter(rng, problem, is_noisy * norm(noise))
        if rng.random() < 0.1:
            problem.options["tol"] = pick(rng, [1e-2, float(np.finfo(dtype).eps) ** 0.6])
    return problem


def problem_for(seed):
    """The campaign's problem. Most are small, so that there can be many."""
    return draw(seed, DECODERS, largest=150 if seed % 50 == 0 else 40)


def _measurements(rng, decoder, dtype, largest):
    n = int(np.ceil(largest * rng.random() ** 1.5))
    if rng.random() < (0.5 if decoder in ANALYSIS else 0.15):
        name, side = pick(rng, OPERATORS), int(np.sqrt(n))
        shape = pick(rng, [(n,), (side, side + 1)])
        given = OPERATORS[name](rng, shape)
        dtype = np.result_type(dtype, np.complex64) if name == "fourier" else dtype
        return Problem(decoder, given.toarray(), given, False, [name]), shape, dtype
    m = int(np.ceil(n * pick(rng, [0.2, 0.4, 0.6, 1, 1.5])))
    # An analysis solve may take 200,000 steps, which is minutes of calls into Python.
    name, form = pick(rng, MATRICES), pick(rng, list(FORMS)[: 4 if decoder in ANALYSIS else 5])
    A = MATRICES[name](rng, gaussian(rng, (m, n), dtype)) * pick(rng, [1, 1, 1e-9, 1e9])
    A, is_stored = A.astype(dtype), form in ("rows", "columns", "sparse")
    wide = A.astype(np.result_type(dtype, float))
    return Problem(decoder, wide, FORMS[form](A), is_stored, [name, form]), (n,), dtype


def _add_penalty(rng, problem, shape):
    n, dtype, options, name = problem.A.shape[1], problem.y.dtype, problem.options, None
    problem.omega = np.eye(n)
    if problem.decoder in ANALYSIS:
        name = pick(rng, [*OMEGAS, "gradient", "gradient", "matrix", "matrix"])
        if name == "matrix":
            name = pick(rng, list(MATRICES)[:-2])
            rows = pick(rng, [n // 2 + 1, n, 2 * n])
            options["omega"] = MATRICES[name](rng, gaussian(rng, (rows, n), dtype)).astype(dtype)
            problem.omega = options["omega"].astype(np.result_type(dtype, float))
        else:
            options["omega"] = OMEGAS[name](rng, shape)
            problem.omega = options["omega"].toarray()
        problem.traits.append(f"omega {name}")
    problem.groups = np.arange(len(problem.omega))[:, None]
    if name == "gradient" and rng.random() < 0.5:
        options["isotropic"], problem.groups = True, problem.groups.reshape(len(shape), n).T
    problem.weights = np.ones(len(problem.groups))
    if rng.random() < 0.35:
        kind = pick(rng, WEIGHTS)
        problem.weights = WEIGHTS[kind](rng, len(problem.groups))
        options["weights"] = np.tile(problem.weights, problem.groups.shape[1])
        problem.traits.append(f"weights {kind}")
    if rng.random() < 0.15:
        guess = problem.planted * (rng.random(n) < 0.8) * pick(rng, [1, 1, -30])
        options["x0"] = guess.astype(dtype)


def _add_parameter(rng, problem, noise):
    options, y = problem.options, problem.y.astype(complex)
    if problem.decoder in ("lasso", "analysis_lasso"):
        useful = abs(problem.A.conj().T @ y).max() / (abs(problem.omega).max() or 1)
        options["lam"] = float(useful * 10 ** rng.uniform(-6 if rng.random() < 0.3 else -3, 0.1))
    elif problem.decoder == "lasso_path":
        options["count"] = 4
    elif problem.decoder == "lasso_constrained":
        share = pick(rng, [1, rng.uniform(0, 1), rng.uniform(0, 2)])
        options["radius"] = float(problem.weights @ abs(problem.planted) * share)
    elif problem.decoder != "basis_pursuit":
        options["epsilon"] = float(noise * pick(rng, [1.02, 1.02, 3, 0.3]))


def _nonconvex_options(rng, problem, noise):
    m, n = problem.A.shape
    level = float(noise / np.sqrt(m))
    if problem.decoder == "omp":
        return pick(rng, [{}, {"sparsity": int(rng.integers(n + 2))}, {"epsilon": 1.02 * noise}])
    if problem.decoder == "reweighted":
        return {"s": pick(rng, [0.5, 1, 1, 1.5, 2]), "epsilon": 1.02 * noise}
    if problem.decoder == "lomax_map":
        scale = float(abs(problem.planted).mean()) or 1.0
        level = level or 1e-3 * float(abs(problem.y).max()) or 1.0
        return {"prior": cs.priors.MultivariateLomax(1, scale), "noise_std": level}
    return pick(rng, [{}, {}, {"noise_std": level}, {"basis": "dct"}])
