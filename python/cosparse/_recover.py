"""Recovery with a prior: ``recover``, and the decoders for compressible priors."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array, as_count, as_labels
from ._models import Model
from ._noise import NoiseArgument, as_native_noise
from ._progress import ProgressArgument
from ._recovery import Problem, Recovery
from ._restore import ModelArgument, as_native_model
from .operators import as_basis, as_operator
from .priors import GeneralizedPareto, MultivariateLomax, Prior


def recover(
    A: object,
    y: ArrayLike,
    *,
    basis: object = None,
    prior: Prior | MultivariateLomax | ModelArgument = None,
    noise: NoiseArgument = None,
    noise_std: float | None = None,
    nonnegative: bool = False,
    groups: ArrayLike | None = None,
    joint: bool = False,
    max_iter: int | None = None,
    progress: ProgressArgument = None,
) -> Recovery:
    """Recover ``x`` from ``y = A x + noise``, with nothing to tune.

    The estimate is the posterior mean under a heavy-tailed prior, which is learned from the
    measurements together with the noise.

    Parameters
    ----------
    A
        An array, a sparse matrix or an operator.
    y
        The measurements. One more axis, the last, makes a batch of independent problems.
    basis
        Where the signal is compressible: a name such as ``"db4"`` or ``"dct"``, or an operator
        ``B`` with ``B.H @ B = I``. Each of its bands gets its own prior.
    prior
        The distribution of the coefficients, if it is known; or a learned model of the signal or
        its patches; or ``"image"``, the shipped model of pictures. Models give no error bars.
    noise
        A model from `cosparse.noise`, or its text. By default the noise's kind is learned too.
    noise_std
        In its place, the root mean square of white noise on a measurement.
    nonnegative
        Whether the signal is real and nowhere negative.
    groups
        An integer label for each coefficient. Those with equal labels share a variance, so they are
        large or small together.
    joint
        Whether the problems of a batch share their variances too, as signals with one support do.
        They are then one problem, with one report.
    max_iter
        The most rounds of a fit; by default 300.
    progress
        A function that is told of each step and may return ``False`` to cancel, or ``True``.

    Returns
    -------
    Recovery
        The signal ``x``, its error bars ``std``, ``noise``, ``noise_std``, ``prior``, and the
        ``method`` that the evidence favoured. ``objective`` is the expected squared error, and
        ``inclusion`` the probability that each coefficient, or each group, matters.
    """
    if not (prior is None or isinstance(prior, Prior | MultivariateLomax | Model | str)):
        raise TypeError(f'prior must be a distribution, a learned model or "image", not {prior!r}')
    operator = as_operator(A)
    transforms = [] if basis is None else [as_basis(basis, operator.input_shape)]
    problem = Problem(operator, y, progress, *transforms)
    shape = transforms[0].output_shape if transforms else operator.input_shape
    labels = None if groups is None else as_labels(groups, shape)
    parts = problem.parts
    is_split = parts is not None and (parts.splits(transforms[0]) if transforms else parts.splits_x)
    if is_split and (labels is not None or not isinstance(prior, MultivariateLomax | Model | str)):
        # The two parts of a complex coefficient matter together.
        labels = (np.arange(math.prod(shape)) if labels is None else labels).repeat(2)
    limit = None if max_iter is None else as_count(max_iter, "max_iter")
    reports = _core.recover.recover(
        problem,
        problem.native_of(transforms[0]) if transforms else None,
        prior if isinstance(prior, Prior) else None,
        prior if isinstance(prior, MultivariateLomax) else None,
        as_native_model(prior) if isinstance(prior, Model | str) else None,
        as_native_noise(noise),
        (
            noise_std,
            bool(nonnegative),
            limit,
            None if labels is None else labels.tolist(),
            bool(joint),
        ),
    )
    if reports.get("inclusion") is not None:
        rows = reports["inclusion"].reshape(len(reports["_effects"]), -1).T
        batch = rows.shape[1:] if "statuses" in reports else ()
        reports["inclusion"] = rows.reshape((shape if groups is None else rows.shape[:1]) + batch)
    return problem.finish(reports)


class Uncertainty(NamedTuple):
    """What gives a regression's predictions their error bars."""

    features: int
    errors: Array
    noise: float

    def predict(self, X: object) -> Array:
        """Return the standard deviation of a new target about its prediction, for each real row."""
        return _core.recover.predictive_std(as_operator(X)._native(np.dtype(float)), *self)


def regress(
    X: object,
    y: ArrayLike,
    weights: Array | None = None,
    loss: str = "squared",
    *,
    progress: ProgressArgument = None,
) -> list[tuple[Recovery, Any, Uncertainty]]:
    """Return the coefficients, intercept and uncertainty of each model of ``y`` given ``X``.

    Under the logistic loss ``y`` holds classes from 0, and each of three or more has a model.
    """
    problem = Problem(X, y if loss == "squared" else np.asarray(y, float), progress)
    if problem.is_batch:
        raise ValueError("y must hold one target for each sample")
    core, listed = _core.recover, None if weights is None else weights.tolist()
    if loss == "logistic":
        fits = core.classify(problem, listed)
    else:
        fits = [(core.regress if loss == "squared" else core.regress_counts)(problem, listed)]
    return [(problem.finish(fit), offset[0], Uncertainty(*doubt)) for fit, offset, doubt in fits]


def reweighted(
    A: object,
    y: ArrayLike,
    *,
    s: float = 1,
    prior: Prior | None = None,
    epsilon: float = 0,
    smoothing: float | None = None,
    threshold: float | None = None,
    tail_probability: float | None = None,
    progress: ProgressArgument = None,
) -> Recovery:
    """Lower ``sum(log(1 + (abs(x) / smoothing)**s))`` subject to ``|y - A x| <= epsilon``.

    For ``s <= 1`` this takes five weighted l1 solves, and for ``s > 1`` rounds of weighted least
    squares. ``A``, ``y`` and ``progress`` are as in `recover`.

    Parameters
    ----------
    s
        The exponent, in (0, 2].
    prior
        The distribution of the entries, if it is known. Otherwise their decay is learned, and comes
        back as the result's ``prior``, whose ``q`` is the exponent p.
    epsilon
        The bound on the residual's norm.
    smoothing
        By default, the size of the smallest entry that the measurements can resolve. Cevher's rule
        as printed is ``prior.scale``.
    threshold, tail_probability
        What the RANSAC fit of the decay counts as an inlier: a distance in logarithms (``log(2)``
        by default), or all but this probability of each order statistic. Give at most one.
    """
    if not (prior is None or isinstance(prior, Prior)):
        raise TypeError(f"prior must be None or a scalar prior from cosparse.priors, not {prior!r}")
    if threshold is not None and tail_probability is not None:
        raise ValueError("give threshold or tail_probability, not both")
    problem = Problem(A, y, progress)
    return problem.finish(
        _core.recover.reweighted(problem, s, prior, epsilon, smoothing, threshold, tail_probability)
    )


def lomax_map(
    A: object,
    y: ArrayLike,
    prior: MultivariateLomax | GeneralizedPareto,
    noise_std: float,
    *,
    progress: ProgressArgument = None,
) -> Recovery:
    """Minimise ``|y - A x|^2 + 2 noise_std^2 (q + N) log(1 + sum(abs(x) / scale))``.

    This is the mode of the posterior under a multivariate Lomax ``prior``, which may also be given
    by its generalized Pareto marginal. The problem is not convex: the result is the local minimum
    reached from basis pursuit. ``A``, ``y`` and ``progress`` are as in `recover`.
    """
    if isinstance(prior, GeneralizedPareto):
        prior = MultivariateLomax(prior.q, prior.scale)
    if not isinstance(prior, MultivariateLomax):
        raise TypeError(f"prior must be a MultivariateLomax or a GeneralizedPareto, not {prior!r}")
    problem = Problem(A, y, progress)
    return problem.finish(_core.recover.lomax_map(problem, prior, noise_std))
