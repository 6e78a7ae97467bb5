"""Chunked arrays give what arrays in memory do."""

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import cosparse as cs
from scenes import colour_scene, noisy, rms, scattered, scene, tones


@pytest.fixture(autouse=True)
def one_task_at_a_time():
    with dask.config.set(scheduler="synchronous"):
        yield


def assert_agrees(lazy, whole, chunks=None):
    """To 50 dB of the result's own deviation, which is stricter than of its range."""
    found = lazy.compute()
    assert (found.shape, found.dtype, lazy.dtype) == (whole.shape, whole.dtype, whole.dtype)
    assert rms(found - whole) < 10 ** (-50 / 20) * whole.std()
    assert chunks is None or lazy.chunks == chunks


def windows(lazy):
    return sum(key[0].startswith("restore-") for key in dict(lazy.dask))


def rising_noise(clean):
    """Noise that grows along the first axis, so that a chunk's own estimate would be wrong."""
    level = np.linspace(4, 20, len(clean)).reshape(-1, *(1,) * (clean.ndim - 1))
    return noisy(clean, level)


def grainy(clean):
    return clean + ndimage.gaussian_filter(noisy(0 * clean, 30), 1)


def slab():
    z, y, x = np.mgrid[:200, :10, :12]
    return 50 * np.sin(z / 9 + x / 5) + 40 * (y + z % 31 > 20)


TALL = scene(620, 24)
NOISY = {
    "uneven chunks": (rising_noise(scene(330 + 301, 297 + 290)), ((301, 330), (297, 290)), {}),
    "tiny and empty chunks": (rising_noise(TALL), ((0, *(7,) * 88, 0, 4), 5), {}),
    "given level": (noisy(TALL, 9).astype("f4"), (310, 24), {"noise_std": 9}),
    "integers": (rising_noise(TALL).clip(0, 255).astype("u1"), (299, 24), {}),
    "complex": (rising_noise(TALL) * np.exp(0.01j * np.arange(620))[:, None], (299, 24), {}),
    "colour": (rising_noise(colour_scene(620, 24)), (299, 24, 1), {}),
    "alpha": (
        np.dstack([noisy(colour_scene(620, 24), 9), TALL]),
        (299, 24, 3),
        {"channel_axis": 2},
    ),
    "frames": (np.stack([noisy(TALL[:40], 1 + k) for k in range(7)]), 3, {"channel_axis": 0}),
    "signal": (rising_noise(tones(27_001)), 1001, {}),
    "stereo": (
        rising_noise(np.c_[tones(26_000), -tones(26_000)]),
        (13_001, 1),
        {"channel_axis": 1},
    ),
    "axes of length 1": (rising_noise(TALL)[None, :, None], (1, 299, 1, 24), {}),
    "slice by slice": (noisy(slab()[:3], 5), (1, 10, 12), {"prior": "image"}),
    "photons": (np.random.default_rng(0).poisson(TALL.repeat(3, 1) / 9), (299, 72), {}),
    "correlated": (grainy(scene(900, 96)), (450, 96), {}),
    "given model": (noisy(TALL, 9).clip(0, 150), (310, 24), {"noise": "white + clipped"}),
    "common to channels": (
        noisy(np.c_[tones(26_000), -tones(26_000)], 1) + noisy(np.zeros((26_000, 1)), 9, seed=2),
        (13_001, 1),
        {"channel_axis": 1},
    ),
    "learned model": (rising_noise(TALL), (61, 24), {"prior": cs.random_frame(50, 36)}),
}


@pytest.mark.parametrize("case", NOISY)
def test_denoise_agrees(case):
    image, chunks, options = NOISY[case]
    chunked = da.from_array(image, chunks)
    lazy = cs.dask.denoise(chunked, **options)
    assert windows(lazy) > 1
    assert_agrees(lazy, cs.denoise(image, **options), chunked.chunks)


def test_a_volume_agrees_to_50_db_of_its_range_and_is_as_accurate():
    """The least change to a volume may put a cube in another group, so no closer match is due."""
    seen = rising_noise(slab())
    lazy, whole = cs.dask.denoise(da.from_array(seen, (33, 10, 5))), cs.denoise(seen)
    found = lazy.compute()
    assert windows(lazy) > 1
    assert rms(found - whole) < 10 ** (-50 / 20) * np.ptp(slab())
    assert rms(found - slab()) < 1.01 * rms(whole - slab())


def test_deblur_is_as_good_as_on_the_whole():
    kernel = np.ones((5, 5)) / 25
    image = np.random.default_rng(0).poisson(ndimage.convolve(20 * TALL, kernel)) / 20
    lazy = cs.dask.deblur(da.from_array(image, (310, 24)), kernel)
    assert windows(lazy) > 1
    assert rms(lazy.compute() - TALL) < 1.05 * rms(cs.deblur(image, kernel) - TALL)


def box(shape, *sides):
    missing = np.zeros(shape, bool)
    missing[sides] = True
    return missing


LONG = scene(1600, 20)
SEAM, HALVES = box(LONG.shape, np.s_[790:810], np.s_[4:15]), (799, 20)
MIDDLE = box(LONG.shape, np.s_[520:1010])
ROWS = box(LONG.shape, np.s_[100:103])
HOLED = {
    "scattered": (LONG, MIDDLE & scattered(LONG.shape, 0.8), (101, 20), {}),
    "wider than the overlap": (LONG, MIDDLE | box(LONG.shape, 3, 3), HALVES, {}),
    "dead rows": (noisy(LONG, 5), box((1600, 1), np.s_[700:900:7]), (799, 7), {}),
    "dead columns": (noisy(LONG, 5).T, box((1, 1600), 0, np.s_[700:900:7]), (20, 799), {}),
    "rows dead in one chunk only": (LONG, ROWS | box(LONG.shape, 1500, 3), HALVES, {}),
    "integers": (LONG.astype("u1"), 255 * SEAM, HALVES, {}),
    "complex": (LONG * np.exp(0.003j * np.arange(1600))[:, None], SEAM, HALVES, {}),
    "alpha": (np.dstack([colour_scene(1600, 20), LONG]), SEAM, (799, 20, 1), {"channel_axis": -1}),
    "signal": (tones(60_000), box(60_000, np.s_[29_900:30_100]), 30_001, {}),
    "volume": (np.tile(slab(), (3, 1, 1)), box((600, 10, 1), np.s_[295:305], np.s_[2:8]), 301, {}),
}


@pytest.mark.parametrize("case", HOLED)
def test_inpaint_agrees(case):
    image, missing, chunks, options = HOLED[case]
    chunked, whole = da.from_array(image, chunks), cs.inpaint(image, missing, **options)
    lazy = cs.dask.inpaint(chunked, da.from_array(missing, 500), **options)
    assert windows(lazy) > 1 or case == "wider than the overlap"
    found, holes = lazy.compute(), whole != image
    assert (found.dtype, lazy.chunks) == (whole.dtype, chunked.chunks)
    assert_array_equal(found[~holes], image[~holes])
    # In the holes alone, so that the known samples do not flatter it.
    assert rms((found - whole)[holes]) < 10 ** (-50 / 20) * np.ptp(np.abs(image))


def test_nan_and_masked_entries_are_holes_and_far_chunks_are_not_touched():
    missing = box(LONG.shape, np.s_[20:30], np.s_[5:9])
    whole = cs.inpaint(LONG, missing)
    for image in np.where(missing, np.nan, LONG), np.ma.array(LONG, mask=missing):
        lazy = cs.dask.inpaint(da.from_array(image, (800, 20), asarray=False))
        assert windows(lazy) == 1
        assert_agrees(lazy, whole)


class Stored:
    def __init__(self, image):
        self.image, self.reads = image, []
        self.shape, self.dtype, self.ndim = image.shape, image.dtype, image.ndim

    def __getitem__(self, part):
        self.reads.append(self.image[part].size)
        return self.image[part]


def test_a_stored_array_is_never_read_whole():
    image = noisy(LONG, 5)
    stored = Stored(image)
    with dask.config.set({"array.chunk-size": "64kB"}):
        assert_agrees(cs.dask.denoise(stored), cs.denoise(image))
    assert max(stored.reads) < image.size / 3


def test_bad_images_are_refused_at_the_call():
    image = LONG.copy()
    image[1234, 7] = np.inf
    chunked = da.from_array(image, (400, 20))
    for function in cs.dask.denoise, cs.dask.inpaint:
        with pytest.raises(ValueError, match=r"infinity at index \[1234, 7\]"):
            function(chunked)
        with pytest.raises(ValueError, match="compute_chunk_sizes"):
            function(chunked[chunked[:, 0] > 0])
        with pytest.raises(ValueError, match="empty"):
            function(chunked[:0])
        with pytest.raises(TypeError, match="prior must be"):
            function(chunked, prior=3)
    with pytest.raises(ValueError, match="every sample"):
        cs.dask.inpaint(chunked * np.nan)
    with pytest.raises(ValueError, match="missing has shape"):
        cs.dask.inpaint(chunked, np.zeros((5, 20), bool))
    with pytest.raises(ValueError, match="noise_std"):
        cs.dask.denoise(chunked[:50], noise_std=-1)


def test_recover_equals_the_batch_in_memory():
    A = cs.operators.Gaussian(24, 40)
    y = A @ cs.priors.GeneralizedPareto(0.5, 1).sample(40 * 7).reshape(40, 7)
    y[:, 5:] = 0
    whole, lazy = cs.recover(A, y), cs.dask.recover(A, da.from_array(y, (10, (2, 0, 3, 2))))
    assert lazy.x.chunks == ((40,), (2, 3, 2))
    converged, std, x = dask.compute(lazy.converged, lazy.std, lazy.x)
    assert_allclose(np.stack([x, std]), np.stack([whole.x, whole.std]), rtol=1e-9)
    assert converged
    found = lazy.compute()
    assert_allclose(found.noise_std, whole.noise_std, rtol=1e-9)
    assert (found.statuses, found.method, found.prior) == (
        whole.statuses,
        whole.method,
        whole.prior,
    )


def test_recover_keeps_an_operators_shapes_and_precision():
    A = cs.operators.Fourier(scattered((4, 6), 0.8))
    y = A @ np.dstack([np.full((4, 6), k, "f4") for k in (1, 2, 3)])
    lazy = cs.dask.recover(A, y, basis="dct")
    assert (lazy.x.dtype, lazy.std.dtype) == (np.complex64, np.float32)
    assert_agrees(lazy.x, cs.recover(A, y, basis="dct").x)


def test_recover_names_what_is_wrong():
    A, y = np.ones((2, 1)), np.array([[1.0, 1, 1], [1, -1, np.nan]])
    with pytest.warns(cs.ConvergenceWarning):
        assert not cs.dask.recover(A, y[:, :2], noise_std=0).converged.compute()
    with pytest.raises(ValueError, match=r"y holds NaN or infinity at index \[1, 2\]"):
        cs.dask.recover(A, y).compute()
    with pytest.raises(ValueError, match="one problem"):
        cs.dask.recover(A, y[:, 0])


LEARNERS = ["learn_dictionary", "learn_analysis_operator"]


@pytest.mark.parametrize("name", LEARNERS)
def test_learners_see_every_patch_of_a_small_array_whatever_its_chunks(name):
    plain, chunked, options = (
        getattr(cs, name),
        getattr(cs.dask, name),
        {"iterations": 5, "seed": 3},
    )
    images = [scene(30, 41), scene(12, 20, seed=1)]
    lazy = [da.from_array(images[0], (7, 2)), da.from_array(images[1], 9)]
    assert chunked(lazy, 20, patch_size=4, **options) == plain(images, 20, patch_size=4, **options)
    rows = noisy(np.zeros((300, 6)), 1).astype("f4")
    assert chunked(da.from_array(rows, (70, 4)), 8, **options) == plain(rows, 8, **options)


def test_a_subset_is_drawn_from_every_chunk():
    # Each chunk holds multiples of one atom of its own.
    rows = np.repeat(np.eye(6), 1000, axis=0) * noisy(np.zeros((6000, 1)), 1)
    learn = lambda chunks: cs.dask.learn_dictionary(da.from_array(rows, chunks), 6, max_signals=300)  # noqa: E731
    assert np.abs(learn(1000).atoms).max(axis=0).min() > 0.99
    assert learn(1000) == learn((777, 4))


def test_a_dictionary_ignores_missing_samples_and_names_other_nan():
    image, missing = scene(30, 41), scattered((30, 41), 0.1)
    holed = da.from_array(np.where(missing, np.nan, image), 11)
    options = {"patch_size": 4, "iterations": 5}
    found = cs.dask.learn_dictionary(holed, 8, da.from_array(missing, 17), **options)
    assert found == cs.learn_dictionary(image, 8, missing, **options)
    image[20, 30] = np.nan
    with pytest.raises(ValueError, match=r"at index \[20, 30\]"):
        cs.dask.learn_dictionary(da.from_array(image, 11), 8, **options)
