"""An output never costs the user other data, and a failure never passes for success."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from PIL import Image

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs limits and /dev/full")
COMMAND = [sys.executable, "-m", "cosparse"]
PICTURE = np.random.default_rng(0).integers(90, 130, (16, 20)).astype("u1")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def files(cli):
    np.save("mask.npy", PICTURE)
    np.savez("d.npz", img=PICTURE, A=np.eye(3))
    scipy.io.savemat("d.mat", {"img": PICTURE, "notes": "precious"})
    scipy.io.savemat("s.mat", {"x": {"img": PICTURE, "notes": "precious"}}, do_compression=True)
    scipy.io.savemat("one.mat", {"img": PICTURE}, do_compression=True)
    np.savetxt("t.csv", PICTURE[:, :2], delimiter=",", header="a,b", comments="")
    np.savetxt("bare.csv", PICTURE, delimiter=",")
    Path("scan.hdr").write_text("ENVI")
    Path("f").mkdir()
    Image.fromarray(PICTURE).save("f/p.jpg")
    Image.fromarray(PICTURE.T).save("f/p.png")


@pytest.mark.parametrize(
    "line",
    [
        "denoise d.mat:img -o d.mat --overwrite",
        "denoise d.mat -o d.mat --overwrite",
        "denoise s.mat:x.img -o s.mat --overwrite",
        "denoise d.npz:img -o d.npz --overwrite",
        "denoise mask.npy -o d.mat:img --overwrite",
        "convert mask.npy -o one.mat",
        "convert mask.npy -o s.mat",
        "convert mask.npy -o d.npz --overwrite",
        "convert mask.npy -o t.csv",
        "denoise t.csv:a -o t.csv --overwrite",
        "denoise bare.csv:1 -o bare.csv --overwrite",
        "convert bare.csv --ignore 1 -o bare.csv --overwrite",
        "recover t.csv --target a -o t.csv --overwrite",
        "recover mask.npy --matrix mask.npy -o x.npy --std d.mat",
        "learn dictionary mask.npy -o d.npz",
        "sample pareto --q 1 -n 5 -o d.mat",
        "sample pareto --q 1 -n 5 -o t.csv",
        "denoise f/p.jpg -o f --overwrite",
        "convert mask.npy -o scan.cfl",
        "demo -o .",
    ],
)
def test_other_data_is_never_replaced(cli, line):
    before = contents()
    cli.error(line)
    assert contents() == before


def test_what_is_meant_is_replaced(cli):
    for _ in range(2):
        for name in ["o.mat", "o.npz", "o.csv"]:
            cli(f"convert t.csv -o {name}")
        cli("learn dictionary mask.npy --iterations 1 -o model.npz")
    cli("convert one.mat:img -o one.mat --overwrite")
    cli("convert mask.npy -o o.csv --overwrite")
    cli("denoise t.csv --columns a --noise-std 9 -o t.csv --overwrite")
    a, b = np.loadtxt("t.csv", delimiter=",", skiprows=1).T
    assert (a != PICTURE[:, 0]).any()
    assert (b == PICTURE[:, 1]).all()


def test_a_batch_replaces_only_each_own_input_and_names_what_it_skips(cli):
    Path("f/notes.md").touch()
    Path("f/more").mkdir()
    jpeg, png = cli("denoise f -o f --overwrite", status=2)
    assert "not the file that the result is made from" in jpeg["error"]
    assert png["notes"][0].endswith("known format: more, notes.md")
    assert np.array(Image.open("f/p.png")).shape == PICTURE.T.shape


@linux
@pytest.mark.parametrize(
    "line", ["analyze mask.npy", "analyze mask.npy --json", "completions bash", "--help"]
)
def test_standard_output_that_cannot_be_written(line):
    with open("/dev/full", "w") as full:
        assert subprocess.run(COMMAND + line.split(), stdout=full, check=False).returncode == 2


@linux
def test_a_file_that_exhausts_memory_does_not_stop_a_batch():
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))

    Image.new("1", (16000, 16000)).save("huge.png")
    line = "denoise huge.png mask.npy -o out --threads 1 --json"
    done = subprocess.run(COMMAND + line.split(), preexec_fn=limit, capture_output=True)
    assert done.returncode == 2
    assert "memory" in json.loads(done.stdout)[0]["error"]
    assert os.listdir("out") == ["mask.npy"]


def test_a_pattern_that_the_shell_left_is_a_batch(cli):
    for name in "a1.npy", "b1.npy", ".c1.npy":
        np.save(name, np.arange(3.0))
    subprocess.run([*COMMAND, "convert", "*1.npy", "-o", "copies"], check=True)
    assert sorted(path.name for path in Path("copies").iterdir()) == ["a1.npy", "b1.npy"]
    assert "no file matches" in cli.error("convert *1.png -o copies")
