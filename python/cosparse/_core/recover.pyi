from typing import Any, TypeAlias

from .._arrays import Array
from .._recovery import Effects, Problem, Reports
from ..priors import MultivariateLomax, Prior
from .learn import Model
from .noise import Noise
from .operators import Native

Fitted: TypeAlias = tuple[dict[str, Any], Array, tuple[int, Array, float]]

def recover(
    problem: Problem,
    basis: Native | None,
    distribution: Prior | None,
    lomax: MultivariateLomax | None,
    model: Model | None,
    noise: Noise | None,
    settings: tuple[float | None, bool, int | None, list[int] | None, bool],
) -> Reports: ...
def regress(problem: Problem, weights: list[float] | None) -> Fitted: ...
def regress_counts(problem: Problem, weights: list[float] | None) -> Fitted: ...
def classify(problem: Problem, weights: list[float] | None) -> list[Fitted]: ...
def select(inclusion: Array, fdr: float) -> list[int]: ...
def credible_sets(inclusion: Array, effects: Effects, coverage: float) -> list[list[int]]: ...
def predictive_std(samples: Native, features: int, errors: Array, noise: float) -> Array: ...
def reweighted(
    problem: Problem,
    s: float,
    prior: Prior | None,
    epsilon: float,
    smoothing: float | None,
    threshold: float | None,
    tail_probability: float | None,
) -> Reports: ...
def lomax_map(problem: Problem, prior: MultivariateLomax, noise_std: float) -> Reports: ...
