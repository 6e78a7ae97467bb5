"""The cascade's file, its kernels against a plain NumPy version, and its training."""

import pickle

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import cosparse as cs
from scenes import noisy, rms, scene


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


def reference_noise(image, file):
    """The forward pass, as docs/restoration.md states it."""
    first, last, down, up, *rest = (
        file[f"weights_{i}"] * float(unit) for i, unit in enumerate(file["units"])
    )
    rows, columns = (side // 2 for side in image.shape)
    patches = sliding_window_view(np.pad(image, 3, "reflect"), (8, 8))[::2, ::2].reshape(
        rows, columns, 64
    )
    patches = patches - patches.mean(-1, keepdims=True)
    fine = patches / np.sqrt(1 + patches.var(-1, keepdims=True) / 64) @ first
    fine = stage(stage(fine, *rest[:2]), *rest[2:4])
    cells = fine.reshape(rows // 2, 2, columns // 2, 96).swapaxes(1, 2)
    coarse = cells.reshape(rows // 2, columns // 2, 192) @ down
    coarse = stage(stage(coarse, *rest[4:6]), *rest[6:8])
    fine = fine + (coarse @ up.T).reshape(cells.shape).swapaxes(1, 2).reshape(fine.shape)
    patches = (stage(stage(fine, *rest[8:10]), *rest[10:]) @ last.T).reshape(rows, columns, 8, 8)
    noise = np.zeros(np.add(image.shape, 6))
    for i, j in np.ndindex(8, 8):
        noise[i : i + 2 * rows : 2, j : j + 2 * columns : 2] += patches[..., i, j] / 8
    return noise[3:-3, 3:-3]


def test_the_kernels_match_plain_convolutions(tmp_path):
    # So narrow an image gets no nonlocal step: only the mean of two views, the second shifted.
    image, file = noisy(scene(12, 148), 20) / 20, arrays(cs.Cascade(), tmp_path)
    turned = np.pad(image, [(3, 1), (1, 3)], "reflect")[::-1, ::-1].T
    second = reference_noise(turned, file).T[::-1, ::-1][3:-1, 1:-3]
    expected = image - (reference_noise(image, file) + second) / 2
    np.testing.assert_allclose(cs.denoise(image, noise_std=1), expected, atol=1e-3)


def test_a_cascade_saves_pickles_and_draws(tmp_path):
    model = cs.learn_denoiser([scene()], steps=2)
    model.save(tmp_path / "model.npz")
    assert (tmp_path / "model.npz").stat().st_size < 1e6
    assert cs.load(tmp_path / "model.npz") == pickle.loads(pickle.dumps(model)) == model
    assert model != cs.Cascade()
    assert model._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("change", "message"),
    [({"weights_5": np.zeros((3, 3), "i2")}, "weights_5"), ({"units": np.ones(3)}, "units")],
)
def test_a_damaged_file_is_refused(tmp_path, change, message):
    np.savez(tmp_path / "bad.npz", **(arrays(cs.Cascade(), tmp_path) | change))
    with pytest.raises(ValueError, match=message):
        cs.load(tmp_path / "bad.npz")


def test_training_learns_what_the_shipped_model_does_not_know():
    dots = np.where(np.random.default_rng(0).random((2, 96, 96)) < 0.05, 255.0, 0)
    model, observed = cs.learn_denoiser(dots[:1], steps=60), noisy(dots[1], 40)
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
