"""Ctrl-C, threads, forks and failing files, against every public function that can meet them."""

import pickle
import resource
import signal
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from registry import FRAME, PATCH_ATOMS, each
from watching import in_a_fork, signalled

import cosparse as cs

# Hard problems may stop short here: what matters is that they do so alike.
pytestmark = pytest.mark.filterwarnings("ignore::cosparse.ConvergenceWarning")


@contextmanager
def ticking(ticks):
    """Has another Python thread keep adding to a list."""
    done = threading.Event()

    def tick():
        while not done.wait(0.001):
            ticks.append(None)

    thread = threading.Thread(target=tick)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@each(where=lambda entry: entry.long)
def test_ctrl_c_stops_a_long_call_and_other_threads_run_meanwhile(entry):
    arrays, looks, ticks = entry.make(entry.long), [], []

    def interrupt_inside_the_core(frame):
        # Two looks from one instruction of the package mean that the first came during that call.
        looks.append((frame, frame.f_lasti, len(ticks)))
        is_ours = frame.f_globals["__name__"].startswith("cosparse")
        is_same = len(looks) > 2 and looks[-3][:2] == looks[-2][:2] == looks[-1][:2]
        if is_ours and is_same and looks[-2][2] - looks[-3][2] >= 3:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    def run():
        with (
            ticking(ticks),
            pytest.raises(KeyboardInterrupt),
            signalled(interrupt_inside_the_core),
        ):
            entry.result(arrays, **entry.endless or {})

    in_a_fork(run, cpu_seconds=20)


@each(where=lambda entry: entry.long and entry.kind != "statistic")
def test_progress_can_cancel_or_raise(entry):
    arrays = entry.make(entry.small)
    with pytest.raises(ZeroDivisionError):
        entry.result(arrays, progress=lambda step: 1 / 0)
    if entry.kind in ("decoder", "imager", "scanner"):
        with pytest.warns(cs.ConvergenceWarning, match="cancelled"):
            assert entry.result(arrays, progress=lambda step: False).status == "cancelled"
    else:
        # An array or a model has no status, so an unfinished one is never returned.
        with pytest.raises(KeyboardInterrupt):
            entry.result(arrays, progress=lambda step: False)


@pytest.fixture
def _default_threads():
    yield
    cs.set_num_threads(None)


@each()
@pytest.mark.usefixtures("_default_threads")
def test_thread_counts_concurrent_calls_and_forks_give_the_same_bits(entry):
    arrays = entry.make(entry.shared)
    cs.set_num_threads(1)
    expected = entry.answer(arrays)
    cs.set_num_threads(2)
    assert cs.get_num_threads() == 2
    with ThreadPoolExecutor(2) as pool:
        answers = list(pool.map(entry.answer, [arrays] * 2))
    for answer in [*answers, in_a_fork(lambda: entry.answer(arrays))]:
        assert_array_equal(answer, expected)


MODELS = {"AnalysisOperator": FRAME, "Dictionary": PATCH_ATOMS, "Cascade": cs.Cascade()}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


@each_model
def test_a_truncated_or_corrupt_file_is_named(model, tmp_path):
    path = tmp_path / "damaged.npz"
    model.save(path)
    whole = path.read_bytes()
    with zipfile.ZipFile(path) as file:
        largest = max(file.infolist(), key=lambda member: member.compress_size)
    middle = largest.header_offset + largest.compress_size // 2 + 64
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for damaged in (b"", whole[:middle], whole[:-1], flipped, pickle.dumps(model.patch_shape)):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"damaged\.npz"):
            cs.load(path)


@each_model
def test_a_header_that_claims_a_huge_array_is_named(model, tmp_path):
    model.save(tmp_path / "sound.npz")
    with np.load(tmp_path / "sound.npz") as file:
        arrays = dict(file)
    for name, array in arrays.items():
        path = tmp_path / "huge.npz"
        np.savez(path, **{other: arrays[other] for other in arrays if other != name})
        with zipfile.ZipFile(path, "a") as file, file.open(f"{name}.npy", "w") as member:
            shape = (2**20,) * array.ndim if array.ndim > 1 else (2**40,)
            header = {"descr": array.dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(member, header)
        with pytest.raises(ValueError, match=r"huge\.npz"):
            cs.load(path)


WRITERS = {f"{name}.npz": model.save for name, model in MODELS.items()}
WRITERS["plot.svg"] = lambda path: cs.compressibility(1 / np.arange(1, 99)).save_plot(path)


@pytest.mark.parametrize("name", WRITERS)
def test_a_failed_write_leaves_the_earlier_file(name, tmp_path):
    path = tmp_path / name
    path.write_text("earlier")

    def write_to_a_full_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        WRITERS[name](path)

    with pytest.raises(OSError, match=name):
        in_a_fork(write_to_a_full_disk)
    assert path.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [path]
