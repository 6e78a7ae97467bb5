"""Recover signals and images from too few, noisy or incomplete measurements."""

import importlib

from . import _core

__version__ = _core.VERSION

TYPE_CHECKING = False  # Importing `typing` for this would slow the command's start.
if TYPE_CHECKING:
    from . import dask as dask
    from . import sklearn as sklearn
    from ._public import *  # noqa: F403
else:
    # The public names load on first use, so that the command starts without NumPy.

    def __getattr__(name):
        if name in ("dask", "sklearn"):
            return importlib.import_module(f"{__name__}.{name}")
        if name == "__all__" or not name.startswith("_"):
            public = importlib.import_module(f"{__name__}._public")
            globals().update({each: getattr(public, each) for each in ["__all__", *public.__all__]})
        if name not in globals():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__():
        return [*__getattr__("__all__"), "__version__"]
