"""Sampling and fitting the scalar priors, against SciPy."""

import math

import numpy as np
from scipy import stats

import harness
from cosparse import priors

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
Q, SCALE = 0.7, 2.0


def sampling(n, cls, peer, to_peer, _):
    prior, (shape, scale), rng = cls(Q, SCALE), to_peer(Q, SCALE), np.random.default_rng(0)
    return (
        harness.best_time(lambda: prior.sample(n), 0.02),
        harness.best_time(lambda: peer.rvs(shape, scale=scale, size=n, random_state=rng), 0.02),
    )


def fitting(n, cls, peer, _, from_peer):
    x = cls(Q, SCALE).sample(n)
    magnitudes = np.abs(x)
    shape, _, scale = peer.fit(magnitudes, floc=0)
    if cls.fit(x).logpdf(x).mean() < cls(*from_peer(shape, scale)).logpdf(x).mean() - 1e-10:
        raise AssertionError(f"SciPy found a likelier {cls.__name__}")
    return (
        harness.best_time(lambda: cls.fit(x), 0.02),
        harness.best_time(lambda: peer.fit(magnitudes, floc=0), 0.02),
    )


def rows(data):
    """Report the family on which we do worst."""
    jobs = [("sampling", sampling, 1000), ("sampling", sampling, 1_000_000)]
    jobs += [("fitting", fitting, n) for n in (1000, 10_000, 100_000)]
    for name, job, n in jobs:
        times = {family[0].__name__: job(n, *family) for family in FAMILIES}
        ratios = {family: theirs / ours for family, (ours, theirs) in times.items()}
        worst = min(ratios, key=ratios.get)
        ours, theirs = map(harness.duration, times[worst])
        yield harness.Row(
            f"{name} {n:,} values, the worst of eight families ({worst})",
            ours,
            f"SciPy, {theirs}",
            f"{ratios[worst]:.1f}× (median {np.median(list(ratios.values())):.1f}×)",
            "1×",
            ratios[worst] >= 1,
        )


if __name__ == "__main__":
    harness.main(rows)
