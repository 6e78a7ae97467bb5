"""The cascade's file, its kernels against a plain NumPy version, and its training."""

import io
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy import ndimage

import cosparse as cs
from scenes import noisy, rms, scene

VERSION_1 = Path(__file__).parent / "data" / "cascade_v1.npz"
OPPONENTS = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])


def coloured(height=96, width=96):
    grey = scene(height, width)
    return np.dstack([grey, 0.7 * grey + 0.2 * grey[::-1], 0.5 * grey + 40])


def arrays(model, tmp_path):
    model.save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as file:
        return dict(file)


def stage(features, analysis, synthesis):
    def convolve(x, weights):
        windows = sliding_window_view(np.pad(x, [(1, 1), (1, 1), (0, 0)]), (3, 3), (0, 1))
        return (
            windows.transpose(0, 1, 3, 4, 2).reshape(*x.shape[:2], -1) @ weights[:-1] + weights[-1]
        )

    a, b = np.split(convolve(features, analysis), 2, axis=-1)
    return features + convolve(np.dstack([a * b / (1 + abs(b)), b.clip(0)]), synthesis)


def reference_noise(planes, design, layers, weights):
    """The forward pass in white noise, as docs/restoration.md states it."""
    (_, side, conditions, _), (first, last, *rest) = design, weights
    count, rows, columns, margin = (
        len(planes),
        len(planes[0]) // 2,
        planes.shape[2] // 2,
        side // 2 - 1,
    )
    padded = np.pad(planes, [(0, 0), (margin, margin), (margin, margin)], "reflect")
    patches = sliding_window_view(padded, (side, side), (1, 2))[:, ::2, ::2]
    patches = np.moveaxis(patches, 0, 2).reshape(rows, columns, count, -1)
    patches = patches - patches.mean(-1, keepdims=True)
    patches = (patches / np.sqrt(1 + patches.var(-1, keepdims=True) / 64)).reshape(
        rows, columns, -1
    )
    features = patches @ first[conditions:][: count * side**2]
    if conditions and count < 3:
        features += first[count - 1]
    aside = []
    for layer in layers:
        height, width = features.shape[:2]
        if layer == 0:
            features = stage(features, rest.pop(0), rest.pop(0))
        elif layer > 0:
            aside.append(features)
            cells = features.reshape(height // 2, 2, width // 2, -1).swapaxes(1, 2)
            features = cells.reshape(height // 2, width // 2, -1) @ rest.pop(0)
        else:
            cells = (features @ rest.pop(0).T).reshape(height, width, 2, -1).swapaxes(1, 2)
            features = aside.pop() + cells.reshape(2 * height, 2 * width, -1)
    patches = (features @ last[: count * side**2].T).reshape(rows, columns, count, side, side)
    noise = np.zeros(padded.shape)
    for i, j in np.ndindex(side, side):
        noise[:, i : i + 2 * rows : 2, j : j + 2 * columns : 2] += np.moveaxis(
            patches[..., i, j], 2, 0
        )
    return noise[:, margin:-margin, margin:-margin] / 8


def reference_denoise(planes, design, layers, weights):
    """The mean of two views, the second turned and shifted."""
    cell = 2 << int(np.cumsum(np.sign(layers)).max())
    turned = np.pad(planes, [(0, 0), (3, cell - 3), (1, cell - 1)], "reflect")
    second = reference_noise(turned[:, ::-1, ::-1].swapaxes(1, 2), design, layers, weights)
    second = second.swapaxes(1, 2)[:, ::-1, ::-1][:, 3 : 3 - cell, 1 : 1 - cell]
    return planes - (reference_noise(planes, design, layers, weights) + second) / 2


def matrices(file):
    return [file[f"weights_{i}"] * float(unit) for i, unit in enumerate(file["units"])]


@pytest.mark.parametrize("count", [1, 3])
def test_the_kernels_match_plain_convolutions(tmp_path, count):
    mixing, file = OPPONENTS if count == 3 else np.eye(1), arrays(cs.Cascade(), tmp_path)
    image = noisy(coloured(72, 152)[..., :count], 20) / 20
    planes = np.moveaxis(image @ mixing.T, 2, 0)
    expected = reference_denoise(planes, file["design"], file["layers"], matrices(file))
    found = cs.denoise(image.squeeze(), noise=cs.noise.White(1))
    np.testing.assert_allclose(found, (np.moveaxis(expected, 0, 2) @ mixing).squeeze(), atol=2e-3)


def test_a_cascade_of_version_1_computes_what_it_did(tmp_path):
    rng = np.random.default_rng(0)
    with np.load(VERSION_1) as saved:
        file = dict(saved)
    for name in (f"weights_{i}" for i in range(16)):
        file[name] = rng.integers(-1000, 1000, file[name].shape).astype("i2")
    file["units"] = rng.uniform(3e-5, 9e-5, 16).astype("f4")
    np.savez(tmp_path / "old.npz", **file)
    model, image = cs.load(tmp_path / "old.npz"), 5 + noisy(scene(24, 40), 20) / 20
    first, last, down, up, *stages = matrices(file)
    weights = [first, last, *stages[:4], down, *stages[4:8], up, *stages[8:]]
    expected = reference_denoise(image[None], [1, 8, 0, 48], [0, 0, 64, 0, 0, -1, 0, 0], weights)[0]
    assert rms(expected - image) > 0.05
    np.testing.assert_allclose(cs.denoise(image, noise_std=1, prior=model), expected, atol=1e-3)
    assert arrays(model, tmp_path)["version"] == 2
    assert cs.load(tmp_path / "model.npz") == model
    assert cs.learn_denoiser([coloured()], steps=1, initial=model) != model


def test_a_cascade_saves_pickles_and_draws(tmp_path):
    model = cs.learn_denoiser([scene()], steps=2)
    model.save(tmp_path / "model.npz")
    assert (tmp_path / "model.npz").stat().st_size < 5e6
    assert cs.load(tmp_path / "model.npz") == pickle.loads(pickle.dumps(model)) == model
    assert model != cs.Cascade()
    assert model._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"weights_5": np.zeros((3, 3), "i2")}, "weights_5"),
        ({"units": np.ones(3)}, "units"),
        ({"design": [2, 6, 16, 64]}, "design"),
        ({"design": [3, 6, 16, 4096]}, "design"),
        ({"layers": [0, 50, -1]}, "not 50"),
        ({"layers": [-1, 64]}, "end on the first"),
        ({"layers": [64]}, "end on the first"),
        ({"layers": [64] * 4 + [-1] * 4}, "at most 3 times"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, change, message):
    np.savez(tmp_path / "bad.npz", **(arrays(cs.Cascade(), tmp_path) | change))
    with pytest.raises(ValueError, match=message):
        cs.load(tmp_path / "bad.npz")


def test_training_learns_what_the_shipped_model_does_not_know():
    dots = np.where(np.random.default_rng(0).random((2, 96, 96)) < 0.05, 255.0, 0)
    model, observed = cs.learn_denoiser(dots[:1], steps=120), noisy(dots[1], 40)
    before, after = (
        rms(cs.denoise(observed, noise_std=40, prior=p) - dots[1]) for p in (None, model)
    )
    assert after < 0.85 * before


def test_the_model_depends_on_the_seed_but_not_on_threads_or_units():
    def train(factor=1, seed=0):
        return cs.learn_denoiser([factor * scene()], steps=3, from_scratch=True, seed=seed)

    count = cs.get_num_threads()
    try:
        cs.set_num_threads(1)
        expected = train()
        cs.set_num_threads(2)
        assert train() == train(2.0**-30) == expected != train(seed=1)
    finally:
        cs.set_num_threads(count)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ([], "no images"),
        ([np.ones((30, 30))], "constant"),
        ([scene(), scene(5, 40)], "image 1"),
        ([np.where(np.eye(9, k=2), np.nan, 1)], r"\[0, 2\]"),
    ],
)
def test_bad_training_images_are_refused(images, message):
    with pytest.raises(ValueError, match=message):
        cs.learn_denoiser(images)


@pytest.mark.parametrize(
    ("images", "options", "message"),
    [
        ([], {"pairs": [(scene(), scene(40, 40))]}, "pair 0 have the shapes"),
        ([scene()], {"noisy": True, "from_scratch": True}, "neither pairs nor from_scratch"),
        ([noisy(scene(40, 300), 9)], {"noisy": True}, "at least 64×64"),
        ([noisy(scene(100, 100), 9)], {"noisy": True}, "two images, or one of at least 192 rows"),
        ([np.ones((200, 200))], {"noisy": True}, "no noise"),
        ([scene()], {"checkpoint": VERSION_1}, "finished model"),
    ],
)
def test_bad_training_options_are_refused(images, options, message):
    with pytest.raises(ValueError, match=message):
        cs.learn_denoiser(images, steps=1, **options)


def test_a_training_that_is_resumed_ends_as_one_that_never_stopped(tmp_path):
    options = {"steps": 6, "checkpoint": tmp_path / "state.npz"}
    with pytest.raises(KeyboardInterrupt):
        cs.learn_denoiser([coloured()], progress=lambda now: now.iteration < 3, **options)
    halfway, seen = cs.load(tmp_path / "state.npz"), []
    resumed = cs.learn_denoiser([coloured()], progress=lambda now: seen.append(now[0]), **options)
    assert min(seen) == 3
    assert halfway != resumed == cs.learn_denoiser([coloured()], steps=6)
    with pytest.raises(ValueError, match="at step 6, beyond the 2"):
        cs.learn_denoiser([coloured()], **(options | {"steps": 2}))
    with pytest.raises(ValueError, match="other layers"):
        cs.learn_denoiser([coloured()], initial=cs.load(VERSION_1), **options)


def test_pairs_teach_noise_that_no_model_describes():
    def recorded(seed):
        rng = np.random.default_rng(seed)
        specks = ndimage.maximum_filter(rng.random((128, 128)) < 0.01, 3)
        return scene(128, 128) + 40 * specks + rng.normal(0, 8, (128, 128))

    model = cs.learn_denoiser(pairs=[(recorded(0), scene(128, 128))], steps=120)
    before, after = (rms(cs.denoise(recorded(1), prior=p) - scene(128, 128)) for p in (None, model))
    assert after < 0.7 * before


def test_noisy_images_alone_teach_what_the_shipped_model_does_not_know():
    y, x = np.mgrid[-3:4, -3:4]
    motif = 60.0 * (abs(np.hypot(y, x) - 2.5) < 0.6) * (-1.0) ** (x // 2)
    places = np.random.default_rng(0).random((3, 256, 256)) < 0.004
    clean = ndimage.convolve(1.0 * places, motif[None])
    frames = noisy(clean, 20)
    model = cs.learn_denoiser(frames[:2], noisy=True, steps=120)
    before, after = (rms(cs.denoise(frames[2], prior=p) - clean[2]) for p in (None, model))
    assert after < 0.9 * before


def test_a_model_that_learned_only_the_noise_by_heart_does_no_harm():
    # The withheld image has nothing in common with the other.
    dots = np.where(np.random.default_rng(0).random((64, 64)) < 0.05, 255.0, 0)
    frames = [noisy(dots, 40), noisy(scene(64, 64), 20)]
    model = cs.learn_denoiser(frames, noisy=True, steps=40)
    before, after = (rms(cs.denoise(frames[1], prior=p) - scene(64, 64)) for p in (None, model))
    assert after <= before


def test_the_command_learns_from_noisy_colour_and_keeps_a_checkpoint(cli):
    frame = noisy(coloured(192, 80), 15).clip(0, 255).astype("u1")
    Image.fromarray(frame).save("frame.png")
    arguments = "learn denoiser frame.png --noisy --steps 3 --checkpoint state.npz -o model.npz"
    assert cli.run(arguments)[0] == 0
    cs.learn_denoiser([frame], noisy=True, steps=3, checkpoint="ours.npz").save("expected.npz")
    assert cs.load("state.npz") == cs.load("ours.npz") != cs.Cascade()
    assert cs.load("model.npz") == cs.load("expected.npz")


def error_together_over_alone(clean, join, unit):
    seen = noisy(clean, 25)
    alone = np.dstack([cs.denoise(plane, noise_std=25) for plane in np.moveaxis(seen, 2, 0)])
    together = cs.denoise(join(seen), noise_std=25 * unit)
    return rms(abs(together - join(clean))) / rms(abs(join(alone - clean)))


def test_colours_gain_from_each_other():
    assert error_together_over_alone(coloured(), np.asarray, 1) < 0.95


@pytest.mark.parametrize(("pixels_per_radian", "most"), [(100, 0.97), (25, 1.05)])
def test_complex_parts_gain_under_a_slow_phase_and_lose_little_otherwise(pixels_per_radian, most):
    y, x = np.mgrid[:96, :96]
    waves = scene(96, 96) * np.exp(1j * (x + 0.3 * y) / pixels_per_radian)
    parts = waves.view(float).reshape(96, 96, 2)
    assert error_together_over_alone(parts, as_complex, np.sqrt(2)) < most


def as_complex(parts):
    return parts[..., 0] + 1j * parts[..., 1]


def test_the_blocks_of_a_coarse_jpeg_are_smoothed():
    file, clean = io.BytesIO(), scene(160, 160).clip(0, 255).round()
    Image.fromarray(clean.astype("u1")).save(file, "jpeg", quality=10)
    seen = np.asarray(Image.open(file))
    assert rms(cs.denoise(seen) - clean) < 10 ** (-1.3 / 20) * rms(seen - clean)


def test_a_colour_mosaic_is_filled_from_the_other_colours():
    clean, known = coloured(), np.zeros((96, 96, 3), bool)
    known[::2, ::2, 0] = known[1::2, 1::2, 2] = known[::2, 1::2, 1] = known[1::2, ::2, 1] = True
    mosaic = np.where(known, clean, np.nan)
    alone = np.dstack([cs.inpaint(plane) for plane in np.moveaxis(mosaic, 2, 0)])
    assert rms(cs.inpaint(mosaic) - clean) < 0.7 * rms(alone - clean)


@pytest.mark.parametrize(("depth", "most"), [(4, 0.92), (6, 0.85), (13, 0.75)])
def test_a_stack_gains_from_its_neighbouring_slices(depth, most):
    clean = np.array([ndimage.shift(scene(61, 70), 0.4 * z, mode="nearest") for z in range(depth)])
    seen = noisy(clean, 25)
    alone = np.array([cs.denoise(image, noise_std=25) for image in seen])
    assert rms(cs.denoise(seen, noise_std=25) - clean) < most * rms(alone - clean)
