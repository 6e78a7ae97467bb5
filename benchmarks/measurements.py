"""The figures of docs/compressibility.md: forecasts against real recoveries, and families found."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

import cosparse as cs
from cosparse import priors

TRIALS = 50


def signals(data):
    """Yield a name, a signal, the relative error to ask for, and any basis."""
    rng = np.random.default_rng(0)
    yield "generalized Pareto, q = 0.4", priors.GeneralizedPareto(0.4).sample(256), 1e-3
    yield "Student's t, q = 1", priors.StudentT(1).sample(256), 0.3
    yield "Laplace", priors.GeneralizedGaussian(1).sample(128), 0.5
    yield "40 non-zeros", rng.normal(size=512) * (np.arange(512) < 40), 0
    phases = np.exp(2j * np.pi * rng.uniform(size=200))
    yield "complex, q = 0.7", priors.GeneralizedPareto(0.7).sample(200) * phases, 0.03
    if data:
        from PIL import Image

        heart = np.load(data / "real" / "ecg_1024.npy").astype(float)
        yield "electrocardiogram, db4", heart, 0.3, "db4"
        photograph = np.asarray(Image.open(min((data / "berkeley").iterdir())).convert("L"), float)
        crop = photograph[100:116, 100:116]
        yield "16×16 of a photograph, db2", crop, 0.1, "db2"


def errors(decoder, x, m, trials):
    rng, found = np.random.default_rng(1), []
    for _ in range(trials):
        a = rng.normal(size=(m, x.size * x.itemsize // 8)).view(x.dtype)
        found.append(np.linalg.norm(decoder(a, a @ x).x - x) / np.linalg.norm(x))
    return np.array(found)


def rule_of_thumb(analysis, error):
    """The least M at which eq. 6, with the terms that M resolves, predicts this error."""
    decay, n = analysis.decay, analysis.size
    if decay.p < 2:
        for m in range(1, n):
            if decay.best_term_error(priors.resolvable_terms(m, n)) <= error:
                return m
    return None


def print_families_found(n):
    """Analyse 25 draws of each family."""
    families = [cls for cls in priors.Prior.__subclasses__() if cls is not priors.ScaleMixture]
    right = []
    for truth in (cls(0.7) for cls in families):
        for seed in range(25):
            found = cs.compressibility(truth.sample(n, seed=seed))
            holds = truth.decay(n).p == truth.q
            right.append([found.prior.family == truth.family, found.p_holds == holds])
    family, holds = np.mean(right, axis=0)
    print(f"N = {n}: the family is right in {family:.1%} of draws, and p_holds in {holds:.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of real data")
    print("| signal | N | asked | M | forecast | measured | reached | recover | paper's M |")
    for name, x, target, *named in signals(parser.parse_args().data):
        basis = cs.operators.Wavelet(x.shape, *named) if named else None
        analysis = cs.compressibility(x, basis=basis)
        m = analysis.measurements_for(target)
        found = errors(cs.basis_pursuit, (x if basis is None else basis @ x).ravel(), m, TRIALS)
        cells = [
            f"{name} | {x.size} | {target:g} | {m}",
            f"{analysis.error_for(m):.3g} | {np.median(found):.3g}",
            f"{np.sum(found <= max(target, 1e-6))} of {TRIALS}",
            f"{np.median(errors(partial(cs.recover, basis=basis), x.ravel(), m, 9)):.2g}",
            f"{rule_of_thumb(analysis, target * np.linalg.norm(x)) or 'none'}",
        ]
        print("|", " | ".join(cells), "|", flush=True)
    print_families_found(1000)
    print_families_found(20_000)


if __name__ == "__main__":
    main()
