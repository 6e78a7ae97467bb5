"""Noise of each kind is learned, and removed."""

import pickle
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage, signal
from skimage import data

import cosparse as cs
from cosparse import noise as models
from scenes import as_jpeg, colour_scene, noisy, rms, scattered, scene, tones

SCENE = scene(128, 160)
PHOTOGRAPH = data.stereo_motorcycle()[0][100:292, 250:442].mean(axis=-1)


def counts(rates, seed=0):
    return np.random.default_rng(seed).poisson(rates).astype(float)


def correlated(shape, widths, level, seed=0):
    field = ndimage.gaussian_filter(noisy(np.zeros(shape), 1, seed), widths)
    return field * level / field.std()


def as_white(observed, **options):
    return cs.denoise(observed, noise="white", **options)


@pytest.mark.parametrize("clean", [SCENE, PHOTOGRAPH, colour_scene(128, 160), tones(20_000)])
@pytest.mark.parametrize("level", [5, 25])
def test_white_noise_is_taken_for_nothing_else(clean, level):
    found = models.learn(noisy(clean, level))
    assert found.kinds == ("white",)
    assert found.std() == pytest.approx(level, rel=0.1)


@pytest.mark.parametrize(("gain", "read", "offset"), [(4, 0, 0), (0.7, 3, 0), (3, 0, 500)])
def test_photon_noise_is_learned_and_removed(gain, read, offset):
    observed = noisy(gain * counts(SCENE / gain), read) + offset
    found, means = models.learn(observed), np.array([60, 200])
    assert found.kinds == ("poisson_gaussian",)
    np.testing.assert_allclose(found.std(means + offset), np.sqrt(gain * means + read**2), 0.08)
    assert rms(cs.denoise(observed) - offset - SCENE) < rms(as_white(observed) - offset - SCENE)


@pytest.mark.parametrize("peak", [1, 2, 10])
def test_a_photon_or_two_keep_their_light_and_make_none_negative(peak):
    rates = (SCENE / SCENE.max()) ** 2 * peak
    observed = counts(rates)
    assert models.learn(observed) == models.PoissonGaussian(1)
    restored = cs.denoise(observed)
    assert restored.min() >= 0
    assert restored.mean() == pytest.approx(rates.mean(), rel=0.06)
    blurs = (ndimage.gaussian_filter(observed, width) for width in (1, 2, 3, 4, 6))
    assert rms(restored - rates) < min(rms(blur - rates) for blur in blurs)


def test_stains_with_their_own_gains_are_told_apart():
    gains = np.array([1, 4, 12])
    found = models.learn(gains * counts(colour_scene(128, 160).clip(1) / gains))
    assert [own.parameters["gain"] for own in found.channels] == pytest.approx(gains, rel=0.15)


@pytest.mark.parametrize(
    ("clean", "widths"),
    [(SCENE, 0.7), (SCENE, 1.2), (SCENE, (0, 1.5)), (colour_scene(128, 160), (1, 1, 0))],
)
def test_noise_that_is_correlated_in_space(clean, widths):
    observed = clean + correlated(clean.shape, widths, 10)
    found = models.learn(observed)
    assert "correlated" in found.kinds
    assert found.std() == pytest.approx(10, rel=0.25)
    assert rms(cs.denoise(observed) - clean) < 0.6 * rms(as_white(observed) - clean)


@pytest.mark.parametrize("pole", [0.9, -0.8])
def test_noise_that_is_correlated_in_time(pole):
    clean = tones(30_000)
    observed = clean + signal.lfilter([1], [1, -pole], noisy(0 * clean, 6))
    power = 36 / abs(1 - pole * np.exp(1j * np.linspace(0, np.pi, 200))) ** 2
    told = rms(cs.denoise(observed, noise=models.Correlated(power)) - clean)
    assert told < 0.7 * rms(as_white(observed) - clean)
    assert rms(cs.denoise(observed) - clean) < 1.5 * told


def test_noise_that_is_common_to_the_channels():
    clean = SCENE[:64, :80, None] * [1, -0.5, 0.3, -0.8, 0.2]
    observed, truth = noisy(clean, 1) + noisy(0 * clean[..., :1], 20, seed=2), 400 + np.eye(5)
    found = models.learn(observed, channel_axis=2).parameters
    mixing = found["mixing"].reshape(5, 5)
    np.testing.assert_allclose(found["std"] ** 2 * mixing * found["power"] @ mixing.T, truth, 0.15)
    alone = rms(as_white(observed, channel_axis=2) - clean)
    variances, axes = np.linalg.eigh(truth)
    for model in None, models.Correlated(mixing=axes * np.sqrt(variances)):
        assert rms(cs.denoise(observed, noise=model, channel_axis=2) - clean) < 0.8 * alone


@pytest.mark.parametrize(
    ("shape", "width"), [((160, 160), 1.5), ((300, 300), 5), ((40, 50, 60), 3)]
)
def test_a_smooth_random_field_is_signal(shape, width):
    field = correlated(shape, width, 40)
    assert rms(cs.denoise(noisy(field, 4, seed=1)) - field) < 1.05 * rms(
        as_white(noisy(field, 4, seed=1)) - field
    )


@pytest.mark.parametrize(("fine", "coarse"), [(1, 25), (1.5, 40)])
def test_a_random_field_on_a_larger_one_is_signal(fine, coarse):
    field = correlated((300, 300), fine, 10) + correlated((300, 300), coarse, 40, seed=3)
    assert rms(cs.denoise(field) - field) < 1


GROUND = ndimage.gaussian_filter(scene(256, 256), 1)
GRAIN = correlated(GROUND.shape, 0.8, 1)


@pytest.mark.parametrize("bend", [0.2, -0.2])
def test_lopsided_grain_is_texture_and_gaussian_grain_is_noise(bend):
    assert cs.estimate_noise(GROUND + 8 * GRAIN) == pytest.approx(8, rel=0.2)
    sand = GROUND + 8 * np.expm1(bend * GRAIN) / bend
    assert rms(cs.denoise(sand) - sand) < 1


def test_grain_with_heavy_tails_is_texture():
    signs = np.random.default_rng(0).choice([-1.0, 0, 1], GROUND.shape, p=[0.06, 0.88, 0.06])
    specks = ndimage.gaussian_filter(signs, 0.7)
    gravel = GROUND + 8 * specks / specks.std()
    assert rms(cs.denoise(gravel) - gravel) < 1.5


def test_grain_that_keeps_the_hue_is_texture_and_grey_grain_is_noise():
    light = GROUND[..., None] * [1.2, 1, 0.4]
    lawn = noisy(light * (1 + 0.08 * GRAIN[..., None]), 0.5)
    assert rms(cs.denoise(lawn) - lawn) < 1
    assert cs.estimate_noise(noisy(light + 8 * GRAIN[..., None], 0.5)) == pytest.approx(8, rel=0.2)


def test_clipping_does_not_make_noise_texture():
    light = np.maximum(GROUND - 130, 10)
    observed = (light + 8 * GRAIN).clip(0)
    assert cs.estimate_noise(observed) == pytest.approx(rms(observed - light), rel=0.25)


def test_a_random_walk_is_signal():
    walk = noisy(np.zeros(20_000), 1).cumsum()
    assert models.learn(noisy(walk, 2, seed=1)).kinds == ("white",)


def test_a_held_chord_is_signal():
    rng, t = np.random.default_rng(0), np.arange(60_000)
    partials = np.sin(rng.uniform(0.2, 1.4, (60, 1)) * t + rng.uniform(0, 7, (60, 1)))
    chord = partials.sum(axis=0) + 20 * np.sin(0.03 * t)
    assert rms(cs.denoise(noisy(chord, 0.5)) - chord) < 0.5


def test_a_lawn_beside_smooth_detail_is_no_noise():
    garden = ndimage.gaussian_filter(PHOTOGRAPH, 1)
    garden[:50] = noisy(garden[:50], 15)
    assert cs.estimate_noise(noisy(garden, 0.5, seed=1)) < 1


@pytest.mark.parametrize(("quality", "crop"), [(30, 0), (75, 0), (50, 3)])
def test_what_jpeg_leaves(quality, crop):
    observed, clean = as_jpeg(PHOTOGRAPH, quality)[crop:, crop:], PHOTOGRAPH[crop:, crop:]
    # The standard's table starts with 11, 12, 12, 10 and 14.
    step = 11.8 * (50 / quality if quality < 50 else 2 - quality / 50)
    assert models.learn(observed).parameters["step"] == pytest.approx(step, rel=0.1)
    assert rms(cs.denoise(observed) - clean) < 0.95 * rms(observed - clean)


def test_a_staircase_is_rounding_but_labels_and_ramps_are_exact():
    smooth = ndimage.gaussian_filter(SCENE, 6)
    steps = 8 * np.round(smooth / 8)
    assert models.learn(steps).parameters["step"] == 8
    assert rms(cs.denoise(steps) - smooth) < 0.7 * rms(steps - smooth)
    labels = np.random.default_rng(0).integers(40, size=(8, 8)).repeat(16, 0).repeat(16, 1)
    for exact in labels, np.arange(3000):
        np.testing.assert_allclose(cs.denoise(exact), exact, atol=1e-3)


def test_clipping_biases_neither_shadows_nor_highlights():
    clean = np.where(SCENE > 100, 245.0, 8.0)
    observed = noisy(clean, 25).clip(0, 255)
    found = models.learn(observed)
    assert (found.parameters["low"], found.parameters["high"]) == (0, 255)
    errors = cs.denoise(observed, noise=models.White(25) + models.Clipped(0, 255)) - clean
    assert abs(errors[clean < 100].mean()) < 2 > abs(errors[clean > 100].mean())


def with_scale_bar(image):
    return np.r_[np.tile(np.arange(image.shape[1]), (12, 1)), image[12:]]


def with_highlight(image):
    return np.where(np.arange(len(image))[:, None] < 40, 250 + (image - PHOTOGRAPH) / 20, image)


def masked(image):
    return image * (np.hypot(*np.mgrid[-96:96, -96:96]) < 30)


@pytest.mark.parametrize("change", [with_scale_bar, with_highlight, masked])
def test_the_noise_of_the_rest_is_still_found(change):
    assert cs.estimate_noise(change(noisy(PHOTOGRAPH, 15))) == pytest.approx(15, rel=0.12)


@pytest.mark.parametrize("clean", [tones(5000), SCENE])
def test_a_steep_trend_changes_nothing(clean):
    trend, observed = 1e5 * sum(np.indices(clean.shape)), noisy(clean, 10)
    assert cs.estimate_noise(observed + trend) == pytest.approx(10, rel=0.1)
    assert rms(cs.denoise(observed + trend) - trend - clean) < 1.1 * rms(
        cs.denoise(observed) - clean
    )


@pytest.mark.parametrize("value", [2000, 1e12, 1e200])
@pytest.mark.parametrize(
    "observed", [noisy(SCENE, 10), 4 * counts(SCENE / 4), SCENE + correlated(SCENE.shape, 1, 10)]
)
def test_one_wild_sample_stays_and_affects_only_its_surroundings(observed, value):
    wild, far = observed.copy(), np.ones(SCENE.shape, bool)
    wild[60, 80], far[36:84, 56:104] = value, False
    restored = cs.denoise(wild)
    assert restored[60, 80] == pytest.approx(value, rel=0.3)
    assert rms((restored - SCENE)[far]) < 1.15 * rms((cs.denoise(observed) - SCENE)[far])


def test_outliers_go_when_the_model_has_them():
    hit = scattered(SCENE.shape, 0.03)
    observed = np.where(hit, 400, noisy(SCENE, 8))
    assert rms(cs.denoise(observed, noise=models.Outliers()) - SCENE) < 4


def test_holes_get_the_signal_without_its_noise():
    observed, missing = noisy(SCENE, 20), scattered(SCENE.shape, 0.02)
    exact = rms((cs.inpaint(observed, missing, noise=models.White(0)) - SCENE)[missing])
    for model in None, models.White(20):
        filled = cs.inpaint(observed, missing, noise=model)
        np.testing.assert_array_equal(filled[~missing], observed[~missing])
        assert rms((filled - SCENE)[missing]) < 0.8 * exact


def test_a_model_prints_plots_and_pickles(tmp_path):
    observed = 4 * counts(SCENE / 4).clip(0, 50)
    found = models.learn(observed)
    assert re.fullmatch(r"poisson_gaussian\(gain=.{1,30}\) \+ clipped\(high=200\)", str(found))
    copy = pickle.loads(pickle.dumps(found))
    assert (copy, copy.svg, copy.std()) == (found, found.svg, found.std())
    *photons, high = (
        found.parameters.get(key, 0) for key in ("gain", "read_std", "offset", "high")
    )
    assert models.Noise(found.text) == models.PoissonGaussian(*photons) + models.Clipped(high=high)
    np.testing.assert_array_equal(cs.denoise(observed, noise=copy), cs.denoise(observed))
    found.save_plot(tmp_path / "noise.svg")
    assert "brightness" in "".join(ElementTree.parse(tmp_path / "noise.svg").getroot().itertext())


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_no_kind_depends_on_the_units(unit):
    for observed in 4 * counts(SCENE / 4), SCENE + correlated(SCENE.shape, 1, 10):
        assert rms(cs.denoise(unit * observed) / unit - cs.denoise(observed)) < 0.05
        assert ElementTree.fromstring(models.learn(unit * observed).svg) is not None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise": "pink"}, "no noise is called"),
        ({"noise": "white(std=-1)"}, "not negative"),
        ({"noise": "white", "noise_std": 1}, "not both"),
        ({"noise": models.Correlated(np.ones(5))}, "has 1 axes, but the data has 2"),
        ({"noise": models.Correlated(mixing=np.eye(2))}, "mixes 2 sources"),
        ({"noise": models.Channels([models.White(1)] * 2)}, "each of 2 channels"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        cs.denoise(SCENE, **options)


def test_bad_models_are_refused():
    with pytest.raises(TypeError, match="noise_std"):
        cs.denoise(SCENE, noise=3.0)
    with pytest.raises(ValueError, match="real data"):
        cs.denoise(1j * SCENE, noise=models.PoissonGaussian(1))
    with pytest.raises(ValueError, match="has an inverse"):
        models.Correlated(mixing=np.ones((2, 2)))
    with pytest.raises(ValueError, match="low must be below high"):
        models.Clipped(3, 2)


def test_the_commands_report_take_and_plot_a_model(cli):
    observed = counts(SCENE)
    np.save("frame.npy", observed)
    summary = cli("denoise frame.npy -o clean.npy")
    assert summary["noise"] == "poisson_gaussian(gain=1)"
    assert (
        cli.run(["denoise", "frame.npy", "--noise", summary["noise_model"], "-o", "again.npy"])[0]
        == 0
    )
    np.testing.assert_array_equal(np.load("again.npy"), cs.denoise(observed))
    assert cli("analyze frame.npy --plot frame.svg")["noise"] == summary["noise"]
    assert "noise: poisson-gaussian" in "".join(ElementTree.parse("frame.svg").getroot().itertext())
    assert "no noise is called" in cli.error("denoise frame.npy --noise pink -o other.npy")


@pytest.mark.parametrize(("size", "paper", "ink"), [(9, 255, 0), (12, 235, 30), (18, 20, 200)])
def test_print_on_a_blank_page_is_no_noise(size, paper, ink):
    page, font = Image.new("L", (300, 200), paper), ImageFont.load_default(size)
    lines = "\n".join(["Pack my box with five dozen liquor jugs. " * 2] * 12)
    ImageDraw.Draw(page).multiline_text((10, 10), lines, ink, font, spacing=2)
    clean = np.asarray(page, float)
    assert abs(cs.denoise(clean) - clean).max() < 1
    assert cs.estimate_noise(clean + np.random.default_rng(0).normal(0, 5, clean.shape)) > 4
