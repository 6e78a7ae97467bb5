"""Recover signals and images from too few, noisy or incomplete measurements."""

# ruff: noqa: F401, F403
import importlib
from types import ModuleType

from . import _core, operators, priors
from ._analysis import *
from ._compressibility import *
from ._decoders import *
from ._learn import *
from ._progress import Progress
from ._recover import *
from ._recovery import ConvergenceWarning, Recovery
from ._restore import *
from ._threads import get_num_threads, set_num_threads

__version__ = _core.VERSION


def __getattr__(name: str) -> ModuleType:
    # These need optional packages, so they load on first use.
    if name in ("sklearn", "dask"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
