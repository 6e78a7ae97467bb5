"""Dask, on two worker processes that cannot hold the data."""

import os
import tempfile
import time
from pathlib import Path

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import cosparse as cs
import harness
from harness import Row

LIMIT = 300e6
"""Each worker's memory limit in bytes. Python and its libraries take about half."""
CHUNK, CHUNKS = 1 << 20, 256
NOISE = 0.3


def clean(index):
    """Return one chunk of a recording: a tone whose pitch wanders."""
    t = np.arange(index * CHUNK, (index + 1) * CHUNK, dtype=float)
    return np.sin(0.05 * t + 300 * np.sin(1e-4 * t))


def noisy(block_id):
    return clean(block_id[0]) + NOISE * np.random.default_rng(block_id).standard_normal(CHUNK)


def peak_memory():
    # `getrusage` would count the peak of the process that started this one.
    return os.getpid(), harness.process_size("VmHWM")


def decibels(signal, error):
    return 10 * np.log10(np.mean(signal**2) / max(np.mean(error**2), 1e-300))


def larger_than_memory(client, folder):
    """Zarr to Zarr. The prior is a small learned one, which is what makes this take a minute."""
    da.map_blocks(noisy, chunks=((CHUNK,) * CHUNKS,), dtype=float).to_zarr(folder / "noisy.zarr")
    recording, before = da.from_zarr(folder / "noisy.zarr"), client.run(peak_memory)
    start = time.perf_counter()
    prior = cs.dask.learn_analysis_operator(recording, 31, patch_size=32, max_signals=20_000)
    cs.dask.denoise(recording, prior=prior).to_zarr(folder / "clean.zarr")
    seconds, after = time.perf_counter() - start, client.run(peak_memory)

    survived = {pid for pid, _ in before.values()} == {pid for pid, _ in after.values()}
    peak = max(size for _, size in after.values())
    times = recording.nbytes / (2 * LIMIT)
    yield Row(
        f"learning from and denoising a Zarr signal of {recording.nbytes / 1e9:.1f} GB,"
        f" with {LIMIT / 1e6:.0f} MB for each worker",
        f"{harness.duration(seconds)}, peak {peak / 1e6:.0f} MB",
        "",
        f"{times:.1f} times both workers' memory",
        "at least 3, and no worker lost",
        survived and times >= 3 and peak < LIMIT,
    )
    result, picks = da.from_zarr(folder / "clean.zarr").blocks, (0, CHUNKS // 2, CHUNKS - 1)
    gain = min(decibels(np.array(NOISE), result[i].compute() - clean(i)) for i in picks)
    workload = "noise removed from its first, middle and last chunks, the least"
    yield Row(workload, "", "", f"{gain:.1f} dB", "above 0 dB", gain > 0)


def agreement():
    """The default priors, across the seams of uneven chunks."""
    from skimage.data import camera  # Here, so that the workers do not load it.

    rng, photograph = np.random.default_rng(0), np.tile(camera(), (3, 2)).astype(float)
    missing = rng.random(photograph.shape) < 0.5
    missing[700:850, 400:600] = True
    jobs = {
        "denoise": (photograph + 20 * rng.standard_normal(photograph.shape),),
        "inpaint": (photograph[:, 400:700], missing[:, 400:700]),
    }
    for name, (image, *mask) in jobs.items():
        whole = getattr(cs, name)(image, *mask)
        found = getattr(cs.dask, name)(da.from_array(image, (771, 509)), *mask).compute()
        figure = decibels(whole - whole.mean(), found - whole)
        workload = f"`cs.dask.{name}` of a {image.shape[0]}×{image.shape[1]} photograph: agreement"
        yield Row(workload, "", "in memory", f"{figure:.0f} dB", "50 dB", figure >= 50)


def rows(data):
    with tempfile.TemporaryDirectory() as folder:
        cluster = LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=LIMIT,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=folder,
            env={"COSPARSE_NUM_THREADS": "1"},
        )
        with cluster, Client(cluster) as client:
            yield from larger_than_memory(client, Path(folder))
            yield from agreement()


if __name__ == "__main__":
    harness.main(rows)
