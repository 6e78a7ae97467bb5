"""Blurred pictures as they really arrive, against classical filters that are tuned on the truth."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data, restoration

import cosparse as cs
from scenes import as_jpeg, noisy, rms, scattered, scene, stars

PHOTOGRAPH = data.stereo_motorcycle()[0][120:248, 280:408].mean(axis=-1)


def bell(width):
    line = np.exp(-0.5 * (np.arange(-6, 7) / width) ** 2)
    return np.outer(line, line) / line.sum() ** 2


def blurred(image, width=1.5):
    return ndimage.convolve(image, bell(width))


def classical(observed, kernel):
    padded = np.pad(observed, 16, "symmetric")
    lucy = (restoration.richardson_lucy(padded.clip(1e-3), kernel, n, False) for n in (3, 10, 30))
    wiener = (restoration.wiener(padded, kernel, b, clip=False) for b in (0.003, 0.03, 0.3))
    return [observed, *(each[16:-16, 16:-16] for each in (*lucy, *wiener))]


def counts(rates):
    return np.random.default_rng(0).poisson(rates).astype(float)


DAMAGED = {
    "JPEG": as_jpeg(blurred(PHOTOGRAPH), 75),
    "JPEG that was shifted": ndimage.shift(
        as_jpeg(ndimage.shift(blurred(PHOTOGRAPH), 0.5, mode="reflect"), 75), -0.5, mode="reflect"
    ),
    "photons": 3 * counts(blurred(PHOTOGRAPH) / 3),
    "strong noise": noisy(blurred(PHOTOGRAPH), 15),
    "correlated noise": blurred(PHOTOGRAPH) + blurred(noisy(0 * PHOTOGRAPH, 12), 0.7),
    "hot pixels": np.where(scattered((128, 128), 0.002), 1e6, noisy(blurred(PHOTOGRAPH), 1)),
    "clipped": np.minimum(noisy(blurred(PHOTOGRAPH), 1), 150),
    "a kernel that is too wide": noisy(blurred(PHOTOGRAPH, 1.35), 1),
}


@pytest.mark.parametrize("kind", DAMAGED)
def test_it_beats_its_input_and_the_best_filter_at_the_border_too(kind):
    top = 150 if kind == "clipped" else np.inf
    border = np.pad(np.zeros((112, 112), bool), 8, constant_values=True)
    errors = [
        np.minimum(each, top) - np.minimum(PHOTOGRAPH, top)
        for each in (cs.deblur(DAMAGED[kind], bell(1.5)), *classical(DAMAGED[kind], bell(1.5)))
    ]
    best = min(errors[1:], key=rms)
    assert rms(errors[0]) < rms(best)
    assert rms(errors[0][border]) < min(1.1 * rms(best[border]), rms(errors[1][border]))


def test_counts_give_no_negative_light():
    truth = np.where(scene() > 130, 30.0, 0.2)
    observed = counts(blurred(truth))
    sharp = cs.deblur(observed, bell(1.5))
    assert sharp.min() >= 0
    assert sharp.sum() == pytest.approx(observed.sum(), rel=0.03)


@pytest.mark.parametrize("sky", ["counts", "subtracted", "sloping"])
def test_the_evidence_takes_stars_for_what_they_are(sky, cli):
    ground = 20 + (np.arange(96) if sky == "sloping" else 0)
    observed, offset = counts(blurred(stars()) + ground), 20 * (sky == "subtracted")
    np.save("sky.npy", observed - offset), np.save("psf.npy", bell(1.5))
    assert cli("deblur sky.npy --kernel psf.npy -o sharp.npy")["method"] == "sparse sources"
    error = np.load("sharp.npy") + offset - ground - stars()
    lucy = restoration.richardson_lucy(observed, bell(1.5), 100, clip=False) - ground - stars()
    assert rms(error) < 0.7 * rms(lucy[8:-8, 8:-8])
    assert np.median(abs(error)) < 3


def test_a_cell_on_a_dark_ground_is_no_star(cli):
    cell = 2 + 300 * (np.hypot(*np.mgrid[-48:48, -48:48]) < 15)
    np.save("cell.npy", counts(blurred(1.0 * cell))), np.save("psf.npy", bell(1.5))
    assert cli("deblur cell.npy --kernel psf.npy -o sharp.npy")["method"] == "cascade"


def test_a_result_that_contradicts_its_data_is_no_success(cli):
    # No light that is not negative blurs into black stripes so narrow.
    stripes = noisy(200.0 * (np.arange(64) % 16 < 4) + np.zeros((64, 1)), 0.5).clip(0)
    with pytest.warns(cs.ConvergenceWarning, match="contradicts"):
        cs.deblur(stripes, bell(4))
    np.save("stripes.npy", stripes), np.save("psf.npy", bell(4))
    assert cli("deblur stripes.npy --kernel psf.npy -o sharp.npy", 3)["status"] == "stalled"


@pytest.mark.parametrize("picture", [data.brick(), data.camera(), data.text()])
@pytest.mark.parametrize("width", [1, 1.6])
def test_straight_lines_are_no_error_of_the_kernel(picture, width):
    clean = picture[-160:, 200:360].astype(float)
    observed = noisy(blurred(clean, width), 0.5)
    told = cs.deblur(observed, bell(width), noise_std=0.5)
    assert rms(cs.deblur(observed, bell(width)) - clean) < 1.1 * rms(told - clean)
