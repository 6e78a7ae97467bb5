"""`denoise`, `inpaint`, `deblur` and `recover --prior`, against the Python functions."""

import numpy as np
import pytest
import scipy.ndimage
import soundfile
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import cosparse as cs

CLEAN = 60 + 120.0 * (np.hypot(*np.ogrid[-18:19, -20:23]) < 13)


def noisy(clean, deviation=10):
    return clean + deviation * np.random.default_rng(0).standard_normal(clean.shape)


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image)


def test_denoise_keeps_units_depth_and_resolution(cli):
    twelve_bits = (16 * noisy(CLEAN)).astype("u2")
    Image.fromarray(twelve_bits).save("a.png", dpi=(300, 300))
    summary = cli("denoise a.png -o b.tif")
    assert summary["noise_std"] == pytest.approx(160, rel=0.2)
    assert summary["notes"] == ["b.tif: rounded to 16-bit integers"]
    with tifffile.TiffFile("b.tif") as file:
        assert file.pages[0].resolution == pytest.approx((300, 300), rel=1e-3)
        assert file.asarray().dtype == "u2"
        assert np.std(file.asarray() - 16 * CLEAN) < 60
    for line in ["-o c.npy", "-o c.tif --float"]:
        cli(f"denoise a.png --noise-std 160 {line}")
    assert_allclose(np.load("c.npy"), cs.denoise(twelve_bits, noise_std=160), atol=0.05)
    assert_array_equal(tifffile.imread("c.tif"), np.load("c.npy"), strict=True)


@pytest.mark.parametrize("colours", [1, 3])
def test_alpha_is_kept(cli, colours):
    picture = noisy(np.dstack([CLEAN] * (colours + 1))).astype("u1")
    Image.fromarray(picture).save("a.png")
    cli("denoise a.png -o b.png")
    assert_array_equal(pixels("b.png")[..., -1], picture[..., -1])
    assert np.std(pixels("b.png")[..., 0] - CLEAN) < 4


def test_array_of_four_channels_needs_its_axis_named(cli):
    picture = noisy(np.dstack([CLEAN] * 4))
    np.save("a.npy", picture)
    assert "--channel-axis" in cli.error("denoise a.npy -o b.npy")
    cli("denoise a.npy --channel-axis -1 -o b.npy")
    assert_allclose(np.load("b.npy"), cs.denoise(picture, channel_axis=-1))


def test_sound_keeps_its_format(cli):
    tones = 0.3 * np.sin(np.outer(np.arange(3000), [0.05, 0.11]))
    soundfile.write("a.wav", noisy(tones, 0.03), 8000, "PCM_24")
    cli("denoise a.wav -o b.wav")
    assert (soundfile.info("b.wav").subtype, soundfile.info("b.wav").samplerate) == ("PCM_24", 8000)
    assert np.std(soundfile.read("b.wav")[0] - tones) < 0.015


def test_inpaint_by_mask_or_nan(cli):
    missing = np.random.default_rng(0).random(CLEAN.shape) < 0.3
    Image.fromarray(np.where(missing, 0, CLEAN).astype("u1")).convert("RGB").save("a.png")
    Image.fromarray(missing).convert("RGB").save("mask.png")
    cli("inpaint a.png --missing mask.png -o b.png")
    assert_array_equal(pixels("b.png")[~missing], pixels("a.png")[~missing])
    assert np.std(pixels("b.png")[..., 0] - CLEAN) < 10
    np.save("a.npy", np.where(missing, np.nan, CLEAN))
    cli("inpaint a.npy -o b.npy")
    assert_allclose(np.load("b.npy"), cs.inpaint(CLEAN, missing))
    assert "--missing" in cli.error("inpaint a.png -o b.png")
    np.save("turned.npy", missing.T)
    assert "the mask's is 43×37" in cli.error("inpaint a.png --missing turned.npy -o b.png")


def test_deblur_with_an_array_or_a_picture_as_kernel(cli):
    levels = np.array([[0, 10, 0], [20, 50, 10], [0, 5, 5]], "u1")
    np.save("psf.npy", levels / 100)
    Image.fromarray(levels).save("psf.png")
    blurred = noisy(scipy.ndimage.convolve(CLEAN, levels / 100), 1)
    np.save("a.npy", blurred)
    for kernel in ["psf.npy", "psf.png"]:
        cli(f"deblur a.npy --kernel {kernel} --noise-std 1 -o b.npy")
        assert_allclose(np.load("b.npy"), cs.deblur(blurred, levels / 100, noise_std=1))


def test_learned_denoiser_as_prior(cli):
    clean = np.tile(CLEAN, (3, 3))
    np.save("clean.npy", clean)
    np.save("a.npy", noisy(CLEAN))
    cli("learn denoiser clean.npy --steps 2 -o model.npz")
    cli("show model.npz -o rows.png")
    cli("denoise a.npy --prior model.npz -o b.npy")
    assert_allclose(np.load("b.npy"), cs.denoise(noisy(CLEAN), prior=cs.load("model.npz")))


def test_recover_with_the_image_model(cli):
    image = CLEAN[::2, ::2]
    a = np.eye(image.size)[np.random.default_rng(0).random(image.size) < 0.7]
    np.save("A.npy", a)
    np.save("y.npy", a @ image.ravel())
    cli("recover y.npy --matrix A.npy --shape 19x22 --prior image -o x.png")
    assert np.std(pixels("x.png") - image) < 15


def test_long_bare_columns_are_channels(cli):
    tones = noisy(30 * np.sin(np.outer(np.arange(500), [0.05, 0.11])))
    np.savetxt("a.csv", tones, delimiter=",")
    cli("denoise a.csv -o b.npy")
    assert_allclose(np.load("b.npy"), cs.denoise(tones, channel_axis=-1))
