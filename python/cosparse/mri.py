"""Magnetic resonance images from raw k-space.

A learned prior can invent or erase detail. This is no medical device.
"""

from ._mri import estimate_maps, reconstruct

__all__ = ["estimate_maps", "reconstruct"]
