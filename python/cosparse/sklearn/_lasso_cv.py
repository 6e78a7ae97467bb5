"""The lasso whose penalty is chosen by cross-validation."""

# mypy: disable-error-code="misc"

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import check_cv

from .._arrays import Array, as_count, as_real_array
from .._decoders import lasso_path
from ._conventions import RandomState, warning_both
from ._linear import Design, PenalisedRegressor, as_shares


class LassoCV(PenalisedRegressor):
    """The :class:`Lasso` at the ``alpha`` with the least squared error on withheld samples.

    Args:
        eps: The smallest ``alpha`` over the largest useful one.
        alphas: How many to try, or which.
        cv: As in scikit-learn; five folds by default.
        n_jobs, verbose: Change nothing; :func:`cosparse.set_num_threads` sets the threads.

    The other arguments are those of :class:`Lasso`.

    Attributes:
        alpha_, alphas_, mse_path_, coef_, intercept_, n_iter_, dual_gap_: As in scikit-learn.
    """

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: int | ArrayLike = 100,
        fit_intercept: bool = True,
        precompute: bool | ArrayLike | Literal["auto"] = "auto",
        max_iter: int | None = None,
        tol: float | None = None,
        copy_X: bool = True,
        cv: Any = None,
        verbose: int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: RandomState = None,
        selection: Literal["cyclic", "random"] = "cyclic",
    ) -> None:
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.copy_X = copy_X
        self.cv = cv
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> "LassoCV":
        """Solve a path for each fold, and then all samples at the best ``alpha``."""
        X, y = self._checked(X, y, multi_output=False)
        shares = None if sample_weight is None else as_shares(sample_weight, len(y))
        folds = list(check_cv(self.cv).split(X, y))
        self.alphas_ = self._grid(X, y, shares)
        errors = []
        for train, test in folds:
            fitted, withheld = (None if shares is None else shares[rows] for rows in (train, test))
            design = Design(X[train], y[train], fitted, self.fit_intercept)
            lams, options = design.samples * self.alphas_, self._options(design)
            with warning_both():
                path = lasso_path(design.A, design.y[:, 0], lams=lams, **options)
            coefficients, intercepts = design.split(path.x)
            misses = X[test] @ coefficients + intercepts - y[test, None]
            errors.append(as_shares(withheld, len(misses)) @ misses**2)
        self.mse_path_ = np.transpose(errors)
        self.alpha_ = float(self.alphas_[self.mse_path_.mean(axis=1).argmin()])
        self._solve(X, y, shares, self.alpha_)
        return self

    def _grid(self, X: Any, y: Array, shares: Array | None) -> Array:
        """Return the alphas, falling."""
        if np.ndim(self.alphas):
            alphas = np.sort(as_real_array(self.alphas, "alphas").ravel())[::-1]
            if not (len(alphas) and np.all(alphas >= 0)):
                raise ValueError(f"alphas must be some, and not negative, but are {self.alphas!r}")
            return alphas
        if not 0 < self.eps <= 1:
            raise ValueError(f"eps must be above 0 and at most 1, but is {self.eps!r}")
        design = Design(X, y, shares, self.fit_intercept)
        largest = lasso_path(design.A, design.y[:, 0], count=1, **self._options(design)).lams[0]
        steps = np.geomspace(1, self.eps, as_count(self.alphas, "alphas"))
        return np.asarray(largest / design.samples * steps)
