"""_analysis."""

__all__: list[str] = []
