"""The lasso, the elastic net and the multi-task lasso, as scikit-learn poses them."""

# mypy: disable-error-code="misc"

from typing import Any, Literal

from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin

from ._conventions import RandomState
from ._linear import PenalisedRegressor


class Lasso(MultiOutputMixin, PenalisedRegressor):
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
        ratio = getattr(self, "l1_ratio", 1)
        if not 0 <= ratio <= 1:
            raise ValueError(f"l1_ratio must be from 0 to 1, but is {ratio!r}")
        X, y = self._checked(X, y)
        self._solve(X, y, sample_weight, self.alpha, ratio)
        return self


class ElasticNet(Lasso):
    """The :class:`Lasso` with the penalty ``alpha (l1_ratio |w|₁ + (1 - l1_ratio) |w|² / 2)``."""

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: bool | ArrayLike = False,
        max_iter: int | None = None,
        copy_X: bool = True,
        tol: float | None = None,
        warm_start: bool = False,
        positive: bool = False,
        random_state: RandomState = None,
        selection: Literal["cyclic", "random"] = "cyclic",
    ) -> None:
        super().__init__(
            alpha,
            fit_intercept=fit_intercept,
            precompute=precompute,
            copy_X=copy_X,
            max_iter=max_iter,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
        )
        self.l1_ratio = l1_ratio


class MultiTaskLasso(MultiOutputMixin, PenalisedRegressor):
    """The :class:`Lasso` for targets that share their features.

    The penalty is ``alpha`` times the sum of the Euclidean lengths of the columns of ``coef_``.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float | None = None,
        warm_start: bool = False,
        random_state: RandomState = None,
        selection: Literal["cyclic", "random"] = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.random_state = random_state
        self.selection = selection

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> "MultiTaskLasso":
        """Solve for all columns of ``y`` at once. A sparse ``X`` stays sparse."""
        X, y = self._checked(X, y)
        if y.ndim == 1:
            raise ValueError("y must have a column for each task: for one task, use Lasso")
        self._solve(X, y, sample_weight, self.alpha, joint=True)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.single_output = False
        return tags
