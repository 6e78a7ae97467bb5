"""Learn analysis operators and dictionaries from signals or images."""

from typing import Literal, NamedTuple, TypeAlias

from . import _core
from ._arrays import Array, Shape, as_array, as_count
from ._models import AnalysisOperator, Dictionary, as_patterns
from ._progress import Callback, ProgressArgument, as_callback
from ._signals import PatchSize, Signals, as_patches, as_table

Method: TypeAlias = Literal["momentum", "subgradient", "gradient_descent", "lbfgs", "noise_aware"]


class Training(NamedTuple):
    """What both of the core's trainers take."""

    size: int
    lam: float | None
    initial: tuple[Array, Shape | None] | None
    iterations: int | None
    seed: int
    callback: Callback | None


def learn_analysis_operator(
    signals: object,
    rows: int,
    *,
    patch_size: PatchSize | None = None,
    remove_mean: bool | None = None,
    method: Method = "momentum",
    lam: float | None = None,
    initial: object = None,
    iterations: int | None = None,
    seed: int = 0,
    progress: ProgressArgument = None,
) -> AnalysisOperator:
    """Learn ``Ω``, of shape (rows, n), that minimises ``|Ω y|₁`` summed over the signals.

    ``Ω`` is a uniform normalised tight frame: its rows have equal norms, and ``ΩᵀΩ = I``.

    Args:
        signals: A signal in each row. With ``patch_size``, an image, a stack or a list of them.
        rows: At least n, or n - 1 if means are removed.
        patch_size: The side of a square patch, or a patch's shape.
        remove_mean: Whether each signal loses its mean; by default patches do, and rows do not.
            The operator's rows then have zero mean, and ``ΩᵀΩ = I - 11ᵀ/n``.
        method: The default finds the lowest minima soonest. ``"noise_aware"`` minimises
            ``½|X - Y|² + lam |Ω X|₁`` over the clean signals ``X`` too.
        lam: That weight; by default a third of the mean of ``|Ω y|``.
        initial: An operator or a matrix to start from.
        iterations: The steps of one descent; each method has its own default.
        seed: Fixes the start and the mini-batches.
        progress: ``True``, or a function. Cancelling raises ``KeyboardInterrupt``.
    """
    training = _training(as_count(rows, "rows"), lam, initial, iterations, seed, progress)
    examples = _examples(signals, None, patch_size, remove_mean)
    return AnalysisOperator._wrap(_core.learn.learn_analysis_operator(examples, training, method))


def learn_dictionary(
    signals: object,
    atoms: int,
    missing: object = None,
    *,
    lam: float | None = None,
    nonnegative: bool | Literal["atoms", "codes"] = False,
    patch_size: PatchSize | None = None,
    remove_mean: bool | None = None,
    initial: object = None,
    iterations: int | None = None,
    seed: int = 0,
    progress: ProgressArgument = None,
) -> Dictionary:
    """Learn unit atoms ``D``, of shape (atoms, n), that minimise ``½|Y - X D|² + lam |X|₁``.

    Args:
        signals: A signal in each row. With ``patch_size``, an image, a stack or a list of them.
        atoms: How many atoms to learn.
        missing: Like ``signals``, and true at the samples to ignore, which may hold NaN.
        lam: By default ``min(1.2/√n, 0.2)`` times the signals' mean norm.
        nonnegative: Whether ``D`` and ``X`` must not be negative; or which one of them. The
            dictionary's later codes follow suit. For such atoms, patches keep their means.
        patch_size: The side of a square patch, or a patch's shape.
        remove_mean: Whether each signal loses its mean; by default patches do, and rows do not.
        initial: A dictionary or a matrix to start from.
        iterations: The number of mini-batches; by default 300, or more for few atoms.
        seed: Fixes the start and the mini-batches.
        progress: ``True``, or a function. Cancelling raises ``KeyboardInterrupt``.
    """
    training = _training(as_count(atoms, "atoms"), lam, initial, iterations, seed, progress)
    if nonnegative not in (False, True, "atoms", "codes"):
        raise ValueError(f'nonnegative must be a boolean, "atoms" or "codes", not {nonnegative!r}')
    signs = [nonnegative in (True, part) for part in ("atoms", "codes")]
    examples = _examples(
        signals, missing, patch_size, bool(remove_mean) if signs[0] else remove_mean
    )
    return Dictionary._wrap(_core.learn.learn_dictionary(examples, training, *signs))


def random_frame(
    rows: int, n: int, *, remove_mean: bool = False, seed: int = 0
) -> AnalysisOperator:
    """Return a random uniform normalised tight frame: where learning with this seed starts."""
    shape = as_count(rows, "rows"), as_count(n, "n")
    native = _core.learn.random_frame(*shape, bool(remove_mean), as_count(seed, "seed", 0))
    return AnalysisOperator._wrap(native)


def _examples(
    signals: object, missing: object, patch_size: PatchSize | None, remove_mean: bool | None
) -> Signals:
    if patch_size is not None:
        return as_patches(signals, missing, patch_size, remove_mean is None or bool(remove_mean))
    table = as_array(signals, "signals")
    if table.ndim != 2:
        raise ValueError(
            f"signals has shape {table.shape}: give a signal in each row, or else patch_size"
        )
    return as_table(table, missing, bool(remove_mean))


def _training(
    size: int,
    lam: float | None,
    initial: object,
    iterations: int | None,
    seed: int,
    progress: ProgressArgument,
) -> Training:
    start = None if initial is None else as_patterns(initial, "initial")
    steps = None if iterations is None else as_count(iterations, "iterations")
    return Training(size, lam, start, steps, as_count(seed, "seed", 0), as_callback(progress))
