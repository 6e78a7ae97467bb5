"""The Dask functions on a cluster of two worker processes, one of which may be lost."""

import os
import time

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import cosparse as cs
from scenes import noisy, rms, scattered, scene


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        # The scheduler serves its health on a port even so: take a free one, on loopback.
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        "local_directory": tmp_path_factory.mktemp("workers"),
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as c,
    ):
        assert len({os.getpid(), *c.run(os.getpid).values()}) == 3
        yield c


def test_inpaint_with_a_model_that_travels(client):
    image, missing = scene(1600, 16), np.zeros((1600, 16), bool)
    missing[790:810:3] = True
    lazy = cs.dask.inpaint(da.from_array(image, 400), missing, prior=cs.Cascade())
    assert_allclose(lazy.compute(), cs.inpaint(image, missing), atol=0.5)


def test_recover_and_its_warning_reach_the_client(client):
    A = cs.operators.Mask(scattered(64, 0.6))
    y = A @ np.cos(np.outer(np.arange(64) + 0.5, np.arange(1, 7)) * np.pi / 64)
    lazy = cs.dask.recover(A, da.from_array(y, (-1, 2)), basis="dct")
    assert_allclose(lazy.compute().x, cs.recover(A, y, basis="dct").x, atol=1e-9)
    with pytest.warns(cs.ConvergenceWarning, match="infeasible") as caught:  # noqa: PT031
        cs.dask.recover(np.ones((2, 1)), [[1.0], [-1.0]], noise_std=0).x.compute()
        deadline = time.monotonic() + 30
        while not caught and time.monotonic() < deadline:
            time.sleep(0.01)


@pytest.mark.parametrize("name", ["learn_dictionary", "learn_analysis_operator"])
def test_learners(client, name):
    image, options = scene(40, 40), {"patch_size": 4, "iterations": 5}
    found = getattr(cs.dask, name)(da.from_array(image, 15), 20, **options)
    assert found == getattr(cs, name)(image, 20, **options)


def test_denoise_survives_the_loss_of_a_worker(client, tmp_path):
    image, mark = noisy(scene(2400, 24), 10), tmp_path / "lost"

    def lose_this_worker_once(chunk, block_id):
        """The worker that has just restored a middle chunk exits, with all that it holds."""
        if block_id[0] == 4 and not mark.exists():
            mark.write_text(str(os.getpid()))
            os._exit(1)
        return chunk

    lazy = cs.dask.denoise(da.from_array(image, 300))
    found = lazy.map_blocks(lose_this_worker_once, meta=lazy._meta).compute()
    assert int(mark.read_text()) not in client.run(os.getpid).values()
    assert rms(found - cs.denoise(image)) < 10 ** (-50 / 20) * image.std()
