import numpy as np
import pytest
from scipy import ndimage
from scipy.interpolate import griddata
from skimage.data import stereo_motorcycle
from skimage.restoration import inpaint_biharmonic, wiener

import cosparse as cs
from cosparse import operators as ops
from scenes import colour_scene, noisy, rms, scattered, scene, tones, volume


def holes(kind, shape):
    missing = scattered(shape, 0.7) if kind == "scattered" else np.zeros(shape, bool)
    if kind == "scratch":
        missing[np.abs(np.subtract(*np.indices(shape)) + 9) < 3] = True
    if kind == "block":
        missing[20:36, 30:46] = True
    if kind == "traces":
        missing[:, [5, 17, 18, 30, 41, 42, 43, 60]] = True
    return missing


@pytest.mark.parametrize("kind", ["scattered", "scratch", "block", "traces"])
def test_inpainting_beats_interpolation_and_keeps_known_pixels(kind):
    # Nothing can tell of a disc that a block hides, so the block covers one edge.
    y, x = np.mgrid[:64, :80]
    clean = 60 + 100 * np.clip(x - 0.4 * y - 27, 0, 1) if kind == "block" else scene()
    missing = holes(kind, clean.shape)
    filled = cs.inpaint(np.where(missing, np.inf, clean), missing)
    np.testing.assert_array_equal(filled[~missing], clean[~missing])
    linear = griddata(np.argwhere(~missing), clean[~missing], np.argwhere(missing))
    inside = ~np.isnan(linear)
    assert rms((filled - clean)[missing][inside]) < rms((linear - clean[missing])[inside])


@pytest.mark.parametrize("kind", ["scattered", "scratch", "block", "border"])
@pytest.mark.parametrize("surface", ["plane", "terrain"])
def test_smooth_data_is_filled_as_exactly_as_by_the_biharmonic_equation(surface, kind):
    y, x = np.mgrid[:64, :80]
    clean = 5.0 * x - 3 * y if surface == "plane" else 100 * np.sin(x / 19 + 1) * np.cos(y / 23)
    missing = scattered(clean.shape, 0.05) if kind == "border" else holes(kind, clean.shape)
    theirs = rms(inpaint_biharmonic(clean * ~missing, missing) - clean)
    assert rms(cs.inpaint(clean * ~missing, missing) - clean) < 1.05 * theirs + 1e-5


def test_a_wide_hole_in_smooth_data_may_span_tiles():
    y, x = np.mgrid[:120, :1000]
    clean, missing = x + (x / 200) ** 3 - y**2 / 400, (abs(x - 500) < 70) & (abs(y - 60) < 40)
    assert abs(cs.inpaint(clean * ~missing, missing) - clean).max() < 1e-3


def test_holes_may_be_marked_in_any_way():
    clean = scene(24, 24)
    missing = np.broadcast_to(scattered((24, 1), 0.3), clean.shape)
    expected = cs.inpaint(clean, missing)
    np.testing.assert_array_equal(cs.inpaint(np.where(missing, np.nan, clean)), expected)
    np.testing.assert_array_equal(cs.inpaint(np.ma.array(clean, mask=missing)), expected)
    np.testing.assert_array_equal(cs.inpaint(clean, np.uint8(255) * missing[:, :1]), expected)
    np.testing.assert_array_equal(cs.inpaint(clean), clean)
    for bad, message in [(missing[1:], "shape"), (clean, "boolean"), (clean > -1, "every sample")]:
        with pytest.raises(ValueError, match=message):
            cs.inpaint(clean, bad)


def test_colour_holes_may_differ_by_channel_and_alpha_is_kept():
    clean = colour_scene()
    assert rms(cs.inpaint(clean, scattered(clean.shape, 0.6)) - clean) < 3
    rgba = np.dstack([clean, noisy(clean[..., 0], 30)])
    filled = cs.inpaint(rgba, scattered(clean.shape[:2], 0.3), channel_axis=-1)
    np.testing.assert_array_equal(filled[..., 3], rgba[..., 3])
    assert 0 < rms(filled - rgba) < 3


def test_gaps_in_a_signal_and_a_volume():
    gaps = np.repeat(scattered(125, 0.15), 16)
    assert rms((cs.inpaint(tones(), gaps) - tones())[gaps]) < 0.2 * rms(tones())
    missing = scattered((16, 16, 16), 0.5)
    clean = volume(16)
    nearest = ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True)
    assert rms(cs.inpaint(clean, missing) - clean) < 0.6 * rms(clean[tuple(nearest)] - clean)


def test_a_scratch_across_tiles_is_mended():
    y, x = np.mgrid[:24, :1000]
    clean = 60 + 100 * np.clip(y - 0.1 * (x - 500) - 12, 0, 1)
    missing = (abs(x - 500) < 4) & (y > 0)
    assert abs(cs.inpaint(clean * ~missing, missing) - clean).max() < 15


def test_traces_with_a_character_of_their_own_beat_linear_interpolation():
    events = np.sin(0.4 * np.arange(120) + 0.03 * np.arange(48)[:, None])
    gather = events + 0.3 * ndimage.gaussian_filter1d(noisy(0 * events, 1), 2, axis=1)
    dead = np.arange(48) % 5 == 2
    neighbours = (np.roll(gather, 1, 0) + np.roll(gather, -1, 0))[dead][:-1] / 2
    filled = cs.inpaint(gather, dead[:, None])[dead][:-1]
    assert rms(filled - gather[dead][:-1]) < rms(neighbours - gather[dead][:-1])


@pytest.mark.parametrize("mode", ["reflect", "wrap", "constant"])
def test_deblurring_does_not_ring_at_any_kind_of_border(mode):
    clean = scene()
    kernel = np.random.default_rng(0).random((6, 7)) * np.tri(6, 7)
    kernel /= kernel.sum()
    blurred = noisy(ndimage.convolve(clean, kernel, mode=mode), 1)
    error, before = cs.deblur(blurred, kernel) - clean, blurred - clean
    border = np.pad(np.zeros((48, 64), bool), 8, constant_values=True)
    assert rms(error[~border]) < 0.25 * rms(before[~border])
    assert rms(error[border]) < 0.7 * rms(before[border])


@pytest.mark.parametrize("mode", ["wrap", "constant"])
@pytest.mark.parametrize("width", [80, 900])
def test_a_simulated_border_costs_little(mode, width):
    clean, kernel = scene(24 if width > 80 else 64, width), np.outer([1, 3, 1], [1, 3, 1]) / 25
    errors = [
        rms(cs.deblur(noisy(ndimage.convolve(clean, kernel, mode=each), 0.5), kernel) - clean)
        for each in ("reflect", mode)
    ]
    assert errors[1] < 1.15 * errors[0]


def test_deblurring_a_photograph_beats_the_best_wiener_filter():
    clean = stereo_motorcycle()[0][120:248, 280:408].mean(axis=-1)
    taps = np.exp(-(np.arange(-7, 8) ** 2) / 5.12)
    kernel = np.outer(taps, taps) / taps.sum() ** 2
    blurred = noisy(ndimage.convolve(clean, kernel, mode="wrap"), 2)
    filtered = (wiener(blurred, kernel, each, clip=False) for each in np.geomspace(1e-4, 0.1, 16))
    assert rms(cs.deblur(blurred, kernel) - clean) < 0.9 * min(rms(x - clean) for x in filtered)


@pytest.mark.parametrize("clean", [colour_scene(), tones(600), volume(16)])
def test_deblurring_colour_signals_and_volumes(clean):
    axes = 2 if clean.shape[-1] == 3 else clean.ndim
    kernel = np.ones((9,) if axes == 1 else (3,) * axes)
    taps = kernel.reshape(kernel.shape + (1,) * (clean.ndim - axes))
    blurred = noisy(ndimage.convolve(clean, taps), 0.5 * kernel.sum())
    assert rms(cs.deblur(blurred, kernel) - clean) < 0.6 * rms(blurred / kernel.sum() - clean)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [([[1, -1]], "adds up to zero"), ([1, 1], "one axis for each"), ([[1, np.nan]], r"\[0, 1\]")],
)
def test_bad_kernels_are_refused(kernel, message):
    with pytest.raises(ValueError, match=message):
        cs.deblur(scene(), kernel)


def sampling(shape, share=0.3):
    radius = np.hypot(*np.meshgrid(*map(np.fft.fftfreq, shape), indexing="ij"))
    return np.random.default_rng(3).random(shape) < share * 0.25 / (radius + 1e-3)


@pytest.mark.parametrize("centered", [False, True])
@pytest.mark.parametrize("with_coils", [False, True])
def test_mri_of_an_odd_complex_image(centered, with_coils):
    y, x = np.mgrid[:47, :53] / 50
    image = (scene(47, 53) * np.exp(2j * (x - y**2))).astype(np.complex64)
    maps = np.stack([np.exp(-((x - c) ** 2) + 3j * c * y) for c in (0, 1)]) if with_coils else None
    keep = np.fft.fftshift(sampling(x.shape)) if centered else sampling(x.shape)
    A = ops.Fourier(keep, centered=centered, coils=maps)
    result = cs.recover(A, A @ image, prior="image")
    assert result.x.shape == image.shape
    assert result.residual_norm == pytest.approx(
        np.linalg.norm(A @ result.x - A @ image), rel=0.02, abs=0.02
    )
    assert rms(result.x - image) < 0.4 * rms(A.H @ (A @ image) - image)


def test_recovery_through_a_mask_is_about_as_good_as_inpainting():
    clean, missing = scene(), scattered((64, 80), 0.8)
    result = cs.recover(ops.Mask(~missing), clean[~missing], prior="image")
    assert rms(result.x - clean) < 1.3 * rms(cs.inpaint(clean, missing) - clean)


def test_noise_in_k_space_is_found_and_removed():
    clean = scene()
    A = ops.Fourier(sampling(clean.shape, 0.7))
    noise = noisy(np.zeros((A.shape[0], 2)), 15 / np.sqrt(2)) @ [1, 1j]
    result = cs.recover(A, A @ clean + noise, prior="image")
    assert result.noise_std == pytest.approx(15, rel=0.25)
    assert rms(result.x - clean) < 0.6 * 15 * np.sqrt(A.shape[0] / A.shape[1])


@pytest.mark.parametrize("level", [0, 0.05])
def test_a_hard_edged_phantom_needs_no_noise_level(level):
    y, x = np.mgrid[-1:1:47j, -1:1:49j]
    image = ((x**2 + y**2 < 0.7) - 0.5 * ((x - 0.2) ** 2 + y**2 < 0.1)) * np.exp(1j * x)
    A = ops.Fourier(sampling(image.shape))
    samples = A @ image + noisy(np.zeros((A.shape[0], 2)), level / np.sqrt(2)) @ [1, 1j]
    told = cs.recover(A, samples, prior="image", noise_std=level)
    assert rms(cs.recover(A, samples, prior="image").x - image) < 1.3 * rms(told.x - image)


def test_a_dense_matrix_measures_a_square_image_in_any_units():
    clean = scene(24, 24).ravel()
    A = np.random.default_rng(0).standard_normal((200, 576))
    for factor in (1e-9, 1e9):
        assert rms(cs.recover(factor * A, A @ clean, prior="image").x * factor - clean) < 4
    assert not cs.recover(A, np.zeros(200), prior="image").x.any()
    with pytest.raises(ValueError, match="no square"):
        cs.recover(A[:, 1:], A @ clean, prior="image")


def test_models_of_whole_signals_recover_them():
    rng = np.random.default_rng(0)
    A, atoms = rng.standard_normal((24, 40)), rng.standard_normal((60, 40))
    sparse = atoms[[3, 17, 40]].T @ [2, -1, 1.5]
    steps = np.repeat([3.0, -1, 2, 5], 10)
    differences = cs.AnalysisOperator(np.diff(np.eye(40), axis=0))
    with pytest.raises(ValueError, match="no basis"):
        cs.recover(A, A @ steps, prior=differences, basis="dct")
    for model, x in [(cs.Dictionary(atoms), sparse), (differences, steps)]:
        assert rms(cs.recover(A, A @ x, prior=model).x - x) < 1e-3 * rms(x)
