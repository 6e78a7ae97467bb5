"""MRI from simulated k-space, against the phantom that it came from."""

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cosparse as cs
from cosparse.mri import estimate_maps, reconstruct
from phantoms import (
    coil_maps,
    coordinates,
    direct_sum,
    lines,
    miss,
    phantom,
    scan,
    spokes,
    transform,
    with_noise,
)

pytestmark = pytest.mark.filterwarnings("error")
TRUTH, MAPS, FULL = phantom(), coil_maps(), scan()
KSPACE = FULL * lines(60)


def test_several_coils_without_maps_give_one_image_and_their_noise():
    found = reconstruct(KSPACE)
    assert miss(found.x, TRUTH) < 0.02
    assert 0.008 < found.noise_std < 0.013
    assert 0.8 < found.residual_norm / (0.01 * np.sqrt(np.count_nonzero(KSPACE))) < 1.3


def test_given_maps_of_any_size_give_the_image_that_they_multiply():
    shading = 1e-3 * (2 + coordinates(TRUTH.shape)[0])
    found = reconstruct(FULL * lines(60, 2, 0), maps=MAPS / shading).x
    assert np.linalg.norm(found / shading - TRUTH) < 0.025 * np.linalg.norm(TRUTH)


def test_the_maps_are_the_true_ones_and_leave_the_phase_to_the_image():
    maps, inside = estimate_maps(KSPACE), abs(TRUTH) > 0.1
    assert abs((maps.conj() * MAPS).sum(axis=0))[inside].min() > 0.999
    assert_allclose(np.linalg.norm(maps, axis=0)[inside], 1, 1e-5)
    found = reconstruct(KSPACE).x
    assert abs(maps * found - MAPS * TRUTH)[:, inside].mean() < 0.01
    assert_allclose(estimate_maps(1j * KSPACE), maps, atol=1e-3)


def folded(middle=24):
    """The phantom's sides lie beyond the field of view."""
    images = coil_maps((64, 80), 8) * phantom((64, 80))
    images = (
        np.roll(np.pad(images, [(0, 0), (0, 0), (12, 64)]), -26, 2).reshape(8, 64, 3, 52).sum(2)
    )
    return with_noise(transform(images)) * lines(52, 3, middle), np.linalg.norm(images, axis=0)


def test_a_folded_field_of_view_gets_a_second_set():
    kspace, truth = folded()
    assert miss(reconstruct(kspace).x, truth) < 0.03
    maps = estimate_maps(kspace)
    assert maps.shape == (2, *kspace.shape)
    assert miss(reconstruct(kspace, maps=maps).x, truth) < 0.03
    assert estimate_maps(kspace, sets=1).shape == kspace.shape


@pytest.mark.parametrize("middle", [8, 12])
def test_a_few_central_lines_show_a_fold(middle):
    kspace, truth = folded(middle)
    assert miss(reconstruct(kspace).x, truth) < 0.06


def test_wrong_maps_are_not_vouched_for():
    with pytest.warns(cs.ConvergenceWarning, match="does not explain"):
        assert reconstruct(KSPACE, maps=np.roll(MAPS, 10, axis=2)).status == "stalled"


def test_shared_noise_and_a_dead_coil_do_little_harm():
    shared = (
        with_noise(np.zeros(TRUTH.shape), 0.1, seed=3) * np.exp(-2j * np.arange(6))[:, None, None]
    )
    kspace = np.concatenate([(FULL + shared) * lines(60, 2), 0 * FULL[:1]])
    independent = with_noise(FULL, 0.1, seed=3) * lines(60, 2)
    assert miss(reconstruct(kspace).x, TRUTH) < 0.5 * miss(reconstruct(independent).x, TRUTH)


@pytest.mark.parametrize(("rows", "column", "size"), [(2, 3, 2), ([20, 21], 36, 1e4)])
def test_a_spike_draws_no_stripes(rows, column, size):
    kspace = KSPACE.copy()
    kspace[:, rows, column] += size
    found = reconstruct(kspace)
    assert miss(found.x, TRUTH) < 0.025
    assert found.noise_std < 0.013


def test_true_stripes_are_no_spike():
    image = 1 + 0.5 * np.cos(2 * np.pi * 12 * np.arange(60) / 60) * np.ones((64, 1))
    assert miss(reconstruct(with_noise(transform(image[None]))).x, image) < 0.02


def test_many_coils_are_compressed():
    assert miss(reconstruct(scan(coils=32) * lines(60, 4)).x, TRUTH) < 0.02


@pytest.mark.parametrize("coils", [1, 6])
def test_partial_fourier_is_completed(coils):
    full = FULL if coils > 1 else with_noise(transform(TRUTH[None]))[0]
    assert miss(reconstruct(full * (np.arange(60) >= 20)).x, TRUTH) < 0.02


def test_zeros_around_k_space_refine_the_grid_and_add_no_frequencies():
    found = reconstruct(np.pad(KSPACE, [(0, 0), (32, 32), (30, 30)])).x
    assert miss(2 * found[::2, ::2], TRUTH) < 0.025


def test_a_few_central_lines_calibrate_and_none_is_an_error():
    assert miss(reconstruct(FULL * lines(60, 2, 6)).x, TRUTH) < 0.04
    with pytest.raises(ValueError, match="too little calibration data"):
        reconstruct(FULL * lines(60, 2, 0))


def test_a_radial_scan():
    trajectory, truth = spokes(48, 24), phantom((48, 48))
    kspace = with_noise(np.array([direct_sum(m * truth, trajectory) for m in coil_maps((48, 48))]))
    assert miss(reconstruct(kspace, trajectory).x, truth) < 0.03
    assert miss(reconstruct(direct_sum(truth, trajectory), trajectory).x, truth) < 0.03
    for wrong in trajectory / 48, trajectory * 2:
        with pytest.raises(ValueError, match="cycles across the field of view"):
            reconstruct(kspace, wrong, (48, 48))


@pytest.mark.parametrize("readout", [0, 1, 2, None])
def test_a_volume(readout):
    shape = (32, 33, 34) if readout else (20, 32, 30)
    sides = [1 if axis == readout else side for axis, side in enumerate(shape)]
    middle = np.meshgrid(*(lines(side, 99, 16) for side in sides), indexing="ij")
    keep = np.all(middle, axis=0) | (np.random.default_rng(0).random(sides) < 0.3)
    kspace = scan(shape, 4) * keep
    kspace[:, 2, 9, 8:10] *= 1e3
    assert miss(reconstruct(kspace).x, phantom(shape)) < 0.03
    if readout == 1:
        assert miss(reconstruct(kspace, maps=estimate_maps(kspace)).x, phantom(shape)) < 0.03


@pytest.mark.parametrize(("axis", "place"), [(0, 0), (1, 0), (-1, 2)])
def test_a_stack_is_its_slices_in_memory_and_in_dask(axis, place):
    slices = [scan((32, 30), 3) * lines(30, 2) * gain for gain in (1, 0, 3j)]
    expected = np.stack([reconstruct(each).x for each in slices], place)
    found = reconstruct(np.stack(slices, axis), slice_axis=axis)
    assert_array_equal(found.x, expected)
    assert found.statuses == ("converged",) * 3
    lazy = cs.dask.mri(da.from_array(np.stack(slices, axis), chunks=(2, 2, 20, 2)), slice_axis=axis)
    with dask.config.set(scheduler="synchronous"):
        assert_array_equal(lazy.compute(), expected)


def test_each_slice_may_have_its_maps():
    kspace, maps = np.stack([KSPACE, KSPACE]), np.stack([MAPS, 2 * MAPS])
    found = reconstruct(kspace, maps=maps, slice_axis=0).x
    assert miss(found, np.stack([TRUTH, TRUTH / 2])) < 0.02
    assert_array_equal(cs.dask.mri(kspace, maps=maps).compute(scheduler="synchronous"), found)


def test_a_small_lesion_keeps_its_contrast():
    y, x = np.ogrid[:64, :60]
    lesion = np.hypot(y - 44, x - 40) < 2
    kspace = KSPACE + transform(MAPS * 0.2 * lesion * TRUTH) * lines(60)
    change = abs(reconstruct(kspace).x) - abs(reconstruct(KSPACE).x)
    assert 0.17 < change[lesion].mean() < 0.22


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 1, 1), (2, 1, 40), (2, 40, 1), (4, 3, 2, 5)])
def test_any_size_comes_back(shape):
    images = np.ones(shape) / np.sqrt(shape[0])
    assert_allclose(
        abs(reconstruct(with_noise(transform(images), 1e-3)).x), images[0] * np.sqrt(shape[0]), 0.05
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kspace": np.fft.ifftshift(KSPACE, (1, 2))}, "must be in the middle"),
        ({"kspace": np.moveaxis(KSPACE, 0, -1)}, "coils come first"),
        ({"kspace": np.stack([KSPACE] * 5, 1)}, "slice_axis"),
        ({"kspace": KSPACE[0, 0]}, "2 or 3 of frequencies"),
        ({"maps": MAPS[1:]}, r"needs \(6, 64, 60\)"),
        ({"shape": (64, 64)}, "pad that with zeros"),
        ({"slice_axis": 3}, "no axis 3"),
        ({"trajectory": np.zeros((2, 64, 60))}, "the samples' shape"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        reconstruct(**{"kspace": KSPACE} | arguments)
