"""Redraw Figures 1 to 3 of Cevher, *Learning with Compressible Priors* (NIPS 2009).

    python examples/compressible_priors.py OUTPUT_FOLDER [--photographs FOLDER]

It needs matplotlib. Figure 2 is drawn only if there are photographs. The
numbers that docs/papers.md quotes are printed.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from scipy import optimize

import cosparse as cs
from cosparse.priors import GeneralizedGaussian, GeneralizedPareto, MultivariateLomax

SIDES = (8, 16, 32, 64, 128, 256)


def descending(x):
    return np.sort(np.abs(x), axis=None)[::-1]


def panels(titles, xlabel, ylabel, **shared):
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    axes = figure.subplots(1, 3, **shared)
    for ax, title in zip(axes, titles, strict=True):
        ax.set(title=title, xlabel=xlabel)
    axes[0].set_ylabel(ylabel)
    return figure, axes


def draw_sorted(ax, magnitudes, *style, **options):
    ax.loglog(np.arange(1, len(magnitudes) + 1), magnitudes, *style, **options)


def figure_1():
    """Sorted magnitudes of draws, each divided by its largest, averaged over 100 draws."""
    priors = {
        "(a) Laplace": GeneralizedGaussian(1),
        "(b) generalized Pareto, q = 1": GeneralizedPareto(1),
        "(c) multivariate Lomax, q = 1": MultivariateLomax(1),
    }
    figure, axes = panels(priors, "rank", "magnitude ÷ largest", sharey=True)
    for ax, (name, prior) in zip(axes, priors.items(), strict=True):
        slopes = []
        for n in (100, 1000, 10_000, 100_000):
            draws = (descending(prior.sample(n, seed=seed)) for seed in range(100))
            mean = sum(x / x[0] for x in draws) / 100
            draw_sorted(ax, mean, label=f"N = {n:,}")
            ranks = np.unique(np.geomspace(1, n // 10, 64).round().astype(int))
            slopes.append(np.polyfit(np.log(ranks), np.log(mean[ranks - 1]), 1)[0])
        ax.loglog([1, 1e5], [1, 1e-5], "k--", linewidth=1, label="slope −1")
        ax.set_ylim(1e-6, 2)
        print(f"Figure 1{name}: slopes", ", ".join(f"{slope:.2f}" for slope in slopes))
    axes[0].legend(loc="lower left")
    return figure


def read_photographs(folder):
    """Return the folder's images in grey levels from 0 to 255."""
    images = []
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm"):
            with Image.open(path) as image:
                deep = image.mode.startswith("I;16")
                images.append(np.asarray(image) / 257 if deep else np.asarray(image.convert("L")))
    if not any(min(image.shape) >= SIDES[0] for image in images):
        raise SystemExit(f"{folder} holds no photographs")
    return images


def random_patches(images, side, rng):
    large = [image for image in images if min(image.shape) >= side]
    for _ in range(100 if large else 0):
        image = large[rng.integers(len(large))]
        top, left = rng.integers(np.array(image.shape) - side + 1)
        yield image[top : top + side, left : left + side].astype(float)


def fit_histogram(coefficients):
    """Return the generalized Gaussian nearest, in least squares, to a histogram of unit bins."""
    edges = np.arange(-255.5, 256)
    shares = np.histogram(coefficients, edges)[0] / np.size(coefficients)

    def misses(logs):
        return np.diff(GeneralizedGaussian(*np.exp(logs)).cdf(edges)) - shares

    best = optimize.least_squares(misses, [0, 1], bounds=([-3, -20], [3, 20]))
    return GeneralizedGaussian(*np.exp(best.x))


def figure_2(images):
    """Average sorted wavelet coefficients and gradients of patches, and three fits to them."""
    titles = ["(a) wavelets, generalized Pareto", "(b) wavelets, histogram fit", "(c) gradients"]
    figure, axes = panels(titles, "rank", "magnitude", sharey=True)
    rng = np.random.default_rng(0)
    for side in SIDES:
        if not (patches := list(random_patches(images, side, rng))):
            break
        wavelet = cs.operators.Wavelet((side, side), "db2", levels=side.bit_length() - 1)
        gradient = cs.operators.Gradient((side, side))
        coefficients = [wavelet @ patch for patch in patches]
        wavelets = np.mean([descending(c) for c in coefficients], axis=0)
        gradients = np.mean([descending(np.hypot(*(gradient @ p))) for p in patches], axis=0)
        fits = [
            GeneralizedPareto.fit(wavelets, method="order_statistics"),
            fit_histogram(coefficients),
            GeneralizedGaussian.fit(gradients, method="order_statistics"),
        ]
        for ax, data, fit in zip(axes, [wavelets, wavelets, gradients], fits, strict=True):
            draw_sorted(ax, data, label=f"{side}×{side}: q = {fit.q:.2f}")
            draw_sorted(ax, fit.order_statistics(side * side), "k--", linewidth=0.8)
        shown = "; ".join(f"q = {fit.q:.2f}, scale = {fit.scale:.1f}" for fit in fits)
        print(f"Figure 2, side {side}: {shown}")
    for ax in axes:
        ax.set_ylim(1e-1, 1e6)
        ax.legend(loc="upper right", fontsize="x-small", ncols=2, title="dashed: the fits")
    return figure


def figure_3(trials=100, n=256, m=128, q=0.4):
    """The error of reweighted l1 over basis pursuit's, and the exponent that it learns."""
    prior, rng = GeneralizedPareto(q, (n + 1) ** (-1 / q)), np.random.default_rng(0)
    known, learned, printed, exponents = np.empty((4, trials))
    for trial in range(trials):
        x, a = prior.sample(n, seed=trial), rng.normal(size=(m, n))
        y = a @ x
        learning = cs.reweighted(a, y)
        results = [
            cs.basis_pursuit(a, y),
            cs.reweighted(a, y, prior=prior),
            learning,
            cs.reweighted(a, y, prior=prior, smoothing=prior.scale),
        ]
        baseline, *errors = (np.linalg.norm(result.x - x) for result in results)
        known[trial], learned[trial], printed[trial] = np.array(errors) / baseline
        exponents[trial] = learning.prior.q

    titles = ["(a) known prior", "(b) learned prior", "(c) learned exponent"]
    figure, axes = panels(titles, "error ÷ basis pursuit's", "trials")
    paper = [(0.706, 0.138), (0.710, 0.136), (0.376, 0.054)]
    for ax, values, (mean, sd) in zip(axes, [known, learned, exponents], paper, strict=True):
        ours = f"{values.mean():.3f} ± {values.std():.3f}"
        ax.hist(values, bins=15, label=f"ours: {ours}")
        ax.axvline(mean, color="k", linestyle="--", label=f"paper: {mean:.3f} ± {sd:.3f}")
        ax.margins(y=0.3)
        ax.legend(loc="upper right", framealpha=1)
        print(f"Figure 3{ax.get_title()}: {ours}")
    axes[2].set_xlabel("p")
    print(f"Figure 3, the rule as printed: {printed.mean():.3f} ± {printed.std():.3f}")
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output", type=Path, help="the folder to draw in")
    parser.add_argument("--photographs", type=Path, help="a folder of photographs, for Figure 2")
    arguments = parser.parse_args()
    images = arguments.photographs and read_photographs(arguments.photographs)
    arguments.output.mkdir(parents=True, exist_ok=True)
    figures = {1: figure_1(), 2: images and figure_2(images), 3: figure_3()}
    for number, figure in figures.items():
        if figure:
            figure.savefig(arguments.output / f"compressible-priors-{number}.png", dpi=80)


if __name__ == "__main__":
    main()
