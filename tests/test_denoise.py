import numpy as np
import pytest
import scipy.fft

import cosparse as cs
from scenes import colour_scene, noisy, rms, scattered, scene, tones, volume

CLEAN = {"image": scene(), "colour": colour_scene(), "volume": volume(), "signal": tones()}


def cosines():
    line = scipy.fft.dct(np.eye(8), axis=0, norm="ortho")
    return np.kron(line, line)


@pytest.mark.parametrize("name", CLEAN)
@pytest.mark.parametrize("level", [3, 25])
def test_the_level_is_found_and_the_noise_removed(name, level):
    observed = noisy(CLEAN[name], level)
    estimate = cs.estimate_noise(observed)
    assert estimate == pytest.approx(level, rel=0.12)
    restored = cs.denoise(observed)
    assert rms(restored - CLEAN[name]) < 0.45 * level
    np.testing.assert_allclose(
        restored, cs.denoise(observed, noise_std=estimate), atol=0.02 * level
    )


@pytest.mark.parametrize("name", CLEAN)
def test_clean_data_comes_back_all_but_unchanged(name):
    assert rms(cs.denoise(CLEAN[name]) - CLEAN[name]) < 0.2
    np.testing.assert_array_equal(cs.denoise(CLEAN[name], noise_std=0), CLEAN[name])


@pytest.mark.parametrize("level", [1e-1, 1e-3, 1e-9])
def test_faint_noise_is_made_no_worse(level):
    clean = noisy(scene(), 10, seed=5)
    assert rms(cs.denoise(noisy(clean, level), noise_std=level) - clean) < 1.1 * level


def test_a_level_far_too_high_only_smooths():
    restored = cs.denoise(scene() / 255, noise_std=1e6)
    assert 0 < restored.min() < restored.max() < 1


def test_clipped_and_blank_regions_do_not_hide_the_noise():
    clean = scene(128, 128)
    clean[:, :48] = 0
    assert cs.estimate_noise(noisy(clean, 15).clip(0, 255)) == pytest.approx(15, rel=0.1)
    assert cs.estimate_noise(noisy(clean, 15) * (clean > 0)) == pytest.approx(15, rel=0.1)


def test_the_edges_of_a_small_picture_are_not_taken_for_noise():
    y, x = np.mgrid[-1:1:63j, -1:1:65j]
    rings = (x**2 + y**2 < 0.7) - 0.5 * ((x - 0.2) ** 2 + y**2 < 0.1)
    assert cs.estimate_noise(noisy(rings, 0.01)) == pytest.approx(0.01, rel=0.15)


def test_a_clean_drawing_has_no_noise():
    drawing = 255.0 * (scene(128, 128) > 128)
    np.testing.assert_allclose(cs.denoise(drawing), drawing, atol=0.5)


def test_colours_are_denoised_together_and_alpha_is_kept():
    clean = colour_scene()
    observed = noisy(clean, 20)
    together = cs.denoise(observed, noise_std=20, channel_axis=-1)
    apart = np.stack([cs.denoise(observed[..., i], noise_std=20) for i in range(3)], axis=-1)
    assert rms(together - clean) < 0.95 * rms(apart - clean)
    first = cs.denoise(np.moveaxis(observed, -1, 0), noise_std=20, channel_axis=0)
    np.testing.assert_array_equal(np.moveaxis(first, 0, -1), together)
    rgba = np.dstack([observed, noisy(clean[..., 0], 9)])
    np.testing.assert_array_equal(
        cs.denoise(rgba, noise_std=20, channel_axis=2), np.dstack([together, rgba[..., 3]])
    )
    with pytest.raises(ValueError, match="channel_axis"):
        cs.denoise(rgba)


def test_a_grey_picture_stored_as_colour_is_denoised_as_well_as_a_grey_one():
    observed = noisy(scene(), 20)
    restored = cs.denoise(np.dstack([observed] * 3))
    assert rms(restored - cs.denoise(observed)[..., None]) < 0.3


def test_other_channels_each_have_their_own_level():
    leads = np.stack([noisy(tones(), 10), 1e-3 * noisy(tones(), 20)], axis=1)
    restored = cs.denoise(leads, channel_axis=1)
    np.testing.assert_array_equal(restored[:, 1], cs.denoise(leads[:, 1]))


@pytest.mark.parametrize("model", [cs.AnalysisOperator, cs.Dictionary])
def test_patch_models_denoise(model):
    observed = noisy(scene(), 20)
    restored = cs.denoise(observed, prior=model(cosines(), patch_size=8))
    assert rms(restored - scene()) < 9
    np.testing.assert_array_equal(cs.denoise(observed, prior=model(cosines())), restored)
    with pytest.raises(ValueError, match="patches of shape"):
        cs.denoise(tones(), prior=model(cosines(), patch_size=8))


@pytest.mark.parametrize(
    ("clean", "cut"), [(scene(40, 1000), np.s_[:, 200:800]), (tones(120_000), np.s_[40_960:80_000])]
)
def test_tiles_leave_no_seam(clean, cut):
    # The whole is cut in its middle, and the piece is small enough to be one tile.
    observed = noisy(clean, 20)
    whole, piece = (cs.denoise(each, noise_std=20) for each in (observed, observed[cut]))
    quarter = piece.shape[-1] // 4
    assert abs(whole[cut] - piece)[..., quarter:-quarter].max() < 0.2


@pytest.mark.parametrize(("gains", "levels"), [([1, 1e-3, 1e3], 10), (1, [2, 2, 25])])
def test_no_colour_is_spoilt_by_a_larger_or_noisier_one(gains, levels):
    clean = colour_scene()
    found = cs.denoise(noisy(clean, np.array(levels)) * gains) / gains
    assert np.all((found - clean).std(axis=(0, 1)) < 0.6 * np.array(levels))


def test_colours_in_other_units_are_inpainted_as_well():
    clean, gains = colour_scene(32, 32), np.array([1, 1e-3, 1e3])
    missing = scattered(clean.shape[:2], 0.5)
    errors = (cs.inpaint(clean * gains, missing) / gains - clean).std(axis=(0, 1))
    assert np.all(errors < 1.5 * (cs.inpaint(clean, missing) - clean).std(axis=(0, 1)))


@pytest.mark.parametrize("store", [lambda grey: np.dstack([grey] * 3), lambda grey: grey + 0j])
def test_a_given_level_goes_where_the_noise_is(store):
    clean, image = store(scene()), store(noisy(scene(), 10))
    assert rms(cs.denoise(image, noise_std=10) - clean) < 1.1 * rms(cs.denoise(image) - clean)


@pytest.mark.parametrize("axis", [0, 2])
def test_a_fourth_channel_that_is_as_noisy_as_the_rest_is_no_alpha(axis):
    clean = np.stack([scene(40, 40, seed) for seed in range(4)], axis)
    errors = np.moveaxis(cs.denoise(noisy(clean, 10), channel_axis=axis) - clean, axis, 0)
    assert rms(errors[3]) < 5
