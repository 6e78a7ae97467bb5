"""Transformers that learn a dictionary or an analysis operator."""

# mypy: disable-error-code="misc"

import numbers
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from .._arrays import Array
from .._learn import Method, learn_analysis_operator, learn_dictionary
from ._conventions import FLOATS, RandomState, check_choice, validated

_SIGNS: dict[tuple[bool, bool], Any] = {
    (False, False): False,
    (True, False): "atoms",
    (False, True): "codes",
    (True, True): True,
}


class _Learner(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A transformer whose outputs, times ``components_``, give its inputs back."""

    components_: Array
    random_state: RandomState

    def inverse_transform(self, X: Any) -> Array:
        """Return the signals with these coefficients."""
        check_is_fitted(self)
        return np.asarray(check_array(X, accept_sparse=True, dtype=FLOATS) @ self.components_)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _seed(self) -> int:
        """An integer is the seed itself, so that the model equals the plain function's."""
        if isinstance(self.random_state, numbers.Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class DictionaryLearning(_Learner):
    """Sparse codes in a dictionary from :func:`cosparse.learn_dictionary`.

    NaN marks a missing value, in ``fit`` and in ``transform``.

    Args:
        n_components: The number of atoms; by default, of features.
        alpha: The penalty in ``½|X - codes @ components_|² + alpha |codes|₁``. By default it
            follows the data's scale.
        n_iter: The number of mini-batches.
        transform_algorithm: ``"omp"`` for matching pursuit; ``"lasso_lars"`` or ``"lasso_cd"``,
            which are the same here, for the lasso. By default the lasso, unless
            ``transform_n_nonzero_coefs`` is given.
        transform_n_nonzero_coefs: The atoms that matching pursuit picks; by default a tenth of
            the features.
        transform_alpha: The lasso's penalty in ``transform``; by default that of the training.
        dict_init: Atoms to start from.
        positive_code, positive_dict: Whether the codes, or the atoms, must not be negative.
        random_state: Fixes the start and the mini-batches.

    Attributes:
        components_: An atom in each row.
        dictionary_: The same as a :class:`cosparse.Dictionary`, to save or to restore with.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        alpha: float | None = None,
        n_iter: int | None = None,
        transform_algorithm: Literal["omp", "lasso_lars", "lasso_cd"] | None = None,
        transform_n_nonzero_coefs: int | None = None,
        transform_alpha: float | None = None,
        dict_init: ArrayLike | None = None,
        positive_code: bool = False,
        positive_dict: bool = False,
        random_state: RandomState = 0,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.n_iter = n_iter
        self.transform_algorithm = transform_algorithm
        self.transform_n_nonzero_coefs = transform_n_nonzero_coefs
        self.transform_alpha = transform_alpha
        self.dict_init = dict_init
        self.positive_code = positive_code
        self.positive_dict = positive_dict
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> "DictionaryLearning":
        """Learn the atoms from the rows of ``X``."""
        signals, missing = self._with_holes(X)
        for name in ("positive_code", "positive_dict"):
            check_choice(getattr(self, name), name, (False, True))
        self._coding(signals.shape[1])
        usual = signals.shape[1] if self.dict_init is None else len(np.asarray(self.dict_init))
        self.dictionary_ = learn_dictionary(
            signals,
            _count_or(self.n_components, "n_components", usual),
            missing,
            lam=self.alpha,
            nonnegative=_SIGNS[bool(self.positive_dict), bool(self.positive_code)],
            initial=self.dict_init,
            iterations=self.n_iter,
            seed=self._seed(),
        )
        self.components_ = self.dictionary_.atoms
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Return each row's code, as a dense array."""
        check_is_fitted(self)
        signals, missing = self._with_holes(X, reset=False)
        return self.dictionary_.encode(signals, missing, **self._coding(signals.shape[1])).toarray()

    def _with_holes(self, X: ArrayLike, reset: bool = True) -> tuple[Array, Array | None]:
        # The core names the position of an infinity.
        signals = validated(self, X, reset=reset, ensure_all_finite=False)
        missing = np.isnan(signals)
        return signals, missing if missing.any() else None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _coding(self, features: int) -> dict[str, Any]:
        """Check the parameters of ``transform``, and return them as ``encode`` takes them."""
        algorithm, atoms = self.transform_algorithm, self.transform_n_nonzero_coefs
        check_choice(algorithm, "transform_algorithm", (None, "omp", "lasso_lars", "lasso_cd"))
        if algorithm == "omp" or (algorithm is None and atoms is not None):
            usual = max(features // 10, 1)
            return {"sparsity": _count_or(atoms, "transform_n_nonzero_coefs", usual)}
        return {"lam": self.transform_alpha}


class AnalysisOperatorLearning(_Learner):
    """Coefficients with many zeros, under a frame from :func:`cosparse.learn_analysis_operator`.

    Args:
        n_rows: The operator's rows: at least the number of features, and by default twice that.
        method: The learning algorithm.
        n_iter: Its number of steps.
        random_state: Fixes the start and the mini-batches.

    Attributes:
        components_: The operator, of shape (n_rows, n_features).
        operator_: The same as a :class:`cosparse.AnalysisOperator`, to save or to restore with.
    """

    def __init__(
        self,
        n_rows: int | None = None,
        *,
        method: Method = "momentum",
        n_iter: int | None = None,
        random_state: RandomState = 0,
    ) -> None:
        self.n_rows = n_rows
        self.method = method
        self.n_iter = n_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> "AnalysisOperatorLearning":
        """Learn the operator from the rows of ``X``."""
        signals = validated(self, X)
        rows = _count_or(self.n_rows, "n_rows", 2 * signals.shape[1])
        self.operator_ = learn_analysis_operator(
            signals, rows, method=self.method, iterations=self.n_iter, seed=self._seed()
        )
        self.components_ = self.operator_.matrix
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Return ``X @ components_.T``."""
        check_is_fitted(self)
        signals = validated(self, X, reset=False)
        return np.asarray(signals @ self.components_.T, signals.dtype)


def _count_or(count: int | None, name: str, default: int) -> int:
    return default if count is None else int(check_scalar(count, name, numbers.Integral, min_val=1))
