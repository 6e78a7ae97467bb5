"""What the penalised linear models share: an intercept, weighted samples, and predictions."""

# mypy: disable-error-code="misc"

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._arrays import Array, as_real_array, working_dtype
from .._decoders import lasso
from ._conventions import as_weights, check_choice, validated, warning_both


class Design:
    """The lasso's matrix and measurements for a weighted regression, perhaps with an intercept."""

    def __init__(self, X: Any, y: Array, shares: Array | None, fit_intercept: bool) -> None:
        """``shares`` are the samples' weights, in any unit."""
        self.samples, self.features = X.shape
        is_weighted, shares = shares is not None, as_shares(shares, self.samples)
        # A large offset would use up single precision, so it is taken off in double.
        targets = np.asarray(y, float).reshape(self.samples, -1)
        self.X_mean, self.y_mean = np.zeros(self.features), np.zeros(targets.shape[1])
        self.A, self.weights = X, None
        if fit_intercept:
            self.X_mean, self.y_mean = shares.astype(X.dtype) @ X, shares @ targets
            self.A, self.weights = _with_intercept(X, self.X_mean)
        self.y = (targets - self.y_mean).astype(X.dtype)
        if is_weighted:
            roots = sparse.diags(np.sqrt(self.samples * shares).astype(X.dtype))
            self.A, self.y = roots @ self.A, roots @ self.y

    def split(self, x: Array) -> tuple[Array, Array]:
        """Return the coefficients and the intercepts of the solutions in the columns of ``x``."""
        return x[: self.features], self.y_mean - self.X_mean @ x[: self.features]


class PenalisedRegressor(RegressorMixin, BaseEstimator):
    """A linear model that :func:`cosparse.lasso` fits."""

    fit_intercept: bool
    tol: float | None
    max_iter: int | None

    def predict(self, X: Any) -> Array:
        """Return ``X @ coef_.T + intercept_``."""
        check_is_fitted(self)
        rows = validated(self, X, accept_sparse=["csr", "csc"], reset=False)
        return np.asarray(rows @ self.coef_.T + self.intercept_)

    @property
    def sparse_coef_(self) -> Any:
        """``coef_`` as a sparse matrix, with a row for each target."""
        return sparse.csr_matrix(np.atleast_2d(self.coef_))

    def _checked(self, X: Any, y: Any, multi_output: bool = True) -> Any:
        """Check the parameters that the solver does not, and return ``X`` and ``y``."""
        given = self.get_params()
        for name in ("fit_intercept", "copy_X", "warm_start", "positive"):
            check_choice(given.get(name, False), name, (False, True))
        if np.ndim(given.get("precompute")) != 2:
            check_choice(given.get("precompute", False), "precompute", (False, True, "auto"))
        check_choice(given["selection"], "selection", ("cyclic", "random"))
        check_random_state(given["random_state"])
        return validated(self, X, y, accept_sparse="csc", y_numeric=True, multi_output=multi_output)

    def _options(self, design: Design) -> dict[str, Any]:
        options = {"tol": self.tol, "max_iter": self.max_iter, "weights": design.weights}
        return options | {"nonnegative": getattr(self, "positive", False)}

    def _solve(
        self, X: Any, y: Array, shares: Any, alpha: Any, l1_ratio: float = 1, joint: bool = False
    ) -> None:
        """Set the fitted attributes."""
        design, penalty = Design(X, y, shares, self.fit_intercept), as_real_array(alpha, "alpha")
        if not np.all(penalty >= 0):
            raise ValueError(f"alpha must not be negative, but is {alpha!r}")
        if penalty.size > 1 and (joint or l1_ratio < 1):
            raise ValueError(f"alpha must be one number, but is {alpha!r}")
        penalty = design.samples * penalty
        with warning_both():
            result = lasso(
                design.A,
                design.y,
                penalty * l1_ratio,
                ridge=float(penalty.flat[0] * (1 - l1_ratio)),
                joint=joint,
                x0=self._start(design),
                **self._options(design),
            )
        pick = 0 if design.y.shape[1] == 1 and not joint else slice(None)
        coefficients, intercepts = design.split(result.x)
        intercepts = intercepts.astype(working_dtype(X.dtype, y.dtype))
        gaps = result.gap * result.objective / design.samples
        self.coef_: Array = coefficients.T[pick]
        self.intercept_ = intercepts.reshape(y.shape[1:])[()] if self.fit_intercept else 0.0
        # scikit-learn counts the pass that finds nothing to do.
        self.n_iter_ = max(result.iterations, 1) if joint else result.iterations.clip(1)[pick]
        self.dual_gap_ = gaps if joint else gaps[pick]

    def _start(self, design: Design) -> Array | None:
        if not (getattr(self, "warm_start", False) and hasattr(self, "coef_")):
            return None
        last = np.atleast_2d(self.coef_).T
        fits = last.shape == (design.features, design.y.shape[1])
        return np.pad(last, [(0, design.A.shape[1] - len(last)), (0, 0)]) if fits else None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def as_shares(sample_weight: ArrayLike | None, samples: int) -> Array:
    """Return the samples' weights, which sum to one."""
    weights = as_weights(sample_weight, samples)
    return np.asarray(weights / weights.sum())


def _with_intercept(X: Any, mean: Array) -> tuple[Any, Array | None]:
    """Return a design whose lasso has a free intercept, and its columns' penalty weights."""
    if isinstance(X, np.ndarray):
        return X - mean, None
    # Centring would fill the matrix. Two constant columns leave the sign free under `positive`.
    constants = sparse.csc_matrix(np.tile(np.array([1, -1], X.dtype), (X.shape[0], 1)))
    return sparse.hstack([X, constants], format="csc"), np.repeat([1.0, 0.0], [X.shape[1], 2])
