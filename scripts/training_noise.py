"""Noisy pictures that train the shipped image model: simulated cameras, microscopes and JPEG."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from training_pictures import VIEW, Array, Photographs, Rng, as_jpeg, as_pixels, fluorescence

import cosparse as cs

Pair = tuple[NDArray[Any], NDArray[Any]]
LUMA = np.array([0.299, 0.587, 0.114])
BAYER = np.zeros((VIEW, VIEW, 3))
BAYER[::2, ::2, 0] = BAYER[1::2, 1::2, 2] = BAYER[::2, 1::2, 1] = BAYER[1::2, ::2, 1] = 1


def spread(rng: Rng, low: float, high: float) -> float:
    """A number that is uniform on a logarithmic scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def blurred(picture: Array, width: float) -> Array:
    return np.asarray(ndimage.gaussian_filter(picture, width, axes=(0, 1), truncate=3))


def demosaiced(raw: Array, sharing: float) -> Array:
    """Interpolate each colour of a Bayer mosaic, and give it a share of the others' detail."""
    colours = raw[..., None] * BAYER
    for axis in (0, 1):
        colours = ndimage.convolve1d(colours, [0.5, 1, 0.5], axis, mode="mirror")
    colours[..., 1] = np.where(BAYER[..., 1], raw, colours[..., 1] / 2)
    near = ndimage.convolve(
        raw, np.kron([[0, 1, 0], [1, 0, 1], [0, 1, 0]], [[1, 0], [0, 0]])[:5, :5]
    )
    return np.asarray(colours + sharing * (raw - near / 4)[..., None] * (1 - BAYER))


def camera(rng: Rng, photographs: Photographs) -> Pair:
    """A sensor's noise, after all that a camera does to it. Frames are soft, and often dark."""
    clean = photographs.view(enlargement=spread(rng, 1, 3.5)) / 255 * rng.uniform(0.55, 1.05)
    grey = (clean @ LUMA)[..., None]
    clean = (grey + rng.uniform(0.5, 1.1) * blurred(clean - grey, rng.uniform(0.3, 1.2))).clip(0, 1)
    light, shot = clean**2.2, spread(rng, 2e-4, 6e-3)
    gains = BAYER @ [rng.uniform(1.2, 2.4), 1, rng.uniform(1.3, 2.6)]
    variance = shot * gains * ((light * BAYER).sum(axis=2) + gains * spread(rng, 1e-3, 3e-2))
    noise = demosaiced(np.sqrt(variance) * rng.standard_normal(gains.shape), rng.uniform(0, 0.8))
    noise += rng.uniform(0.2, 1) * (noise - noise.mean(axis=2, keepdims=True))
    toe = spread(rng, 1e-3, 2e-2)
    up, down = ((toe + (light + sign * noise).clip(0, 1)) ** (1 / 2.2) for sign in (1, -1))
    # The mean of many frames shares any bias of the tone curve, so only the odd part is noise.
    noise = (up - down) / 2
    luma = noise @ LUMA
    chroma = blurred(noise - luma[..., None], spread(rng, 0.5, 4)) * spread(rng, 0.5, 1.5)
    if rng.random() < 0.6:
        # The camera smooths what is flat, and leaves the edges and the largest specks.
        smooth = blurred(luma, rng.uniform(0.5, 1.3))
        activity = blurred((grey[..., 0] - blurred(grey[..., 0], 1.5) + luma - smooth) ** 2, 0.8)
        kept = activity / (activity + spread(rng, 0.3, 10) * luma.var())
        luma = smooth + kept * (luma - smooth)
    luma = blurred(luma, rng.uniform(0.2, 0.7))
    luma += rng.uniform(0, 1.5) * (luma - blurred(luma, rng.uniform(0.7, 1.6)))
    noise = luma[..., None] + chroma
    noisy = as_pixels(clean + noise * spread(rng, 1.8, 13) / 255 / noise.std())
    if rng.random() < 0.6:
        noisy = as_jpeg(noisy, int(rng.integers(70, 99)), int(rng.integers(3)))
    truth = (255 * clean).astype(np.float32)
    if rng.random() < 0.08:
        return np.round(noisy @ LUMA), truth @ LUMA
    return noisy, truth


def compressed(rng: Rng, photographs: Photographs) -> Pair:
    clean = photographs.view(enlargement=rng.choice([1, 1, 1.5]))
    clean = as_pixels(clean @ LUMA / 255) if rng.random() < 0.45 else clean
    return as_jpeg(clean, round(spread(rng, 6, 95)), int(rng.choice([0, 2, 2, 2]))), clean


def microscope(rng: Rng, photographs: Photographs) -> Pair:
    """Photons and a detector's own noise, which a scan may smear along its lines."""
    light = spread(rng, 8, 600) * (fluorescence(rng, photographs) + spread(rng, 0.003, 0.2))
    noise = rng.poisson(light) - light + spread(rng, 0.1, 5) * rng.standard_normal(light.shape)
    if rng.random() < 0.4:
        noise = ndimage.gaussian_filter(noise, rng.uniform(0.2, 0.7, 2))
    return (light + noise).astype(np.float32), light.astype(np.float32)


def grain(rng: Rng, photographs: Photographs) -> Pair:
    """Steady Gaussian noise with a spectrum, as of film, or of a picture that was enlarged."""
    clean = photographs.view(enlargement=rng.choice([1, 1, 2])).astype(np.float32)
    clean = clean[..., 1] if rng.random() < 0.65 else clean
    fine, coarse = rng.standard_normal((2, *clean.shape))
    noise = blurred(fine, spread(rng, 0.45, 2))
    if rng.random() < 0.5:
        other = blurred(coarse, rng.choice([0, spread(rng, 1, 4)]))
        noise += other * spread(rng, 0.05, 1) * noise.std() / other.std()
    if clean.ndim == 3:
        noise += rng.choice([0, spread(rng, 0.3, 5)]) * noise.mean(axis=2, keepdims=True)
    return (clean + noise * spread(rng, 3, 35) / noise.std()).astype(np.float32), clean


def untouched(rng: Rng, photographs: Photographs) -> Pair:
    """Some texture passes for noise, and the model should learn to leave it."""
    clean = photographs.view()
    clean = clean[..., 1] if rng.random() < 0.5 else clean
    return clean, clean


def noisy_pairs(rng: Rng, photographs: Photographs, count: int) -> list[Pair]:
    shares = {camera: 0.52, compressed: 0.22, microscope: 0.08, grain: 0.1, untouched: 0.08}
    pairs: list[Pair] = []
    while len(pairs) < count:
        source = list(shares)[rng.choice(len(shares), p=list(shares.values()))]
        noisy, clean = source(rng, photographs)
        noise = cs.noise.learn(noisy)
        # Noise that is wrongly read as white would teach the model to distrust a true level.
        is_right = abs(np.std(noisy.astype(float) - clean) - noise.std()) < 0.15 * noise.std()
        if is_right or "jpeg" in noise.text or "shape=" in noise.text:
            pairs.append((noisy, clean))
    return pairs
