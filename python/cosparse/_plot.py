"""What the results that have a plot share."""

from os import PathLike

from . import _core


def save_svg(path: str | PathLike[str], svg: str) -> None:
    """Write a plot, whole or not at all."""
    if not str(path).lower().endswith(".svg"):
        raise ValueError(f"the plot is an SVG file, so its name must end in .svg: {path}")
    _core.priors.write_text(path, svg)
