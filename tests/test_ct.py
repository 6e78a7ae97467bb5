"""CT from exact line integrals and from counts: in Python, with Dask and on the command line."""

import dask.array as da
import h5py
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

import cosparse as cs
from cosparse.ct import reconstruct
from ellipses import BODY, VIAL, arc, error, picture, sinogram

pytestmark = pytest.mark.filterwarnings("error")

SIDE = 48
TRUTH = picture(SIDE)
GAIN = 0.06
"""The attenuation in a pixel, of a phantom that is counted."""


def noisy(y, std, seed=0):
    return y + std * np.random.default_rng(seed).normal(size=y.shape)


def counted(y, photons=2e4, drift=0.0, seed=0):
    """Counts, flats and darks. The detectors' gains have drifted since the flats were taken."""
    rng = np.random.default_rng(seed)
    beam = photons * rng.uniform(0.7, 1.3, y.shape[1:])
    counts = rng.poisson(beam * np.exp(drift - y))
    flats = rng.poisson(beam, (20, *beam.shape))
    return counts + 100, {"flats": flats + 100, "darks": np.full(beam.shape, 100)}


@pytest.mark.parametrize(
    ("views", "degrees", "distance", "most"),
    [
        (60, 180, None, 0.06),
        (12, 180, None, 0.09),
        (40, 120, None, 0.17),
        (30, 360, 70, 0.07),
        (40, 225, 70, 0.06),
    ],
)
def test_few_views_short_arcs_and_fans_about_an_unknown_axis(views, degrees, distance, most):
    angles = arc(views, degrees)
    y = noisy(sinogram(angles, SIDE, 25.2, distance, radius=22), 0.05)
    found = reconstruct(y, angles, source_distance=distance)
    assert isinstance(found, cs.Recovery)
    assert found.converged
    assert not found.truncated
    assert abs(found.center - 25.2) < 0.15
    assert found.x.min() >= 0
    assert error(found.x, picture(SIDE, 22)) < most


@pytest.mark.parametrize(("std", "most"), [(0.5, 0.09), (2, 0.2)])
def test_the_noise_is_learned(std, most):
    found = reconstruct(noisy(sinogram(arc(90), SIDE), std), arc(90))
    assert found.noise_std == pytest.approx(std, rel=0.15)
    assert error(found.x, TRUTH) < most


def test_the_order_of_the_views_does_not_matter():
    angles, order = arc(24), np.random.default_rng(0).permutation(24)
    y = noisy(sinogram(angles, SIDE), 0.2)
    assert error(reconstruct(y[order], angles[order]).x, reconstruct(y, angles).x) < 1e-3


def test_a_faint_lesion_keeps_its_contrast():
    lesion, angles = [(0.1, 0.1, 0.1, 0.1 + 0.2j, 0)], arc(40)
    healthy, ill = (
        reconstruct(noisy(sinogram(angles, 64, ellipses=ellipses), 0.05), angles).x
        for ellipses in (BODY, BODY + lesion)
    )
    added = picture(64, ellipses=lesion)
    assert np.vdot(ill - healthy, added) / np.vdot(added, added) > 0.75


def test_an_object_wider_than_the_detector():
    angles = arc(60)
    found = reconstruct(sinogram(angles, SIDE, 22.4, radius=40), angles)
    inside = np.hypot(*np.mgrid[:SIDE, :SIDE] - 23.5) < 21
    assert found.truncated
    assert abs(found.center - 22.4) < 0.3
    assert error(found.x[inside], picture(SIDE, 40)[inside]) < 0.15


def test_a_whole_turn_about_an_axis_near_the_end_of_the_detector():
    angles = arc(80, 360)
    found = reconstruct(sinogram(angles, 32, 6.3, radius=24), angles, size=SIDE)
    assert abs(found.center - 6.3) < 0.2
    assert error(found.x, TRUTH) < 0.1


def test_wild_readings_leave_no_streak_but_a_thin_plate_stays():
    angles = arc(36) - arc(36)[0]
    y = noisy(sinogram(angles, SIDE), 0.1)
    clean = reconstruct(y, angles).x
    y[7, 20], y[20, 30:32], y[:, 13] = 1e6, -500, 0
    assert error(reconstruct(y, angles).x, clean) < 0.06
    plate = np.zeros((SIDE, SIDE))
    plate[10:40, 30] = 1
    y = cs.operators.Radon(plate.shape, angles) @ plate
    assert error(reconstruct(y, angles).x, plate) < 0.4


def test_counts_are_weighed_as_counts():
    angles, truth, ratios = arc(90), 3 * GAIN * TRUTH, []
    for seed in range(4):
        counts, fields = counted(3 * GAIN * sinogram(angles, SIDE), photons=200, seed=seed)
        logged = -np.log((counts - 100).clip(0.5) / (fields["flats"].mean(axis=0) - 100))
        weighed, plain = reconstruct(counts, angles, **fields), reconstruct(logged, angles)
        ratios.append(error(weighed.x, truth) / error(plain.x, truth))
    assert max(ratios) < 1
    assert np.mean(ratios) < 0.9


def test_rings_are_suppressed_and_bad_detectors_bridged():
    angles, drift = arc(90), 0.02 * np.random.default_rng(1).normal(size=96)
    drift[[30, 60]] = 0.3, -0.2
    counts, fields = counted(GAIN / 2 * sinogram(angles, 96), drift=drift)
    counts[:, 40], counts[:, 70], fields["flats"][:, 70] = 65535, 100, 100
    without, kept = (reconstruct(counts, angles, rings=on, **fields).x for on in (None, False))
    assert error(without, GAIN / 2 * picture(96)) < 0.6 * error(kept, GAIN / 2 * picture(96))
    assert error(without, GAIN / 2 * picture(96)) < 0.08


def test_a_vial_on_the_axis_is_not_taken_for_rings():
    angles = arc(60)
    counts, fields = counted(GAIN * sinogram(angles, 64, ellipses=VIAL))
    assert error(reconstruct(counts, angles, **fields).x, GAIN * picture(64, ellipses=VIAL)) < 0.12


def stack(views=20):
    """Three rows, the first of them empty."""
    rows = [0 * sinogram(arc(views), 32), *(k * sinogram(arc(views), 32, 16.6) for k in (1, 0.5))]
    return GAIN * np.stack(rows, axis=1)


def test_a_stack_is_its_slices_about_one_axis():
    y = noisy(stack(), 0.005)
    found = reconstruct(y, arc(20))
    assert found.x.shape == (3, 32, 32)
    assert abs(found.center - 16.6) < 0.1
    assert found.x[0].max() < 0.05 * GAIN
    assert_array_equal(found.x[2], reconstruct(y[:, 2], arc(20), found.center).x)


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (2, 2), (30, 4), (3, 9), (5, 1, 7)], ids=str)
def test_any_shape_comes_back(shape):
    side, angles = shape[-1], arc(shape[0])
    found = reconstruct(sinogram(angles, side).reshape(shape), angles)
    assert found.x.shape == (*shape[1:-1], side, side)
    assert np.isfinite(found.x).all()


def test_another_prior_serves():
    cosines = cs.AnalysisOperator(cs.operators.DCT((4, 4)).toarray()[1:], patch_size=4)
    found = reconstruct(sinogram(arc(30), SIDE), arc(30), prior=cosines)
    assert found.method != "cascade"
    assert error(found.x, TRUTH) < 0.15


def test_a_scan_that_no_slice_explains_is_not_converged():
    angles = arc(SIDE, 360)
    y = sinogram(angles, SIDE, radius=18)
    for wrong, center in (y, 18), (y[np.random.default_rng(0).permutation(SIDE)], None):
        with pytest.warns(cs.ConvergenceWarning, match="contradicts"):
            assert reconstruct(wrong, angles, center).status == "stalled"


def test_a_given_axis_is_checked_though_a_bent_slice_would_fit_a_half_turn():
    y = noisy(sinogram(arc(24), SIDE, 25.2, radius=20), 0.1)
    assert reconstruct(y, arc(24), 25).converged
    with pytest.warns(cs.ConvergenceWarning, match="contradicts"):
        assert reconstruct(y, arc(24), 24).status == "stalled"


Y = sinogram(arc(20), 32, radius=13)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((Y, np.degrees(arc(20))), {}, "radians"),
        ((Y, np.radians(arc(20))), {}, "within 7 degrees"),
        ((Y, arc(20)), {"flats": np.full(32, 1e5)}, "raw counts"),
        ((noisy(1 - Y / 100, 0.02), arc(20)), {}, "as counts are"),
        ((Y.T, arc(20)), {}, "views on its first axis"),
        ((Y, arc(19)), {}, "19 angles"),
        ((Y[0], arc(32)), {}, r"\(views, detectors\)"),
        ((1e4 * np.exp(-GAIN * Y), arc(20)), {}, "as counts are"),
        ((-Y, arc(20)), {}, "negative"),
        ((Y, arc(20), 40), {}, "center"),
        ((Y, arc(20), np.nan), {}, "center"),
        ((Y, arc(20, 90)), {"source_distance": 90}, "give center"),
        ((Y, arc(20)), {"source_distance": 2}, "source_distance"),
        ((Y, arc(20)), {"size": 10**6}, "pixels wide"),
        ((Y, arc(20)), {"darks": Y}, "darks need flats"),
        ((Y, arc(20)), {"flats": np.ones((2, 16))}, "flats must be"),
        ((Y, arc(20)), {"flats": 0 * Y, "darks": Y}, "no beam"),
    ],
)
def test_mistakes_are_named(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        reconstruct(*arguments, **options)


def test_dask_gives_the_same_slices():
    counts, fields = counted(np.tile(stack(), (1, 3, 1)))
    lazy = cs.dask.ct(da.from_array(counts, (7, 4, 32)), arc(20), **fields)
    assert (lazy.shape, lazy.numblocks) == ((9, 32, 32), (9, 1, 1))
    expected = reconstruct(counts, arc(20), **fields).x
    assert lazy.dtype == expected.dtype
    assert_array_equal(lazy.compute(), expected)


def test_dask_locates_a_fault():
    y = stack()
    y[4, 2, 9] = np.nan
    with pytest.raises(ValueError, match=r"\[4, 2, 9\]"):
        cs.dask.ct(y, arc(20)).compute()
    with pytest.raises(ValueError, match="to be spread"):
        cs.dask.ct(Y, arc(20))


@pytest.mark.parametrize("axes", ["theta:y:x", "y:theta:x"])
def test_the_command_reads_data_exchange(cli, axes):
    counts, fields = counted(stack())
    with h5py.File("scan.h5", "w") as file:
        arrays = {"data": counts, "data_white": fields["flats"], "data_dark": fields["darks"][None]}
        for name, array in arrays.items():
            file[f"exchange/{name}"] = np.uint16(array.swapaxes(0, 1) if axes[0] == "y" else array)
            file[f"exchange/{name}"].attrs["axes"] = axes
        file["exchange/theta"] = np.degrees(arc(20))
    summary = cli("ct scan.h5 -o slices.tif")
    expected = reconstruct(np.uint16(counts), arc(20), **fields)
    assert summary["center"] == pytest.approx(expected.center)
    assert_allclose(tifffile.imread("slices.tif"), expected.x, atol=1e-5)
    cli(f"ct scan.h5 --rows 1 --center {summary['center']} -o slice.npy")
    assert_allclose(np.load("slice.npy"), expected.x[1], atol=1e-5)
    assert "3 rows" in cli.error("ct scan.h5 --rows 2:4 -o more.npy")


def test_the_command_takes_a_sinogram_and_its_angles(cli):
    angles = np.arange(20) * np.pi / 20
    y = sinogram(angles, 32, 15, 60)
    np.save("y.npy", y)
    np.savetxt("degrees.txt", np.degrees(angles))
    np.save("radians.npy", angles)
    for index, how in enumerate(["--arc 180", "--angles degrees.txt", "--angles radians.npy"]):
        cli(f"ct y.npy {how} --source-distance 60 -o x{index}.npy")
        assert error(np.load(f"x{index}.npy"), picture(32)) < 0.15
    assert "--arc 180" in cli.error("ct y.npy -o x.npy")
    assert "degrees" in cli.error("ct y.npy --arc 3.14 -o x.npy")
    summary = cli("ct y.npy --arc 360 --center 10 -o x.npy", status=3)
    assert "contradicts" in summary["notes"][-1]


def test_the_command_takes_counts_and_keeps_the_detectors_spacing(cli):
    counts, fields = counted(stack())
    calibration = {"imagej": True, "resolution": (4, 2), "metadata": {"unit": "um", "axes": "ZYX"}}
    tifffile.imwrite("counts.tif", np.uint16(counts), **calibration)
    np.savez("fields.npz", **fields)
    line = "ct counts.tif --arc 180 --flats fields.npz:flats --darks fields.npz:darks"
    for options in "-o stack.tif", "--rows 1 --rings no -o slice.tif":
        cli(f"{line} {options}")
        with tifffile.TiffFile(options.split()[-1]) as file:
            per_micron = 25400 if file.pages[0].resolutionunit == tifffile.RESUNIT.INCH else 1
            assert file.pages[0].resolution == (4 * per_micron,) * 2
