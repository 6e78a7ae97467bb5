"""Simulated MRI scans, whose transforms are NumPy's or a direct sum."""

import numpy as np


def coordinates(shape):
    return np.meshgrid(*(np.linspace(-1, 1, n) for n in shape), indexing="ij", sparse=True)


def phantom(shape=(64, 60)):
    """Balls within a ball, with a smooth phase."""
    axes = coordinates(shape)

    def ball(centre, radius):
        distance = np.sqrt(sum((axis - at) ** 2 for axis, at in zip(axes, centre, strict=False)))
        return np.clip((radius - distance) * max(shape) / 2, 0, 1)

    size = ball((0, 0, 0), 0.8) - 0.5 * ball((0.2, -0.3, 0.1), 0.3)
    size = size + 0.5 * ball((-0.35, 0.25, -0.1), 0.2)
    return size * np.exp(1j * (axes[-1] + axes[0] ** 2))


def coil_maps(shape=(64, 60), count=6):
    """Coils on a ring, with unit length at each pixel."""
    *depth, y, x = coordinates(shape)
    maps = []
    for index, angle in enumerate(2 * np.pi * np.arange(count) / count):
        offset = x + 1j * y - 1.7 * np.exp(1j * angle)
        maps.append(np.exp(0.6 * (-1) ** index * sum(depth)) * offset / abs(offset) ** 3)
    return np.array(maps) / np.linalg.norm(maps, axis=0)


def transform(images, axes=None):
    axes = axes or tuple(range(1, images.ndim))
    spectra = np.fft.fftn(np.fft.ifftshift(images, axes), axes=axes, norm="ortho")
    return np.fft.fftshift(spectra, axes)


def direct_sum(image, trajectory):
    """The centred orthonormal transform at any frequencies."""
    points = trajectory.reshape(-1, image.ndim)
    waves = [
        np.exp(-2j * np.pi * np.outer(along, np.arange(n) - n // 2) / n)
        for along, n in zip(points.T, image.shape, strict=True)
    ]
    sums = np.tensordot(waves[0], image, 1)
    for wave in waves[1:]:
        sums = np.einsum("pi,pi...->p...", wave, sums)
    return sums.reshape(trajectory.shape[:-1]) / np.sqrt(image.size)


def with_noise(samples, std=0.01, seed=0):
    noise = np.random.default_rng(seed).normal(size=(*samples.shape, 2)) @ [1, 1j]
    return samples + std / np.sqrt(2) * noise


def lines(side, step=3, middle=20):
    offset = np.arange(side) - side // 2
    return (offset % step == 0) | (abs(offset + 0.5) < middle / 2)


def scan(shape=(64, 60), coils=6, std=0.01):
    """The full k-space of the phantom."""
    return with_noise(transform(coil_maps(shape, coils) * phantom(shape)), std)


def spokes(side, count):
    points = np.outer(np.arange(-side, side) / 2, np.exp(1j * np.pi * np.arange(count) / count))
    return np.stack([points.real, points.imag], axis=-1)


def miss(found, truth):
    """The relative error of the magnitude."""
    assert found.shape == truth.shape
    return np.linalg.norm(abs(found) - abs(truth)) / np.linalg.norm(truth)
