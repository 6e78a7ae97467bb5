"""The lasso, with scikit-learn's objective and parameters."""

# mypy: disable-error-code="misc"

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._arrays import Array, as_real_array, working_dtype
from .._decoders import lasso
from ._conventions import RandomState, check_choice, validated, warning_both


class Lasso(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Minimise ``|y - X w - b|² / (2 n_samples) + alpha |w|₁``, as scikit-learn's ``Lasso`` does.

    Args:
        alpha: The penalty, or one for each target.
        fit_intercept: Whether to fit ``b``.
        max_iter: The most iterations of :func:`cosparse.lasso`, which sets the default.
        tol: The duality gap to reach, relative to the objective; by default 1e-6.
        warm_start: Whether to start from the last fit.
        positive: Whether the coefficients must not be negative.
        precompute, copy_X, random_state, selection: In scikit-learn these choose how the minimum
            is found, not which. Here they are checked and change nothing: the solver chooses its
            own method, is deterministic, and never writes to ``X``.

    Attributes:
        coef_, sparse_coef_, intercept_, n_iter_, dual_gap_: As in scikit-learn.
    """

    def __init__(
        self,
        alpha: ArrayLike = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: bool | ArrayLike = False,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float | None = None,
        warm_start: bool = False,
        positive: bool = False,
        random_state: RandomState = None,
        selection: Literal["cyclic", "random"] = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    def fit(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None, check_input: bool = True
    ) -> "Lasso":
        """Solve for each column of ``y``. A sparse ``X`` stays sparse. Input is always checked."""
        alpha = self._checked_alpha()
        X, y = validated(self, X, y, accept_sparse="csc", y_numeric=True, multi_output=True)
        samples, features = X.shape
        shares = _as_shares(sample_weight, samples)
        # A large offset would use up single precision, so it is taken off in double.
        targets = np.asarray(y, float).reshape(samples, -1)
        X_mean, y_mean = shares.astype(X.dtype) @ X, shares @ targets
        design, weights = X, None
        if self.fit_intercept:
            targets = targets - y_mean
            design, weights = _with_intercept(X, X_mean)
        targets = targets.astype(X.dtype)
        if sample_weight is not None:
            roots = sparse.diags(np.sqrt(samples * shares).astype(X.dtype))
            design, targets = roots @ design, roots @ targets
        with warning_both():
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
        intercepts = (y_mean - X_mean @ coefficients).astype(working_dtype(X.dtype, y.dtype))
        self.coef_: Array = coefficients.T[pick]
        self.intercept_ = intercepts.reshape(y.shape[1:])[()] if self.fit_intercept else 0.0
        self.n_iter_ = result.iterations[pick]
        self.dual_gap_ = (result.gap * result.objective / samples)[pick]
        return self

    def predict(self, X: Any) -> Array:
        """Return ``X @ coef_.T + intercept_``."""
        check_is_fitted(self)
        rows = validated(self, X, accept_sparse=["csr", "csc"], reset=False)
        return np.asarray(rows @ self.coef_.T + self.intercept_)

    @property
    def sparse_coef_(self) -> Any:
        """``coef_`` as a sparse matrix, with a row for each target."""
        return sparse.csr_matrix(np.atleast_2d(self.coef_))

    def _checked_alpha(self) -> Array:
        """Check the parameters that the solver does not, and return ``alpha``."""
        for name in ("fit_intercept", "copy_X", "warm_start", "positive"):
            check_choice(getattr(self, name), name, (False, True))
        if np.ndim(self.precompute) != 2:
            check_choice(self.precompute, "precompute", (False, True))
        check_choice(self.selection, "selection", ("cyclic", "random"))
        check_random_state(self.random_state)
        alpha = as_real_array(self.alpha, "alpha")
        if not np.all(alpha >= 0):
            raise ValueError(f"alpha must not be negative, but is {self.alpha!r}")
        return alpha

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
