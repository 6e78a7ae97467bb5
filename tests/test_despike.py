"""Spikes go, and nothing else changes."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import cosparse as cs
from scenes import colour_scene, noisy, rms, scattered, scene, stars, tones, volume

PHOTOGRAPH = data.stereo_motorcycle()[0][100:228, 250:378].mean(axis=-1).round()


@pytest.mark.parametrize("share", [0.01, 0.1, 0.3])
def test_salt_and_pepper_is_repaired_nearly_as_if_its_places_were_known(share):
    hit = scattered(PHOTOGRAPH.shape, share)
    observed = np.where(hit, 255 * scattered(hit.shape, 0.5, seed=3), PHOTOGRAPH)
    repaired = cs.despike(observed)
    assert np.mean((repaired != observed)[~hit]) < 0.002
    assert rms(repaired - PHOTOGRAPH) < 1.5 * rms(cs.inpaint(observed, hit) - PHOTOGRAPH)


@pytest.mark.parametrize("clean", [scene(), colour_scene(), volume(), tones() / 10, 1j * scene()])
def test_hot_samples_alone_are_changed(clean):
    observed, hit = noisy(clean, 1), scattered(clean.shape, 0.003)
    repaired = cs.despike(observed + 900 * hit)
    np.testing.assert_array_equal(repaired[~hit], observed[~hit])
    assert abs(repaired - clean)[hit].mean() < 4


@pytest.mark.parametrize("width", [0.9, 2])
def test_cosmic_rays_go_and_stars_stay(width):
    rng = np.random.default_rng(0)
    sky = rng.poisson(ndimage.gaussian_filter(stars(), width) + 100).astype(float)
    rays, along = np.zeros(sky.shape), np.arange(24)
    rays[4 + along // 3, 30 + along] = rng.uniform(1000, 4000, 24)
    rays[5 + along // 3, 30 + along] = rng.uniform(100, 900, 24)
    rays[80, 3:5] = 3000
    repaired = cs.despike(sky + rays)
    assert abs(repaired - sky)[rays > 0].sum() < 0.05 * rays.sum()
    far = ~ndimage.binary_dilation(rays > 0, np.ones((5, 5)))
    np.testing.assert_array_equal(repaired[far], sky[far])


@pytest.mark.parametrize(
    "clean",
    [
        PHOTOGRAPH,
        noisy(scene(), 20),
        np.random.default_rng(0).poisson(scene() / 100),
        np.random.default_rng(0).poisson(0.05, (90, 90)),
        255 * (data.text() < 80),
    ],
)
def test_data_without_spikes_is_unchanged(clean):
    np.testing.assert_array_equal(cs.despike(clean), clean)


def test_the_command_says_how_many_it_repaired(cli):
    observed = noisy(scene(50, 80), 1)
    observed[[5, 20], [7, 60]] = 5000
    np.save("frame.npy", observed)
    assert cli("despike frame.npy -o whole.npy")["noise"] == "outliers(share=0.0005)"
    np.testing.assert_array_equal(np.load("whole.npy"), cs.despike(observed))
