"""The example that redraws the figures of the paper on compressible priors."""

import runpy
from pathlib import Path

import numpy as np
from PIL import Image

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "compressible_priors.py"))


def test_figure_2_is_drawn_from_any_folder(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (20, 40), np.uint8)
    Image.fromarray(pixels).convert("RGB").save(tmp_path / "colour.png")
    Image.fromarray(pixels.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    (tmp_path / "notes.txt").write_text("not a photograph")
    images = EXAMPLE["read_photographs"](tmp_path)
    assert np.array_equal(images, [pixels, pixels])
    # Two patch sizes fit, each with its data and its prior.
    assert [len(ax.lines) for ax in EXAMPLE["figure_2"](images).axes] == [4, 4, 4]


def test_figure_3_shows_the_gain_of_reweighting():
    known, learned, _ = EXAMPLE["figure_3"](trials=4).axes
    for ax in (known, learned):
        assert sum(bar.get_height() for bar in ax.patches if bar.get_x() < 1) == 4
