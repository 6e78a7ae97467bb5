"""The package's public names."""

from . import ct, mri, noise, operators, priors
from ._analysis import analysis_lasso, analysis_pursuit
from ._compressibility import Compressibility, compressibility
from ._decoders import LassoPath, basis_pursuit, bpdn, lasso, lasso_constrained, lasso_path, omp
from ._learn import learn_analysis_operator, learn_dictionary, random_frame
from ._models import AnalysisOperator, Dictionary, Model, load
from ._progress import Progress
from ._recover import lomax_map, recover, reweighted
from ._recovery import ConvergenceWarning, Recovery
from ._restore import (
    Cascade,
    deblur,
    declip,
    denoise,
    despike,
    estimate_noise,
    inpaint,
    learn_denoiser,
)
from ._threads import get_num_threads, set_num_threads

__all__ = [
    "AnalysisOperator",
    "Cascade",
    "Compressibility",
    "ConvergenceWarning",
    "Dictionary",
    "LassoPath",
    "Model",
    "Progress",
    "Recovery",
    "analysis_lasso",
    "analysis_pursuit",
    "basis_pursuit",
    "bpdn",
    "compressibility",
    "ct",
    "deblur",
    "declip",
    "denoise",
    "despike",
    "estimate_noise",
    "get_num_threads",
    "inpaint",
    "lasso",
    "lasso_constrained",
    "lasso_path",
    "learn_analysis_operator",
    "learn_denoiser",
    "learn_dictionary",
    "load",
    "lomax_map",
    "mri",
    "noise",
    "omp",
    "operators",
    "priors",
    "random_frame",
    "recover",
    "reweighted",
    "set_num_threads",
]
