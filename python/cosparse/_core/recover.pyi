from typing import Any

from .._arrays import Array
from .._recovery import Problem, Reports
from ..priors import MultivariateLomax, Prior
from .learn import Model
from .noise import Noise
from .operators import Native

def recover(
    problem: Problem,
    basis: Native | None,
    distribution: Prior | None,
    lomax: MultivariateLomax | None,
    model: Model | None,
    noise: Noise | None,
    settings: tuple[float | None, bool, int | None],
) -> Reports: ...
def regress(
    problem: Problem,
) -> tuple[dict[str, Any], Array, tuple[int, Array, float]]: ...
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
