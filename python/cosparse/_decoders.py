"""_decoders."""

__all__: list[str] = []
