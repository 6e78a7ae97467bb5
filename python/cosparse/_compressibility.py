"""_compressibility."""

__all__: list[str] = []
