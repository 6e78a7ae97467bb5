"""_recover."""

__all__: list[str] = []
