from cosparse._decoders import Settings
from cosparse._recovery import Problem, Reports

from .operators import Native

def decode(
    problem: Problem,
    prior: tuple[Native, bool, bool],
    name: str,
    values: list[float],
    settings: Settings,
) -> Reports: ...
