"""Passing for one of PyLops's operators, without importing PyLops.

Several of its solvers stack, add or weight an operator, and take whatever is not of their own class
for an array.
"""

import sys
from typing import Any

_FIXED = {"explicit": False, "forceflat": None, "name": "A"}


def _their_class() -> Any:
    return getattr(sys.modules.get("pylops"), "LinearOperator", None)


def enrol(cls: type) -> None:
    """Make the class count as a PyLops operator, if PyLops is in use."""
    theirs = _their_class()
    if theirs is not None and not issubclass(cls, theirs):
        theirs.register(cls)


def borrow(operator: Any, name: str) -> Any:
    """Return an attribute that PyLops's operators have and ours do not."""
    if name == "clinear":
        return operator._is_complex_linear()
    if name in _FIXED:
        return _FIXED[name]
    theirs = _their_class()
    is_ours = name.startswith("__") or hasattr(type(operator), name)
    if theirs is not None and not is_ours and hasattr(theirs, name):
        return getattr(theirs(operator), name)
    # Raises the usual error, or that of our own property.
    return object.__getattribute__(operator, name)
