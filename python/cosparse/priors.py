"""priors."""

__all__: list[str] = []
