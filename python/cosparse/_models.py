"""Learned models, and their files."""

import copy
import warnings
from collections.abc import Callable
from functools import cached_property, lru_cache
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._arrays import Array, Shape, as_array, as_count, contiguous, working_dtype
from ._progress import ProgressArgument, as_callback
from ._recovery import ConvergenceWarning
from ._signals import PatchSize, as_patch_shape, as_table

if TYPE_CHECKING:
    from scipy.sparse import csr_array

M = TypeVar("M", bound="Model")


class Model:
    """What every model can do: it saves, pickles, compares, and draws itself in a notebook."""

    _kinds: ClassVar[dict[str, type["Model"]]] = {}
    _native: _core.learn.Model

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind is not None:
            Model._kinds[kind] = cls

    @classmethod
    def _wrap(cls: type[M], native: _core.learn.Model) -> M:
        model = cls.__new__(cls)
        model._native = native
        return model

    @property
    def patch_shape(self) -> Shape | None:
        """The shape of the patches that it describes, or ``None`` for whole signals."""
        shape = self._native.patch_shape()
        return None if shape is None else tuple(shape)

    @cached_property
    def _patterns(self) -> Array:
        values, is_single = self._native.patterns()
        values = values.astype(np.float32) if is_single else values
        values.flags.writeable = False
        return values

    def save(self, path: str | PathLike[str]) -> None:
        """Write an ``.npz`` file, whole or not at all. NumPy opens it; it holds no pickle."""
        self._native.save(path)

    def __reduce__(self) -> tuple[Callable[[bytes], "Model"], tuple[bytes]]:
        return _from_bytes, (self._native.to_bytes(),)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self._native.to_bytes() == other._native.to_bytes()

    def __hash__(self) -> int:
        return hash(self._native.to_bytes())

    def __repr__(self) -> str:
        count, length = self._patterns.shape
        patches = "" if self.patch_shape is None else f", patch_shape={self.patch_shape}"
        return f"{type(self).__name__}({count} × {length}{patches})"

    def _repr_png_(self) -> bytes:
        return self._native.mosaic()


class AnalysisOperator(Model, kind="analysis_operator"):
    """An operator ``Ω`` for which ``Ω x`` has many zeros.

    ``matrix`` is (rows, n). With ``patch_size``, it acts on each patch of an image.
    """

    def __init__(self, matrix: object, *, patch_size: PatchSize | None = None) -> None:
        rows = as_patterns(matrix, "matrix", patch_size)
        self._native = _core.learn.Model.analysis_operator(rows)

    @property
    def matrix(self) -> Array:
        """``Ω``, of shape (rows, n); read-only."""
        return self._patterns

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return (np.array if copy else np.asarray)(self.matrix, dtype)

    def cosparsity(self, signals: object, *, tol: float = 1e-4) -> Array:
        """Return, for each row ``x`` of ``signals``, how many ``ω`` have ``|ω·x| ≤ tol |ω| |x|``.

        If the operator's rows have zero mean, ``|x|`` leaves out the signal's mean too.
        """
        return self._native.cosparsity(as_table(signals), tol).view(np.intp)

    def sample(self, count: int, cosparsity: int, *, seed: int = 0) -> Array:
        """Return (count, n) random unit signals, each orthogonal to ``cosparsity`` random rows."""
        count, zeros = as_count(count, "count"), as_count(cosparsity, "cosparsity", 0)
        return self._native.sample(count, zeros, as_count(seed, "seed", 0)).reshape(count, -1)


class Dictionary(Model, kind="dictionary"):
    """Atoms, of which a few make up each signal: ``signals ≈ codes @ atoms``.

    ``atoms`` is (atoms, n), of any norms. With ``patch_size``, they describe patches of an image.
    With ``nonnegative``, no code is negative.
    """

    def __init__(
        self, atoms: object, *, patch_size: PatchSize | None = None, nonnegative: bool = False
    ) -> None:
        patterns = as_patterns(atoms, "atoms", patch_size)
        self._native = _core.learn.Model.dictionary(patterns, bool(nonnegative))

    @property
    def nonnegative(self) -> bool:
        """Whether its codes must not be negative."""
        return self._native.nonnegative()

    @property
    def atoms(self) -> Array:
        """An atom in each row; read-only."""
        return self._patterns

    @property
    def lam(self) -> float | None:
        """The penalty with which it was learned, in the units of those signals."""
        return self._native.lam()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return (np.array if copy else np.asarray)(self.atoms, dtype)

    def encode(
        self,
        signals: object,
        missing: object = None,
        *,
        sparsity: int | None = None,
        lam: float | None = None,
        epsilon: float | None = None,
        progress: ProgressArgument = None,
    ) -> "csr_array[Any, Any]":
        """Return the sparse code of each row of ``signals``, as a (signals, atoms) array.

        With ``sparsity``, ``epsilon`` or both, add the atom that lowers the residual most until
        there are that many, or the residual's norm is at most ``epsilon``. With ``lam``, solve
        ``min ½|y - x @ atoms|² + lam |x|₁`` exactly. With none, use the ``lam`` of its training.

        ``missing`` is true at the samples to ignore, which may hold NaN.
        """
        if sparsity is None and epsilon is None:
            lam = self.lam if lam is None else lam
        elif lam is not None:
            raise ValueError("give lam alone: it does not combine with sparsity or epsilon")
        table = as_table(signals, missing)
        sparsity = None if sparsity is None else as_count(sparsity, "sparsity", 0)
        values, atoms, starts, unconverged = self._native.encode(
            table, sparsity, epsilon, lam, as_callback(progress)
        )
        if unconverged:
            cause = (
                "the atoms cannot reach epsilon" if lam is None else "rounding stalled the lasso"
            )
            message = f"{cause} for {len(unconverged)} signals, the first in row {unconverged[0]}"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        # SciPy's constructor checks its arrays, which takes longer than coding a signal.
        codes = copy.copy(_no_codes(len(starts) - 1, self._native.count()))
        codes.data = values.astype(np.float32) if table.grids[0][0].dtype.char == "f" else values
        index = np.int32 if len(values) < 2**31 else np.int64
        codes.indices = atoms.view(np.int32).astype(index, copy=False)
        codes.indptr = starts.astype(index)
        return codes


@lru_cache(maxsize=4)
def _no_codes(signals: int, atoms: int) -> "csr_array[Any, Any]":
    from scipy.sparse import csr_array  # Slow to import.

    return csr_array((signals, atoms))


def load(path: str | PathLike[str]) -> Any:
    """Return the model in an ``.npz`` file, of whichever kind it is. No code in it is run."""
    return _of_its_kind(_core.learn.Model.load(path))


def as_patterns(
    value: object, name: str, patch_size: PatchSize | None = None
) -> tuple[Array, Shape | None]:
    """Return a model's matrix and patch shape as the core takes them."""
    array = as_array(value, name)
    if array.dtype.kind == "c":
        raise TypeError(f"{name} must be real: models hold no complex numbers")
    if array.ndim != 2:
        raise ValueError(f"{name} must have two axes, but has shape {array.shape}")
    axes = 1 if isinstance(patch_size, int | np.integer) and patch_size == array.shape[1] else 2
    shape = None if patch_size is None else as_patch_shape(patch_size, axes)
    return contiguous(array, working_dtype(array.dtype)), shape


def _from_bytes(contents: bytes) -> Model:
    return _of_its_kind(_core.learn.Model.from_bytes(contents))


def _of_its_kind(native: _core.learn.Model) -> Model:
    return Model._kinds[native.kind()]._wrap(native)
