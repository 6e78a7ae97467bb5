"""Regression and classification with a learned prior."""

# mypy: disable-error-code="misc"

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from .._arrays import Array
from .._recover import regress
from ._conventions import as_weights, check_choice, validated, warning_both
from ._frames import Encoding, is_frame


class _Compressible(BaseEstimator):
    """Linear models of an array, a sparse matrix or a data frame."""

    _encoding: Encoding | None = None

    def _training(self, X: Any, y: Any, **checks: Any) -> Any:
        """Return ``X`` and ``y`` as the core takes them, and name the coefficients."""
        self._encoding = Encoding(X) if is_frame(X) else None
        if self._encoding is None:
            X, y = validated(self, X, y, accept_sparse="csr", **checks)
            names = [f"x{index}" for index in range(X.shape[1])]
        else:
            validate_data(self, X, y, skip_check_array=True)
            X, y = check_X_y(self._encoding.apply(X), y, "csr", estimator=self, **checks)
            names = self._encoding.names
        self.coef_names_ = np.array(names, object)
        return X, y

    def _keep(self, fits: list[Any], pick: int | slice) -> None:
        reports, intercepts, self._uncertainties = zip(*fits, strict=True)
        self.recovery_ = list(reports)[pick]
        self.coef_: Array = np.array([report.x for report in reports])[pick]
        self.coef_std_: Array = np.array([report.std for report in reports])[pick]
        self.inclusion_: Array = np.array([report.inclusion for report in reports])[pick]
        self.intercept_ = np.array(intercepts)[pick]

    def _rows(self, X: Any) -> Any:
        check_is_fitted(self)
        if self._encoding is None or (self._encoding.is_plain and not is_frame(X)):
            return validated(self, X, accept_sparse="csr", reset=False)
        return self._encoding.apply(validate_data(self, X, reset=False, skip_check_array=True))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class CompressibleRegressor(MultiOutputMixin, RegressorMixin, _Compressible):
    """Linear regression by :func:`cosparse.recover`, with an intercept and nothing to tune.

    Each column of a two-dimensional ``y`` learns its own prior. The attributes then have a first
    axis for the targets, as ``LinearRegression``'s do. In a pandas frame, text columns are
    categories, and cells may be empty.

    Args:
        loss: ``"poisson"`` takes ``y`` for counts, and models the logarithm of their rate.

    Attributes:
        coef_, intercept_: The posterior means.
        coef_names_: What each coefficient multiplies, such as ``area`` or ``zone is north``.
        coef_std_: Each coefficient's error bar.
        inclusion_: The probability that each coefficient matters.
        noise_std_: The learned noise level; for counts, as a multiple of Poisson's.
        recovery_: The full report, with the learned prior, ``select`` and ``credible_sets``; for
            several targets, a list.
    """

    loss = "squared"

    def __init__(self, loss: str = "squared") -> None:
        self.loss = loss

    def fit(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None
    ) -> "CompressibleRegressor":
        """Learn the prior, the noise level and the coefficients.

        A sample with twice the weight has half the noise's variance, or for counts stands for two.
        """
        check_choice(self.loss, "loss", ("squared", "poisson"))
        X, y = self._training(X, y, y_numeric=True, multi_output=True)
        weights = as_weights(sample_weight, X.shape[0])
        columns = np.asarray(y if isinstance(y, np.ndarray) else y.toarray()).reshape(
            len(weights), -1
        )
        with warning_both():
            fits = [regress(X, each, weights, self.loss)[0] for each in columns.T]
        pick = 0 if y.ndim == 1 else slice(None)
        self._keep(fits, pick)
        self.noise_std_ = np.array([fit[0].noise_std for fit in fits])[pick]
        return self

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Return the predictions and, if asked, how far a new target is expected to lie from each.

        That standard deviation counts both the noise and the doubt about the coefficients.
        """
        rows = self._rows(X)
        mean: Array = rows @ self.coef_.T + self.intercept_
        if self.loss == "poisson":
            mean = np.exp(mean)
        if not return_std:
            return mean
        std = np.transpose([doubt.predict(rows) for doubt in self._uncertainties])
        std = std.astype(mean.dtype).reshape(mean.shape)
        if self.loss == "poisson":
            std = np.hypot(mean * std, np.sqrt(mean) * self.noise_std_)
        return mean, std

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags


class CompressibleClassifier(ClassifierMixin, _Compressible):
    """Logistic regression of two or more classes, with a learned prior and nothing to tune.

    Its probabilities are calibrated on each training sample as the others predict it. In a pandas
    frame, text columns are categories, and cells may be empty.

    Attributes:
        classes_: The labels, sorted.
        coef_, intercept_: A row for each class, or for the second of two, as ``LogisticRegression``
            has.
        coef_names_, coef_std_: What each coefficient multiplies, and its error bar.
        inclusion_: The probability that each feature matters; of three or more classes, for each.
        recovery_: The full report, with ``select`` and ``credible_sets``; of three or more classes,
            a list.
    """

    def fit(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None
    ) -> "CompressibleClassifier":
        """Learn the prior and the coefficients. A sample with a weight of two counts twice."""
        X, y = self._training(X, y)
        check_classification_targets(y)
        weights = as_weights(sample_weight, len(y))
        self.classes_ = np.unique(y[weights > 0])
        with warning_both():
            fits = regress(X, np.searchsorted(self.classes_, y), weights, "logistic")
        self._keep(fits, slice(None))
        if len(fits) == 1:
            self.recovery_, self.inclusion_ = self.recovery_[0], self.inclusion_[0]
        return self

    def decision_function(self, X: Any) -> Array:
        """Return the log odds of the second of two classes, or each class's score."""
        scores: Array = self._rows(X) @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.coef_) == 1 else scores

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of each class's probability."""
        scores = self.decision_function(X)
        scores = scores if scores.ndim == 2 else np.c_[np.zeros_like(scores), scores]
        return np.asarray(special.log_softmax(scores, axis=1))

    def predict_proba(self, X: Any) -> Array:
        """Return each class's probability."""
        return np.asarray(np.exp(self.predict_log_proba(X)))

    def predict(self, X: Any) -> Array:
        """Return the likeliest class."""
        likeliest = self.predict_log_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])
