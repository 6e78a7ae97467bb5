"""The inputs that break other tools, against each restoring function."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cosparse as cs
from scenes import noisy, rms, scattered, scene, tones

IMAGE = noisy(scene(28, 33), 8)


def inpaint(image, **options):
    missing = scattered(np.shape(image), 0.3)
    missing.flat[0] = False
    return cs.inpaint(image, missing, **options)


def deblur(image, **options):
    return cs.deblur(image, np.full((3,) * np.ndim(image), 3.0 ** -np.ndim(image)), **options)


def recover(image, **options):
    A = cs.operators.Mask(~scattered(np.shape(image), 0.3))
    return cs.recover(A, A @ np.asarray(image), prior="image", **options).x


on_arrays = pytest.mark.parametrize("restore", [cs.denoise, inpaint, deblur])
on_all = pytest.mark.parametrize("restore", [cs.denoise, inpaint, deblur, recover])


@on_all
@pytest.mark.parametrize("factor", [1e-9, 1e9, 1e200])
def test_units_do_not_matter(restore, factor):
    assert rms(restore(factor * IMAGE) / factor - restore(IMAGE)) < 0.02


@on_arrays
@pytest.mark.parametrize("data", [IMAGE, noisy(tones(300), 8)])
def test_an_offset_does_not_matter(restore, data):
    assert rms(restore(data + 1e9) - 1e9 - restore(data)) < 0.05


@on_all
def test_phase_does_not_matter(restore):
    image = IMAGE + 0.3j * IMAGE[::-1]
    assert rms(restore(1j * image) - 1j * restore(image)) < 0.05


@on_arrays
@pytest.mark.parametrize("value", [0, 0.1, -7e30])
def test_a_constant_is_unchanged(restore, value):
    image = np.full((20, 21), value)
    np.testing.assert_allclose(restore(image), image, rtol=1e-14)
    assert cs.estimate_noise(image) == 0


@on_arrays
@pytest.mark.parametrize(
    "shape",
    [(1,), (2,), (1, 1), (1, 50), (50, 1), (2, 2), (5, 7), (2, 40), (17, 19), (2, 5, 9), (1, 9, 9)],
)
def test_any_size_comes_back(restore, shape):
    restored = restore(noisy(np.full(shape, 100.0), 1))
    assert restored.shape == shape
    assert abs(restored - 100).max() < 15


@on_arrays
@pytest.mark.parametrize(
    ("given", "returned"), [("f4", "f4"), ("c8", "c8"), (">f8", "f8"), ("u2", "f8"), ("i8", "f8")]
)
def test_precision_and_units_are_kept(restore, given, returned):
    twelve_bits = np.round(16 * IMAGE.clip(0, 255))
    if given == "c8":
        twelve_bits = twelve_bits + 1j * twelve_bits[::-1]
    restored = restore(twelve_bits.astype(given))
    assert restored.dtype == returned
    assert rms(restored - restore(twelve_bits)) < 1


@on_arrays
def test_memory_order_does_not_matter_and_the_input_is_untouched(restore):
    frozen = IMAGE.copy()
    frozen.flags.writeable = False
    for view in (frozen, np.asfortranarray(IMAGE), IMAGE[::-1].copy()[::-1], IMAGE.tolist()):
        np.testing.assert_array_equal(restore(view), restore(IMAGE))
    np.testing.assert_array_equal(frozen, IMAGE)


@pytest.mark.parametrize("restore", [cs.denoise, cs.inpaint, deblur, cs.estimate_noise])
def test_bad_arrays_are_refused(restore):
    image = IMAGE.copy()
    image[3, 4] = np.inf
    for bad, message in [
        (image, r"\[3, 4\]"),
        (np.ones((0, 5)), "empty"),
        (np.ones((2,) * 4), "three axes"),
    ]:
        with pytest.raises(ValueError, match=message):
            restore(bad)
    with pytest.raises(ValueError, match="channel_axis"):
        restore(IMAGE, channel_axis=2)


@pytest.mark.parametrize("restore", [cs.denoise, deblur, recover])
@pytest.mark.parametrize("level", [-1, np.nan, np.inf])
def test_bad_noise_levels_are_refused(restore, level):
    with pytest.raises(ValueError, match="noise_std"):
        restore(IMAGE, noise_std=level)


@on_all
def test_threads_do_not_change_the_answer(restore):
    image, count = noisy(scene(70, 90), 8), cs.get_num_threads()
    try:
        cs.set_num_threads(1)
        expected = restore(image)
        cs.set_num_threads(2)
        with ThreadPoolExecutor(2) as pool:
            for result in pool.map(restore, [image, image]):
                np.testing.assert_array_equal(result, expected)
    finally:
        cs.set_num_threads(count)


@on_all
def test_an_interrupt_stops_the_job(restore):
    def interrupt(progress):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        restore(IMAGE, progress=interrupt)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_gets_the_same_answer():
    script = """
import os, numpy as np, cosparse as cs
image = np.random.default_rng(0).random((80, 80))
expected = cs.denoise(image)
if os.fork() == 0:
    os._exit(int((cs.denoise(image) != expected).any()))
assert os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
