"""Estimators that follow scikit-learn's conventions."""

try:
    from sklearn.utils.validation import validate_data as _  # noqa: F401
except ImportError as error:
    raise ImportError(
        "cosparse.sklearn needs scikit-learn 1.6 or later: pip install 'cosparse[sklearn]'"
    ) from error

from ._compressible import CompressibleClassifier, CompressibleRegressor
from ._lasso import ElasticNet, Lasso, MultiTaskLasso
from ._lasso_cv import LassoCV
from ._learners import AnalysisOperatorLearning, DictionaryLearning

__all__ = [
    "AnalysisOperatorLearning",
    "CompressibleClassifier",
    "CompressibleRegressor",
    "DictionaryLearning",
    "ElasticNet",
    "Lasso",
    "LassoCV",
    "MultiTaskLasso",
]
