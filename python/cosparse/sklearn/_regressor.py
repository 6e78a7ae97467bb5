"""Regression with a learned prior."""

# mypy: disable-error-code="misc"

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from .._arrays import Array
from .._recover import regress
from ._conventions import validated, warning_both
from ._frames import Encoding, is_frame


class CompressibleRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Linear regression by :func:`cosparse.recover`, with an intercept and nothing to tune.

    Each column of a two-dimensional ``y`` learns its own prior. The attributes then have a first
    axis for the targets, as ``LinearRegression``'s do. In a pandas frame, text columns are
    categories, and cells may be empty.

    Attributes:
        coef_, intercept_: The posterior means.
        coef_names_: What each coefficient multiplies, such as ``area`` or ``zone is north``.
        coef_std_: Each coefficient's error bar.
        noise_std_: The learned noise level.
        recovery_: The full report, with the learned prior and the method that was chosen; for
            several targets, a list.
    """

    _encoding: Encoding | None = None

    def fit(self, X: Any, y: Any) -> "CompressibleRegressor":
        """Learn the prior, the noise level and the coefficients."""
        checks = {"accept_sparse": "csr", "y_numeric": True, "multi_output": True}
        self._encoding = Encoding(X) if is_frame(X) else None
        if self._encoding is None:
            X, y = validated(self, X, y, **checks)
            names = [f"x{index}" for index in range(X.shape[1])]
        else:
            validate_data(self, X, y, skip_check_array=True)
            X, y = check_X_y(self._encoding.apply(X), y, estimator=self, **checks)
            names = self._encoding.names
        self.coef_names_ = np.array(names, object)
        columns = (
            np.asarray(y if isinstance(y, np.ndarray) else y.toarray()).reshape(X.shape[0], -1).T
        )
        with warning_both():
            reports, intercepts, doubts = zip(*(regress(X, each) for each in columns), strict=True)
        pick = 0 if y.ndim == 1 else slice(None)
        self.recovery_, self._uncertainties = list(reports)[pick], doubts
        self.coef_: Array = np.array([report.x for report in reports])[pick]
        self.coef_std_: Array = np.array([report.std for report in reports])[pick]
        self.intercept_ = np.array(intercepts)[pick]
        self.noise_std_ = np.array([report.noise_std for report in reports])[pick]
        return self

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Return the predictions and, if asked, how far a new target is expected to lie from each.

        That standard deviation counts both the noise and the doubt about the coefficients.
        """
        check_is_fitted(self)
        if self._encoding is None or (self._encoding.is_plain and not is_frame(X)):
            rows = validated(self, X, accept_sparse="csr", reset=False)
        else:
            rows = self._encoding.apply(validate_data(self, X, reset=False, skip_check_array=True))
        mean: Array = rows @ self.coef_.T + self.intercept_
        if not return_std:
            return mean
        std = np.transpose([doubt.predict(rows) for doubt in self._uncertainties]).astype(
            mean.dtype
        )
        return mean, std.reshape(mean.shape)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
