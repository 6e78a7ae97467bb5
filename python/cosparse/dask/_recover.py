"""Recover many signals that were measured alike."""

import sys
import uuid
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import ArrayLike

from .. import _recover
from .._arrays import Array, DType, Shape, as_rows, working_dtype
from .._noise import NoiseArgument
from .._recovery import ConvergenceWarning, Recovery
from .._restore import ModelArgument
from ..operators import as_basis, as_operator
from ..priors import MultivariateLomax, Prior
from ._graph import Graph, Key, Span, as_chunked, refuse_nonfinite

_PIECES = 64
"""The number of tasks for a batch that is not chunked yet."""


class LazyRecovery:
    """A batch of recoveries that are yet to be computed.

    ``x``, ``std``, ``noise_std``, ``residual_norm`` and ``statuses`` are Dask arrays with the
    batch on their last axis. What a prior does not give is NaN. Compute several together, with
    ``dask.compute``, to solve each problem once.
    """

    def __init__(self, graph: Graph, parts: list[Key], signal: Shape, dtype: DType) -> None:
        self._graph, self._parts = graph, parts

        def gathered(name: str, shape: Shape, dtype: DType) -> da.Array:
            lengths = (*((side,) for side in shape), graph.lengths[-1])
            field = partial(_field, name=name, shape=shape, dtype=dtype)
            return graph.array(name, parts, dtype, lengths, field)

        self.x = gathered("x", signal, dtype)
        self.std = gathered("std", signal, np.finfo(dtype).dtype)
        self.noise_std = gathered("noise_std", (), np.dtype(float))
        self.residual_norm = gathered("residual_norm", (), np.dtype(float))
        self.statuses = gathered("statuses", (), np.dtype("U16"))

    @property
    def converged(self) -> da.Array:
        """Whether every problem converged, as a lazy boolean."""
        everywhere: da.Array = (self.statuses == "converged").all()
        return everywhere

    def compute(self) -> Recovery:
        """Solve every problem, and return what `cosparse.recover` would for the whole batch."""
        return _joined(self._graph.compute(self._parts))

    def __repr__(self) -> str:
        return f"LazyRecovery(x={self.x!r})"


def recover(
    A: object,
    y: object,
    *,
    basis: object = None,
    prior: Prior | MultivariateLomax | ModelArgument = None,
    noise: NoiseArgument = None,
    noise_std: float | None = None,
    nonnegative: bool = False,
    groups: ArrayLike | None = None,
    max_iter: int | None = None,
) -> LazyRecovery:
    """Spread `cosparse.recover` over a batch, the last axis of ``y``: one task for each chunk.

    ``A`` and ``basis`` are sent whole to each worker. A problem that does not converge warns, on
    the client too.
    """
    operator, measured = as_operator(A), as_chunked(y, "y")
    stand_in = np.broadcast_to(False, measured.shape)
    if not as_rows(stand_in, operator.output_shape, operator.shape[0], "y")[1]:
        raise ValueError("y holds one problem, which cannot be spread: use cosparse.recover")
    lengths = measured.chunks[-1] if isinstance(y, da.Array) else -(-measured.shape[-1] // _PIECES)
    if isinstance(lengths, tuple):
        lengths = tuple(length for length in lengths if length)
    measured = measured.rechunk((-1,) * (measured.ndim - 1) + (lengths,))
    transform = None if basis is None else as_basis(basis, operator.input_shape)
    operands = [each._least_dtype for each in (operator, transform) if each is not None]
    # A user's operator may change, so two calls never share their results.
    graph = Graph(measured, uuid.uuid4().hex)
    options = {"basis": transform, "prior": prior, "noise": noise, "noise_std": noise_std}
    limits = {"nonnegative": nonnegative, "groups": groups, "max_iter": max_iter}
    job = graph.share("job", {"A": operator, **options, **limits})
    parts = [graph.add("recover", _solve, job, graph.read(at), at=at) for _, at in graph.chunks()]
    return LazyRecovery(
        graph, parts, operator.input_shape, working_dtype(measured.dtype, *operands)
    )


def _solve(job: dict[str, Any], y: Array, at: Span) -> Recovery:
    refuse_nonfinite(y, "y", at)
    recovery = _recover.recover(y=y, **job)
    if not recovery.converged and (warn := _client_warner()) is not None:
        first, last = at[-1][0], at[-1][1] - 1
        warn(
            f"a solve among {first} to {last} did not converge ({recovery.status})",
            ConvergenceWarning,
        )
    return recovery


def _client_warner() -> Callable[..., None] | None:
    """Return the function that warns the clients, if this is a worker of a cluster."""
    distributed = sys.modules.get("distributed")
    if distributed is None:
        return None
    try:
        distributed.get_worker()
    except ValueError:
        return None
    warn: Callable[..., None] = distributed.warn
    return warn


def _field(recovery: Recovery, name: str, shape: Shape, dtype: DType) -> Array:
    value = getattr(recovery, name)
    if value is None:
        return np.full((*shape, len(recovery.statuses)), np.nan, dtype)
    return np.asarray(value, dtype)


def _joined(parts: list[Recovery]) -> Recovery:
    joined: dict[str, Any] = {}
    for field in fields(Recovery):
        values = [getattr(part, field.name) for part in parts]
        if field.name == "status":
            joined["status"] = next((each for each in values if each != "converged"), "converged")
        elif field.name == "method":
            joined["method"] = ", ".join(dict.fromkeys(", ".join(values).split(", ")))
        elif field.name == "_effects":
            joined["_effects"] = [each for batch in values for each in batch]
        elif field.name in ("prior", "band_priors", "statuses", "noise") and any(values):
            # A part in which no problem has a prior holds one blank for all.
            batches = (v or (v,) * len(p.statuses) for v, p in zip(values, parts, strict=True))
            joined[field.name] = tuple(each for batch in batches for each in batch)
        elif all(isinstance(value, np.ndarray) for value in values):
            joined[field.name] = np.concatenate(values, axis=-1)
        else:
            joined[field.name] = () if field.name == "band_priors" else None
    return Recovery(**joined)
