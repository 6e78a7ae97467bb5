"""Denoise, inpaint, deblur, recover and learn on chunked arrays, on one machine or a cluster."""

try:
    import dask.array  # noqa: F401
except ImportError as error:
    raise ImportError("cosparse.dask needs Dask: pip install 'cosparse[dask]'") from error

from ._ct import ct
from ._learn import learn_analysis_operator, learn_dictionary
from ._mri import mri
from ._recover import LazyRecovery, recover
from ._restore import deblur, denoise, inpaint

__all__ = [
    "LazyRecovery",
    "ct",
    "deblur",
    "denoise",
    "inpaint",
    "learn_analysis_operator",
    "learn_dictionary",
    "mri",
    "recover",
]
