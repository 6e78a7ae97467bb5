"""The command line: starting, files, and each command against Python.

Files are raced by ``convert``, to or from .npy, against a peer that does the same two steps. The
executable is timed if ``cargo build --release`` has made it.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io
import scipy.ndimage
import scipy.sparse
import skimage.data
import soundfile
import tifffile
from PIL import Image

import cosparse as cs
import harness
import survey
from cosparse.__main__ import main

EXECUTABLE = Path(__file__).resolve().parent.parent / "target" / "release" / "cosparse"
RNG = np.random.default_rng(0)


@contextlib.contextmanager
def silence():
    kept = [os.dup(1), os.dup(2)]
    with open(os.devnull, "wb") as nowhere:
        for stream in (1, 2):
            os.dup2(nowhere.fileno(), stream)
    try:
        yield
    finally:
        for stream, original in enumerate(kept, 1):
            os.dup2(original, stream)
            os.close(original)


def command(line):
    with silence():
        status = main(line.split())
    assert status == 0, line


def race(name, line, *peers):
    """Each run writes a new file, so that nobody waits for the disk."""

    def fresh(run):
        run()
        for path in Path().glob("out.*"):
            path.unlink()

    ours, *peers = (partial(fresh, run) for run in (partial(command, line), *peers))
    fastest = min(peers, key=survey.quick_time) if len(peers) > 1 else peers[0]
    return survey.duel(name, ours, fastest, 0.1, close=1.05)


def start_rows():
    def time(*words):
        return harness.best_time(
            partial(subprocess.run, words, check=True, capture_output=True), 0.3
        )

    if EXECUTABLE.exists():
        for line in ["--version", "sample pareto --q 0.4 -n 256 -o out.npy"]:
            seconds = time(EXECUTABLE, *line.split())
            shown = harness.duration(seconds)
            yield harness.Row(f"`cosparse {line}`", shown, "", shown, "10 ms", seconds < 0.01)
    lines = ["-c", ""], ["-m", "cosparse", "--version"]
    bare, ours = harness.in_turns(lambda words: time(sys.executable, *words), *lines)
    yield harness.Row(
        "`python -m cosparse --version`",
        harness.duration(ours),
        f"Python doing nothing, {harness.duration(bare)}",
        f"{harness.duration(ours - bare)} more",
        "10 ms more",
        ours - bare < 0.01,
    )


def formats():
    """A name, a file, an array, the peers that read it, and those that write it."""
    matrix, table = RNG.standard_normal((2000, 3000)), RNG.standard_normal((5000, 60))
    tiled = np.tile(skimage.data.astronaut(), (3, 4, 1))
    photo = (tiled + RNG.integers(0, 3, tiled.shape)).clip(0, 255).astype("u1")
    deep = photo[..., 0].astype("u2") * 16 + RNG.integers(0, 16, photo.shape[:2], "u2")

    def mat(**options):
        return [lambda file: scipy.io.loadmat(file)["x"]], [
            lambda file, x: scipy.io.savemat(file, {"x": x}, **options)
        ]

    def text(separator):
        return [
            partial(np.loadtxt, delimiter=separator),
            lambda file: pd.read_csv(file, sep=separator, header=None).to_numpy(),
        ], [partial(np.savetxt, delimiter=separator, fmt="%.17g")]

    def tiff(**options):
        return [tifffile.imread], [partial(tifffile.imwrite, **options)]

    def sound(subtype, dtype):
        write = partial(soundfile.write, samplerate=44100, subtype=subtype)
        return [lambda file: soundfile.read(file, dtype=dtype)[0]], [write]

    pillow = [lambda file: np.asarray(Image.open(file))], [lambda f, x: Image.fromarray(x).save(f)]
    archive = [lambda file: np.load(file)["arr_0"]]
    market = [lambda file: scipy.sparse.coo_array(scipy.io.mmread(file)).toarray()]
    yield ".npy", "npy", matrix, [np.load], [np.save]
    yield "column-major .npy", "npy", matrix.T, [lambda f: np.load(f).copy("C")], [np.save]
    yield ".npz", "npz", matrix, archive, [np.savez]
    yield "compressed .npz", "npz", deep, archive, [np.savez_compressed]
    yield ".mat", "mat", matrix, *mat()
    yield "compressed .mat", "mat", table, *mat(do_compression=True)
    yield "dense .mtx", "mtx", matrix[:300], [scipy.io.mmread], [scipy.io.mmwrite]
    sparse = [lambda file, x: scipy.io.mmwrite(file, scipy.sparse.coo_array(x))]
    yield "sparse .mtx", "mtx", matrix[:300] * (matrix[:300] > 0), market, sparse
    yield ".csv", "csv", table, *text(",")
    yield ".csv of integers", "csv", deep[:200], *text(",")
    yield ".txt of one column", "txt", matrix[:70].ravel(), *text(" ")
    yield "colour .png", "png", photo, *pillow
    yield "16-bit .png", "png", deep, *pillow
    yield ".jpg", "jpg", photo, *pillow
    yield ".tif stack", "tif", np.stack([deep] * 8), *tiff()
    yield "compressed .tif", "tif", deep, *tiff(compression="zlib", predictor=True)
    yield "16-bit .wav", "wav", deep.reshape(-1, 2).astype("i2"), *sound("PCM_16", "int16")
    yield "24-bit .wav", "wav", deep.reshape(-1, 2).astype("i4") << 16, *sound("PCM_24", "int32")


def file_rows():
    reading, writing = [], []
    for name, extension, array, readers, writers in formats():
        source, target = f"source.{extension}", f"out.{extension}"
        writers[0](source, array)
        peers = [lambda read=read, file=source: np.save("out.npy", read(file)) for read in readers]
        reading.append(race(name, f"convert {source} -o out.npy", *peers))
        # We write each format in one way, and no JPEG; a WAV needs a WAV as its input.
        if extension not in ["jpg", "wav"] and not name.startswith(("compr", "sparse", "column")):
            np.save("array.npy", array)
            peers = [
                lambda write=write, file=target: write(file, np.load("array.npy"))
                for write in writers
            ]
            writing.append(race(name, f"convert array.npy -o {target}", *peers))
    peers = "NumPy, SciPy, pandas, Pillow, tifffile or soundfile"
    yield survey.summary("reading files of 1 to 50 MB", peers, 1, reading)
    yield survey.summary("writing them", peers, 1, writing)


def command_row():
    a, prior = RNG.standard_normal((300, 1000)), cs.priors.GeneralizedPareto(0.5, 1)
    image, kernel = skimage.data.camera()[::2, ::2].astype("f4"), np.ones((3, 3)) / 9
    mask = RNG.random(image.shape) < 0.5
    mask[0, 0] = True
    sparse = scipy.sparse.random_array((5000, 20000), density=0.005, format="csr", rng=RNG)
    scipy.sparse.save_npz("S.npz", sparse, compressed=False)
    arrays = {"A": a, "y": a @ prior.sample(1000), "z": sparse @ prior.sample(20000), "mask": mask}
    arrays["image"] = scipy.ndimage.convolve(image, kernel) + RNG.normal(0, 5, image.shape)
    arrays |= {"kernel": kernel, "k": np.fft.fft2(image, norm="ortho")[mask]}
    for name, array in arrays.items():
        np.save(f"{name}.npy", array)

    def on(function, *names, **options):
        def run():
            result = function(*(np.load(f"{name}.npy") for name in names), **options)
            if isinstance(result, cs.Model):
                result.save("out.npz")
            elif isinstance(result, cs.Recovery | np.ndarray):
                np.save("out.npy", getattr(result, "x", result))

        return run

    def fourier(k, mask):
        wavelet = cs.operators.Wavelet(mask.shape, "db4")
        return wavelet.H @ cs.lasso(cs.operators.Fourier(mask) @ wavelet.H, k, 5, tol=0.01).x

    def analyze(image):
        analysis = cs.compressibility(image, basis="db4")
        return [analysis.measurements_for(error) for error in [0.1, 0.05, 0.01]]

    lam, patches = np.abs(sparse.T @ arrays["z"]).max() / 20, {"patch_size": 8, "iterations": 20}
    options = "image.npy --patch-size 8 --iterations 20 -o out.npz"
    jobs = {
        "recover y.npy --matrix A.npy -o out.npy": on(cs.recover, "A", "y"),
        "recover y.npy --matrix A.npy --method bp -o out.npy": on(cs.basis_pursuit, "A", "y"),
        f"recover z.npy --matrix S.npz --lam {lam:.3g} -o out.npy": on(
            lambda z: cs.lasso(scipy.sparse.load_npz("S.npz"), z, float(f"{lam:.3g}")), "z"
        ),
        "recover k.npy --fourier mask.npy --basis db4 --lam 5 --tol 0.01 -o out.npy": on(
            fourier, "k", "mask"
        ),
        "denoise image.npy -o out.npy": on(cs.denoise, "image"),
        "inpaint image.npy --missing mask.npy -o out.npy": on(cs.inpaint, "image", "mask"),
        "deblur image.npy --kernel kernel.npy -o out.npy": on(cs.deblur, "image", "kernel"),
        "analyze image.npy --basis db4": on(analyze, "image"),
        "sample pareto --q 0.5 -n 1000000 -o out.npy": on(lambda: prior.sample(10**6)),
        f"learn operator {options}": on(cs.learn_analysis_operator, "image", rows=128, **patches),
        f"learn dictionary {options}": on(cs.learn_dictionary, "image", atoms=256, **patches),
        "learn denoiser image.npy --steps 2 -o out.npz": on(cs.learn_denoiser, "image", steps=2),
    }
    cases = [race(f"`{line.partition(' -o')[0]}`", line, job) for line, job in jobs.items()]
    return survey.summary("each command, once started", "the same job in Python", 0.9, cases)


def rows(data):
    home = Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            yield from start_rows()
            yield from file_rows()
            yield command_row()
        finally:
            os.chdir(home)


if __name__ == "__main__":
    harness.main(rows)
