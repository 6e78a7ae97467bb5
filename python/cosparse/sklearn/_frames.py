"""Data frames with text columns and empty cells, as the core's features."""

import sys
from typing import Any

import numpy as np

from .. import _core
from .._arrays import Array


def is_frame(value: object) -> bool:
    """Return whether the value is a pandas frame with some cells."""
    # Whoever holds one has imported pandas.
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame) and bool(value.size)


class Encoding:
    """How each column of a frame becomes features: a mean for empty cells, or categories."""

    def __init__(self, frame: Any) -> None:
        self.columns = [str(name) for name in frame.columns]
        is_text = [_is_text(column) for _, column in frame.items()]
        self.codes, self.names = _core.table.learn(self.columns, _cells(frame, is_text))

    @property
    def is_plain(self) -> bool:
        """Whether the features are just the columns."""
        return self.names == self.columns

    def apply(self, table: Any) -> Array:
        """Return the features of a frame's rows, or of anything that pandas makes a frame of."""
        import pandas as pd

        frame = pd.DataFrame(table)
        cells = _cells(frame, [isinstance(code, list) for code in self.codes])
        features = _core.table.encode(self.codes, self.columns, cells).reshape(len(frame), -1)
        is_single = all(dtype == np.float32 for dtype in frame.dtypes)
        return features.astype(np.float32) if is_single else features


def _is_text(column: Any) -> bool:
    if column.dtype.name == "category" or column.dtype.kind == "M":
        return True
    if column.dtype.kind != "O":
        return False
    # A column of text may happen to be empty in the rows that are learned from.
    return bool(column.isna().all()) or _core.table.is_text(_labels(column))


def _numbers(column: Any) -> Array:
    if column.dtype.kind in "cmM":
        raise ValueError(f"column {column.name!r} holds {column.dtype}: make it real numbers")
    try:
        return np.ascontiguousarray(column.to_numpy(float, na_value=np.nan))
    except (TypeError, ValueError) as error:
        raise ValueError(f"column {column.name!r} must hold numbers: {error}") from None


def _labels(column: Any) -> list[str]:
    # One empty cell makes floats of a column's whole numbers.
    cells = (int(x) if isinstance(x, float) and x.is_integer() else x for x in column)
    return ["" if gap else str(x).strip() for x, gap in zip(cells, column.isna(), strict=True)]


def _cells(frame: Any, is_text: list[bool]) -> list[Array | list[str]]:
    pairs = zip(frame.items(), is_text, strict=True)
    return [_labels(column) if text else _numbers(column) for (_, column), text in pairs]
