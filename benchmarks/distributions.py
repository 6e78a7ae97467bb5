"""The scalar priors' functions, sampling and fitting, from ten values to ten million."""

import math
import time

import numpy as np
from scipy import stats

import harness
from cosparse import priors
from survey import Case, duel, summary

# Each family, SciPy's distribution of it (of its magnitude, for the Pareto), and the maps from
# our (q, scale) to SciPy's (shape, scale) and back.
SAME = (lambda q, scale: (q, scale),) * 2
FAMILIES = [
    (priors.GeneralizedPareto, stats.lomax, *SAME),
    (
        priors.StudentT,
        stats.t,
        lambda q, scale: (q, scale / math.sqrt(q)),
        lambda q, scale: (q, scale * math.sqrt(q)),
    ),
    (priors.Frechet, stats.invweibull, *SAME),
    (priors.LogLogistic, stats.fisk, *SAME),
    (priors.GeneralizedGaussian, stats.gennorm, *SAME),
    (priors.Weibull, stats.weibull_min, *SAME),
    (priors.Gamma, stats.gamma, *SAME),
    (priors.LogNormal, stats.lognorm, *(lambda q, scale: (1 / q, scale),) * 2),
]
SHAPES, SCALE = (0.7, 3), 2.0
SIZES, LARGEST = (10, 1000, 30_000), 10_000_000
# At the largest size only SciPy's quickest families are raced: the others would take minutes.
QUICKEST = {
    "pdf": ["GeneralizedPareto"],
    "cdf": ["LogLogistic"],
    "quantile": ["GeneralizedPareto"],
    "sampling": ["GeneralizedPareto", "LogLogistic", "LogNormal"],
    "fitting": ["Gamma", "LogNormal"],
}


def runs(job, n, q, cls, peer, to_peer, from_peer):
    """Return our run and SciPy's, which are checked to agree where that is cheap."""
    prior, (shape, scale), rng = cls(q, SCALE), to_peer(q, SCALE), np.random.default_rng(0)
    if job == "sampling":
        return lambda: prior.sample(n), lambda: peer.rvs(shape, 0, scale, n, random_state=rng)
    if job == "quantile":
        u = rng.random(n)
        signed = (1 + u) / 2 if peer in (stats.t, stats.gennorm) else u
        pair = lambda: prior.magnitude_quantile(u), lambda: peer.ppf(signed, shape, scale=scale)
        if n <= 1000:
            np.testing.assert_allclose(pair[0](), pair[1](), rtol=1e-6)
        return pair
    x = np.abs(prior.sample(n))
    if job != "fitting":
        return lambda: getattr(prior, job)(x), lambda: getattr(peer, job)(x, shape, scale=scale)
    if n == 1000:
        shape, _, scale = peer.fit(x, floc=0)
        if cls.fit(x).logpdf(x).mean() < cls(*from_peer(shape, scale)).logpdf(x).mean() - 1e-10:
            raise AssertionError(f"SciPy found a likelier {cls.__name__}")
    return lambda: cls.fit(x), lambda: peer.fit(x, floc=0)


def once(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def cases(job):
    for family in FAMILIES:
        name = family[0].__name__
        for n, q in ((n, q) for n in SIZES for q in SHAPES):
            yield duel(f"{name}, q = {q}, {n:,} values", *runs(job, n, q, *family), 0.003)
        if name in QUICKEST[job]:
            times = map(once, runs(job, LARGEST, SHAPES[0], *family))
            yield Case(f"{name}, {LARGEST:,} values", *times)


def rows(data):
    for job in QUICKEST:
        yield summary(job, "SciPy", 1, cases(job))


if __name__ == "__main__":
    harness.main(rows)
