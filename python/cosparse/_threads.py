"""The size of the thread pool."""

from . import _core
from ._arrays import as_count


def set_num_threads(count: int | None) -> None:
    """Set how many threads work, up to 1024. Results do not depend on it.

    ``None`` restores the default: ``COSPARSE_NUM_THREADS``, or else one for each core.
    """
    _core.set_num_threads(0 if count is None else as_count(count, "count"))


def get_num_threads() -> int:
    """Return how many threads work."""
    return _core.get_num_threads()
