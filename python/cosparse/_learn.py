"""_learn."""

__all__: list[str] = []
