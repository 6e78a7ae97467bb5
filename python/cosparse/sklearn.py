"""Estimators that follow scikit-learn's conventions."""

# scikit-learn ships no types, so its base classes are `Any` to mypy.
# mypy: disable-error-code="misc"

import numbers
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

try:
    from sklearn.base import (
        BaseEstimator,
        ClassNamePrefixFeaturesOutMixin,
        MultiOutputMixin,
        RegressorMixin,
        TransformerMixin,
    )
    from sklearn.utils import check_array, check_random_state, check_scalar
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "cosparse.sklearn needs scikit-learn 1.6 or later: pip install 'cosparse[sklearn]'"
    ) from error

from ._arrays import Array, as_real_array
from ._decoders import lasso
from ._learn import Method, learn_analysis_operator, learn_dictionary
from ._recover import regress

__all__ = ["AnalysisOperatorLearning", "CompressibleRegressor", "DictionaryLearning", "Lasso"]

RandomState: TypeAlias = "int | np.random.RandomState | None"
_FLOATS = [np.float64, np.float32]


class CompressibleRegressor(RegressorMixin, BaseEstimator):
    """Linear regression by :func:`cosparse.recover`, with an intercept and nothing to tune.

    Attributes:
        coef_, intercept_: The posterior means.
        coef_std_: Each coefficient's error bar.
        noise_std_: The learned noise level.
        recovery_: The full report, with the learned prior and the method that was chosen.
    """

    def fit(self, X: Any, y: Any) -> "CompressibleRegressor":
        """Learn the prior, the noise level and the coefficients."""
        X, y = validate_data(self, X, y, dtype=_FLOATS, y_numeric=True)
        self.recovery_, intercept, self._uncertainty = regress(X, np.asarray(y, X.dtype))
        self.coef_, self.intercept_ = self.recovery_.x, intercept
        self.coef_std_, self.noise_std_ = self.recovery_.std, self.recovery_.noise_std
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Return the predictions and, if asked, how far a new target is expected to lie from each.

        That standard deviation counts both the noise and the doubt about the coefficients.
        """
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=_FLOATS, reset=False)
        mean: Array = rows @ self.coef_ + self.intercept_
        return (mean, self._uncertainty.predict(rows).astype(mean.dtype)) if return_std else mean


class Lasso(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Minimise ``|y - X w - b|² / (2 n_samples) + alpha |w|₁``, as scikit-learn's ``Lasso`` does.

    Args:
        alpha: The penalty, or one for each target.
        fit_intercept: Whether to fit ``b``.
        max_iter: The most iterations of :func:`cosparse.lasso`, which sets the default.
        tol: The duality gap to reach, relative to the objective; by default 1e-6.
        warm_start: Whether to start from the last fit.
        positive: Whether the coefficients must not be negative.

    Attributes:
        coef_, intercept_, n_iter_, dual_gap_: As in scikit-learn.
    """

    def __init__(
        self,
        alpha: ArrayLike = 1.0,
        *,
        fit_intercept: bool = True,
        max_iter: int | None = None,
        tol: float | None = None,
        warm_start: bool = False,
        positive: bool = False,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> "Lasso":
        """Solve for each column of ``y``. A sparse ``X`` stays sparse."""
        X, y = validate_data(
            self, X, y, accept_sparse="csc", dtype=_FLOATS, y_numeric=True, multi_output=True
        )
        alpha = as_real_array(self.alpha, "alpha")
        if not np.all(alpha >= 0):
            raise ValueError(f"alpha must not be negative, but is {self.alpha!r}")
        samples, features = X.shape
        shares = _as_shares(sample_weight, samples).astype(X.dtype)
        targets = np.asarray(y, X.dtype).reshape(samples, -1)
        X_mean, y_mean = shares @ X, shares @ targets
        design, weights = X, None
        if self.fit_intercept:
            targets = targets - y_mean
            design, weights = _with_intercept(X, X_mean)
        if sample_weight is not None:
            roots = sparse.diags(np.sqrt(samples * shares))
            design, targets = roots @ design, roots @ targets
        result = lasso(
            design,
            targets,
            samples * (alpha if alpha.size > 1 else alpha.item()),
            weights=weights,
            nonnegative=self.positive,
            tol=self.tol,
            max_iter=self.max_iter,
            x0=self._start(features, design.shape[1], targets.shape[1]),
        )
        pick = 0 if targets.shape[1] == 1 else slice(None)
        coefficients = result.x[:features]
        intercepts = y_mean - X_mean @ coefficients
        self.coef_: Array = coefficients.T[pick]
        self.intercept_ = intercepts.reshape(y.shape[1:])[()] if self.fit_intercept else 0.0
        self.n_iter_ = result.iterations[pick]
        self.dual_gap_ = (result.gap * result.objective / samples)[pick]
        return self

    def predict(self, X: Any) -> Array:
        """Return ``X @ coef_.T + intercept_``."""
        check_is_fitted(self)
        rows = validate_data(self, X, accept_sparse=["csr", "csc"], dtype=_FLOATS, reset=False)
        return np.asarray(rows @ self.coef_.T + self.intercept_)

    def _start(self, features: int, columns: int, targets: int) -> Array | None:
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        last = np.atleast_2d(self.coef_).T
        fits = last.shape == (features, targets)
        return np.pad(last, [(0, columns - features), (0, 0)]) if fits else None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class _Learner(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A transformer whose outputs, times ``components_``, give its inputs back."""

    components_: Array
    random_state: RandomState

    def inverse_transform(self, X: Any) -> Array:
        """Return the signals with these coefficients."""
        check_is_fitted(self)
        return np.asarray(check_array(X, accept_sparse=True, dtype=_FLOATS) @ self.components_)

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

    Args:
        n_components: The number of atoms; by default, of features.
        alpha: The penalty in ``½|X - codes @ components_|² + alpha |codes|₁``. By default it
            follows the data's scale.
        n_iter: The number of mini-batches.
        transform_n_nonzero_coefs: If given, ``transform`` picks that many atoms by matching
            pursuit. Otherwise it solves the lasso with ``alpha``.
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
        transform_n_nonzero_coefs: int | None = None,
        random_state: RandomState = 0,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.n_iter = n_iter
        self.transform_n_nonzero_coefs = transform_n_nonzero_coefs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> "DictionaryLearning":
        """Learn the atoms from the rows of ``X``."""
        signals = validate_data(self, X, dtype=_FLOATS)
        atoms = _count_or(self.n_components, "n_components", signals.shape[1])
        self.dictionary_ = learn_dictionary(
            signals, atoms, lam=self.alpha, iterations=self.n_iter, seed=self._seed()
        )
        self.components_ = self.dictionary_.atoms
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Return each row's code, as a dense array."""
        check_is_fitted(self)
        signals = validate_data(self, X, dtype=_FLOATS, reset=False)
        return self.dictionary_.encode(signals, sparsity=self.transform_n_nonzero_coefs).toarray()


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
        signals = validate_data(self, X, dtype=_FLOATS)
        rows = _count_or(self.n_rows, "n_rows", 2 * signals.shape[1])
        self.operator_ = learn_analysis_operator(
            signals, rows, method=self.method, iterations=self.n_iter, seed=self._seed()
        )
        self.components_ = self.operator_.matrix
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Return ``X @ components_.T``."""
        check_is_fitted(self)
        signals = validate_data(self, X, dtype=_FLOATS, reset=False)
        return np.asarray(signals @ self.components_.T, signals.dtype)


def _count_or(count: int | None, name: str, default: int) -> int:
    return default if count is None else int(check_scalar(count, name, numbers.Integral, min_val=1))


def _as_shares(sample_weight: ArrayLike | None, samples: int) -> Array:
    """Return the samples' weights, which sum to one."""
    given = np.asarray(1 if sample_weight is None else sample_weight)
    weights = as_real_array(given if given.ndim else np.repeat(given, samples), "sample_weight")
    if weights.shape != (samples,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {samples} samples")
    if not (np.all(weights >= 0) and 0 < weights.sum() < np.inf):
        raise ValueError("sample_weight must be finite, not negative, and not all zero")
    return np.asarray(weights / weights.sum())


def _with_intercept(X: Any, mean: Array) -> tuple[Any, Array | None]:
    """Return a design whose lasso has a free intercept, and its columns' penalty weights."""
    if isinstance(X, np.ndarray):
        return X - mean, None
    # Centring would fill the matrix. Two constant columns leave the sign free under `positive`.
    constants = sparse.csc_matrix(np.tile(np.array([1, -1], X.dtype), (X.shape[0], 1)))
    return sparse.hstack([X, constants], format="csc"), np.repeat([1.0, 0.0], [X.shape[1], 2])
