"""`sample`, `analyze`, `learn` and `show`, against the Python functions."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import cosparse as cs


def texture(seed=0):
    walk = np.random.default_rng(seed).laplace(size=(40, 48)).cumsum(0).cumsum(1)
    return (255 * (walk - walk.min()) / np.ptp(walk)).astype("u1")


@pytest.mark.parametrize(
    ("options", "prior"),
    [
        ("pareto", cs.priors.GeneralizedPareto(0.4, 2)),
        ("scale-mixture --s 1.5", cs.priors.ScaleMixture(0.4, 2, 1.5)),
        ("lomax", cs.priors.MultivariateLomax(0.4, 2)),
    ],
)
def test_sample(cli, options, prior):
    cli(f"sample {options} --q 0.4 --scale 2 -n 50 --seed 3 -o x.npy")
    assert_array_equal(np.load("x.npy"), prior.sample(50, seed=3))
    assert "q must" in cli.error(f"sample {options} --q 0 -n 50 -o x.npy")


def test_analyze(cli):
    Image.fromarray(texture()).convert("RGBA").save("a&b.png")
    summary = cli("analyze a&b.png --basis db2 --error 0.02 --plot decay.svg")
    expected = cs.compressibility(texture(), basis="db2")
    assert summary["p"] == pytest.approx(expected.decay.p)
    assert summary["needs"][0]["measurements"] == expected.measurements_for(0.02)
    assert "a&b.png" in "".join(ElementTree.parse("decay.svg").getroot().itertext())
    assert "must end in .svg" in cli.error("analyze a&b.png --plot decay.png")


def test_learn_from_a_folder_and_show(cli):
    Path("photos").mkdir()
    for seed in range(2):
        Image.fromarray(texture(seed)).save(f"photos/{seed}.png")
    cli("learn operator photos --patch-size 4 --iterations 50 --seed 1 -o model.npz")
    images = [texture(0), texture(1)]
    expected = cs.learn_analysis_operator(images, 32, patch_size=4, iterations=50, seed=1)
    assert_allclose(cs.load("model.npz").matrix, expected.matrix)
    summary = cli("show model.npz -o rows.png")
    assert (summary["count"], summary["shape"]) == (32, [4, 4])
    assert Path("rows.png").read_bytes() == expected._repr_png_()
    again = "learn operator photos --initial model.npz --iterations 5 -o model.npz"
    assert "add --overwrite" in cli.error(again)
    assert cli(again + " --overwrite")["shape"] == [4, 4]


def test_learn_from_rows_with_holes(cli):
    signals = np.random.default_rng(0).standard_normal((60, 5))
    signals[::7, 2] = np.nan
    np.save("a.npy", signals[:25])
    np.savetxt("b.csv", signals[25:], delimiter=",")
    cli("learn dictionary a.npy b.csv --atoms 7 --iterations 5 -o model.npz")
    expected = cs.learn_dictionary(signals, 7, missing=np.isnan(signals), iterations=5)
    assert_allclose(cs.load("model.npz").atoms, expected.atoms)
    assert "a.npy: the entry at [0, 2] is NaN" in cli.error("learn operator a.npy -o model.npz")
    np.save("c.npy", signals[:, :4])
    assert "c.npy: its shape is 60×4" in cli.error("learn dictionary a.npy c.npy -o model.npz")
    assert cli.error("show a.npy").startswith("error: a.npy: ")
