"""Phantoms of ellipses, whose line integrals are known exactly."""

import numpy as np

# Each ellipse's value, half axes, centre and turn. Lengths are in units of the phantom's radius.
BODY = [
    (1.0, 0.8, 0.62, 0.08 - 0.05j, 0.4),
    (-0.5, 0.62, 0.45, 0.1 - 0.02j, 0.5),
    (0.6, 0.2, 0.12, -0.2 - 0.1j, 1.3),
    (-0.4, 0.16, 0.16, 0.35 + 0.15j, 0),
]
VIAL = [(1.0, 0.8, 0.8, 0, 0), (-0.9, 0.7, 0.7, 0, 0)]
FINE = np.arange(-3, 4, 2) / 8
"""Where a pixel or a detector is sampled."""


def picture(side, radius=None, ellipses=BODY):
    """Each pixel's mean. The radius is in pixels, and by default half the side."""
    ticks = ((np.arange(side) - (side - 1) / 2)[:, None] + FINE).ravel() / (radius or side / 2)
    plane, image = ticks - 1j * ticks[:, None], 0
    for value, width, height, centre, turn in ellipses:
        own = (plane - centre) * np.exp(-1j * turn)
        image = image + value * (np.hypot(own.real / width, own.imag / height) <= 1)
    return image.reshape(side, len(FINE), side, len(FINE)).mean(axis=(1, 3))


def sinogram(angles, detectors, center=None, source_distance=None, radius=None, ellipses=BODY):
    """Each detector's mean of the exact line integrals."""
    radius = radius or detectors / 2
    offsets = np.arange(detectors) - ((detectors - 1) / 2 if center is None else center)
    offsets, turns = offsets[:, None] + FINE, np.exp(1j * np.asarray(angles))[:, None, None]
    directions = offsets / source_distance + 1j if source_distance else 1j
    points, directions, total = offsets * turns / radius, directions / abs(directions) * turns, 0
    for value, width, height, centre, turn in ellipses:
        # In coordinates that make the ellipse a unit circle.
        p, d = (z * np.exp(-1j * turn) for z in (points - centre, directions))
        p, d = (z.real / width + 1j * z.imag / height for z in (p, d))
        miss = (p * d.conj()).imag / abs(d)
        total = total + value * radius * 2 * np.sqrt((1 - miss**2).clip(0)) / abs(d)
    return total.mean(axis=-1)


def arc(views, degrees=180):
    return np.radians(5 + np.arange(views) * degrees / views)


def error(estimate, truth):
    return np.linalg.norm(estimate - truth) / np.linalg.norm(truth)
