"""Each kind of awkward input, against each command to which it applies."""

import io
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import scipy.ndimage
from numpy.testing import assert_allclose, assert_array_equal

import cosparse as cs
from cosparse.__main__ import main

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs limits, signals and /proc")

RNG = np.random.default_rng(0)
A = RNG.standard_normal((24, 40))
X = np.bincount([3, 20, 31], [2, -1, 3], 40)
KERNEL = np.outer([1, 2, 1], [1, 2, 1]) / 16
DISC = 60 + 120.0 * (np.hypot(*np.ogrid[-11:12, -12:14]) < 8)
IMAGE = scipy.ndimage.convolve(DISC, KERNEL) + 5 * RNG.standard_normal(DISC.shape)
MASK = RNG.random(DISC.shape) < 0.4
SPIKES = np.where(RNG.random(DISC.shape) < 0.02, 1.0, 0)
ROWS = RNG.laplace(size=(60, 4))
TABLE = np.c_[1 + ROWS @ [2, 0, -1, 0] + 0.01 * RNG.standard_normal(60), ROWS]


@dataclass(eq=False)
class Job:
    """A command without its first file and its output. ``{}`` is ``amount`` in the data's units."""

    words: str
    data: np.ndarray
    output: str = "out.npy"
    amount: float = 0
    input: str = "in.npy"

    def line(self, unit=1, inputs=None, output=None):
        command, _, options = self.words.format(self.amount * unit).partition(":")
        return f"{command} {inputs or self.input} {options} -o {output or self.output}"

    def save(self, data=None, name=None):
        data, name = self.data if data is None else data, name or self.input
        np.savetxt(name, data, delimiter=",") if name.endswith(".csv") else np.save(name, data)

    def run(self, cli, data=None, unit=1, options=""):
        """What the command makes of the data, as an array; it must have no warning."""
        self.save(data)
        self.summary = cli(f"{self.line(unit)} {options}")
        if self.output.endswith(".svg"):
            return np.array([self.summary["p"], self.summary["radius"] / unit])
        if self.output.endswith(".npz"):
            with np.load(self.output) as model:
                return next(model[key] for key in ["atoms", "matrix", "weights_0"] if key in model)
        return np.load(self.output) / unit if unit != 1 else np.load(self.output)


def decoder(options, amount=0):
    return Job(f"recover: --matrix A.npy {options}", A @ X, amount=amount)


DECODERS = {
    "auto": decoder(""),
    "bp": decoder("--method bp"),
    "bpdn": decoder("--epsilon {}", 1e-3),
    "lasso": decoder("--lam {}", 0.01),
    "omp": decoder("--sparsity 3"),
    "reweighted": decoder("--method reweighted"),
    "lomax": decoder("--method lomax --noise-std {}", 1e-3),
}
RESTORERS = {
    "denoise": Job("denoise", IMAGE),
    "inpaint": Job("inpaint: --missing mask.npy", IMAGE),
    "deblur": Job("deblur: --kernel kernel.npy", IMAGE),
}
LEARNERS = {
    "operator": Job("learn operator: --iterations 10", ROWS, "out.npz"),
    "dictionary": Job("learn dictionary: --atoms 6 --iterations 5", ROWS, "out.npz"),
    "denoiser": Job("learn denoiser: --steps 1", np.tile(DISC, (3, 3)), "out.npz"),
}
KSPACE = np.fft.fft2(SPIKES, norm="ortho")
SIGNALS = {
    **DECODERS,
    **RESTORERS,
    "fourier": Job("recover: --fourier mask.npy --lam {}", KSPACE[MASK], amount=0.01),
    "convert": Job("convert", IMAGE),
}
JOBS = {
    **SIGNALS,
    **LEARNERS,
    "analyze": Job("analyze: --basis haar", IMAGE, "out.svg"),
    "target": Job("recover: --target 1", TABLE, input="in.csv"),
}
# A command for each place where a file is read, and that file.
READERS = {
    **{name: (job.line(), job.input) for name, job in JOBS.items() if name not in DECODERS},
    "recover": (JOBS["bp"].line(inputs="y.npy"), "y.npy"),
    "--matrix": (JOBS["bp"].line(inputs="y.npy"), "A.npy"),
    "--fourier": ("recover in.npy --fourier mask.npy -o out.npy", "mask.npy"),
    "--coils": ("recover in.npy --fourier mask.npy --coils maps.npy -o out.npy", "maps.npy"),
    "--missing": (JOBS["inpaint"].line(), "mask.npy"),
    "--kernel": (JOBS["deblur"].line(), "kernel.npy"),
    "denoise --prior": ("denoise in.npy --prior model.npz -o out.npy", "model.npz"),
    "recover --prior": ("recover y.npy --matrix A.npy --prior model.npz -o out.npy", "model.npz"),
    "--initial": ("learn dictionary in.npy --initial model.npz -o out.npz", "model.npz"),
    "show": ("show model.npz -o out.png", "model.npz"),
}


def each(jobs, *left_out):
    names = [name for name in jobs if name not in left_out]
    return pytest.mark.parametrize("job", [jobs[name] for name in names], ids=names)


def assert_near(actual, expected, share=1e-3):
    assert_allclose(actual, expected, rtol=0, atol=share * np.abs(expected).max())


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def files(cli):
    arrays = {"in": IMAGE, "y": A @ X, "A": A, "mask": MASK, "maps": DISC, "kernel": KERNEL}
    for name, array in arrays.items():
        np.save(f"{name}.npy", array)
    JOBS["target"].save()
    cs.Dictionary(np.eye(4)).save("model.npz")


@each(JOBS, "target")
def test_units_do_not_matter(cli, job):
    expected = job.run(cli)
    for unit in [1e-9, 1e9]:
        assert_near(job.run(cli, job.data * unit, unit), expected)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_of_a_column_or_of_the_target(cli, unit):
    job = JOBS["target"]
    expected = job.run(cli)
    assert_near(job.run(cli, TABLE * [unit, 1, 1, 1, 1]) / unit, expected)
    assert_near(job.run(cli, TABLE * [1, unit, 1, 1, 1]) * [1, unit, 1, 1, 1], expected)


@each(DECODERS)
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_of_the_matrix(cli, job, unit):
    np.save("A.npy", A * unit)
    job.save()
    # The penalty has the units of A times those of y.
    cli(job.line(unit if job is JOBS["lasso"] else 1))
    assert_near(np.load("out.npy") * unit, X, 1e-2)


def test_tiny_penalty_is_close_to_basis_pursuit(cli):
    lam = 1e-6 * np.abs(A.T @ A @ X).max()
    assert_near(decoder("--lam {}", lam).run(cli), X, 1e-4)


@each(DECODERS)
def test_zero_and_twin_columns_and_dependent_rows(cli, job):
    matrix = np.c_[A, np.zeros(24), A[:, 3]]
    np.save("A.npy", np.r_[matrix, matrix[:2] + matrix[2:4]])
    x = job.run(cli, np.load("A.npy")[:, :40] @ X)
    assert x[40] == 0
    x[3] += x[41]
    assert_near(x[:40], X, 1e-2)


@each(SIGNALS)
def test_zeros_stay_zeros(cli, job):
    assert not job.run(cli, 0 * job.data).any()
    assert job.summary["notes"] == []


@each(RESTORERS)
def test_constant_image_is_unchanged(cli, job):
    assert_allclose(job.run(cli, 0 * IMAGE + 7.5), 7.5, rtol=1e-6)
    assert job.summary["notes"] == []


def test_constant_target_and_zero_signal(cli):
    assert_near(JOBS["target"].run(cli, np.c_[np.full(60, 3.0), ROWS]), [3, 0, 0, 0, 0], 1e-9)
    np.save("in.npy", 0 * IMAGE)
    assert cli("analyze in.npy --plot out.svg")["nonzeros"] == 0


@pytest.mark.parametrize("name", ["bp", "bpdn", "reweighted"])
def test_no_solution_is_written_with_status_3(cli, name):
    np.save("A.npy", np.r_[A, A[:1]])
    np.save("in.npy", np.r_[A @ X, 99])
    assert cli(JOBS[name].line(), status=3)["status"] == "infeasible"
    assert np.load("out.npy").shape == (40,)


@each(DECODERS)
@pytest.mark.parametrize("shape", [(24, 5), (24, 24), (1, 40), (24, 1), (1, 1)], ids=str)
def test_any_shape_of_matrix(cli, job, shape):
    matrix = A[: shape[0], : shape[1]]
    np.save("A.npy", matrix)
    x = job.run(cli, 2 * matrix[:, 0])
    assert x.shape == shape[1:]
    # From one measurement, a learned prior may rightly explain it as noise.
    if shape[0] > 1 or "--method bp" in job.words:
        assert_near(matrix @ x, 2 * matrix[:, 0], 1e-2)


@each(JOBS)
def test_no_data_is_an_error(cli, job):
    job.save(job.data[:0])
    assert cli.error(job.line()).startswith(f"error: {job.input}: ")


@each(JOBS, "convert")
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_nan_or_infinity_is_placed(cli, job, value):
    data = job.data.copy()
    place = (2,) if data.ndim == 1 else (2, int(np.argmin(MASK[2, :4])))
    data[place] = value
    if np.isnan(value) and job in [JOBS["inpaint"], JOBS["dictionary"], JOBS["target"]]:
        assert np.isfinite(job.run(cli, data)).all()
        return
    job.save(data)
    error = cli.error(job.line())
    assert error.startswith(f"error: {job.input}: ")
    assert (
        f"line 3, column {place[1] + 1}" if job is JOBS["target"] else str(list(place))
    ) in error
    assert not Path(job.output).exists()


@each(JOBS, "fourier", "target")
@pytest.mark.parametrize("dtype", ["i2", "i8"])
def test_integers_are_taken_at_face_value(cli, job, dtype):
    np.save("A.npy", np.round(4 * A).astype(dtype))
    whole = np.load("A.npy") @ X if job.data.ndim == 1 else np.round(16 * job.data)
    expected, noise_std = job.run(cli, whole), job.summary.get("noise_std")
    actual = job.run(cli, whole.astype(dtype))
    if job in RESTORERS.values():
        assert actual.dtype == dtype
        assert job.summary["noise_std"] == pytest.approx(noise_std, rel=1e-3)
    assert_near(actual, expected)


@each(JOBS, "target")
def test_layout_does_not_matter_and_inputs_stay(cli, job):
    expected = job.run(cli)
    for name in ["in.npy", "A.npy", "mask.npy", "kernel.npy"]:
        array = np.load(name)
        np.save(name, array.astype(array.dtype.newbyteorder(">"), order="F"))
        os.chmod(name, 0o444)
    before = contents()
    cli(job.line())
    assert contents().keys() == before.keys()
    assert all(path.read_bytes() == before[path] for path in before if path.stem != "out")
    os.chmod("in.npy", 0o644)
    assert_near(job.run(cli, np.load("in.npy")), expected, 1e-6)


@each(SIGNALS)
def test_complex_data_times_i(cli, job):
    data = job.data * (0.6 + 0.8j)
    assert_near(job.run(cli, 1j * data), 1j * job.run(cli, data))


@each(LEARNERS)
def test_learners_refuse_complex_data(cli, job):
    job.save(1j * job.data)
    assert "in.npy: models are learned from real numbers" in cli.error(job.line())


@each(JOBS, "analyze", "target", "denoiser")
def test_single_precision_stays_single(cli, job):
    expected = job.run(cli)
    np.save("A.npy", A.astype("f4"))
    single = job.data.astype("c8" if np.iscomplexobj(job.data) else "f4")
    actual = job.run(cli, single)
    assert actual.dtype == single.dtype
    assert_near(actual, expected, 1e-2)


@each(RESTORERS)
@pytest.mark.parametrize(
    "shape", [(127, 129), (1, 50), (50, 1), (3, 4), (1, 1), (5, 7, 3)], ids=str
)
def test_odd_sizes_come_back(cli, job, shape):
    image = 100 + np.random.default_rng(0).standard_normal(shape)
    np.save("mask.npy", np.arange(shape[0] * shape[1]).reshape(shape[:2]) % 5 == 1)
    np.save("kernel.npy", KERNEL if min(shape) > 1 else [0.25, 0.5, 0.25])
    result = job.run(cli, image)
    assert result.shape == shape
    assert np.abs(result - 100).max() < 6


@each(JOBS)
def test_threads_do_not_matter(cli, job):
    try:
        assert_array_equal(*(job.run(cli, options=f"--threads {count}") for count in [1, 2]))
    finally:
        cs.set_num_threads(None)


def test_commands_on_several_threads_at_once(cli):
    job = JOBS["denoise"]
    expected = job.run(cli)
    with ThreadPoolExecutor(3) as pool:
        statuses = pool.map(main, [job.line(output=f"{i}.npy").split() for i in range(3)])
    assert list(statuses) == [0, 0, 0]
    for i in range(3):
        assert_array_equal(np.load(f"{i}.npy"), expected)


@pytest.mark.parametrize(("line", "name"), READERS.values(), ids=READERS)
def test_bad_file_is_named(cli, line, name):
    whole, huge = Path(name).read_bytes(), io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (40000, 40000)}
    np.lib.format.write_array_header_1_0(huge, header)
    before = contents().keys()
    for damaged in [whole[:-110], whole[:5], b"", bytes(range(256)), huge.getvalue()]:
        # A table that is cut short is ragged, unless it is cut within its first line.
        if name.endswith(".csv") and len(damaged) == 5:
            continue
        Path(name).write_bytes(damaged)
        assert cli.error(line).startswith(f"error: {name}: ")
    assert contents().keys() == before
    os.remove(name)
    assert cli(line, status=2)["error"].startswith(f"{name}: ")


@pytest.mark.parametrize(("line", "name"), READERS.values(), ids=READERS)
def test_no_input_is_replaced(cli, line, name):
    line, _, output = line.rpartition(" ")
    os.symlink(name, output)
    before = contents()
    assert "add --overwrite" in cli.error(f"{line} {output}")
    assert contents() == before


@each(JOBS, *LEARNERS)
def test_bad_file_does_not_stop_a_batch(cli, job):
    Path("batch").mkdir()
    first, bad, last = (f"batch/{name}{Path(job.input).suffix}" for name in "abc")
    job.save(name=first)
    shutil.copy(first, last)
    Path(bad).write_text("no array at all")
    reports = cli(job.line(inputs="batch", output="results"), status=2)
    assert ["error" in report for report in reports] == [False, True, False]
    assert [path.stem for path in sorted(Path("results").iterdir())] == ["a", "c"]


def test_bad_input_outranks_no_convergence_in_a_batch(cli):
    np.save("A.npy", np.r_[A, A[:1]])
    np.save("a.npy", np.r_[A @ X, 99])
    np.save("b.npy", np.r_[A @ X, A[0] @ X])
    cli(JOBS["bp"].line(inputs="a.npy b.npy", output="results"), status=3)
    cli(JOBS["bp"].line(inputs="a.npy y.npy", output="results"), status=2)


@contextmanager
def full_disk():
    """No file can grow past 100 bytes."""
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


WRITERS = {
    **{name: (job, job.line()) for name, job in JOBS.items() if name not in DECODERS},
    "recover": (JOBS["auto"], JOBS["auto"].line()),
    "sample": (JOBS["auto"], "sample pareto --q 1 -n 99 -o out.npy"),
    "show": (JOBS["auto"], "show model.npz -o out.png"),
    **{
        kind: (JOBS["convert"], f"convert in.npy -o out.{kind}")
        for kind in ["npz", "mat", "mtx", "cfl", "csv", "png", "tif"]
    },
}


@linux
@pytest.mark.parametrize(("job", "line"), WRITERS.values(), ids=WRITERS)
def test_failed_write_leaves_the_earlier_file(cli, job, line):
    job.save()
    Path(line.split()[-1]).write_text("earlier")
    before = contents()
    with full_disk():
        status, _, error = cli.run(line)
    assert status == 2
    assert error.startswith(f"error: {line.split()[-1]}: ")
    assert contents() == before


def start(line, preamble=""):
    """The command in a process of its own, which says when it is about to run."""
    script = f"""
import os, resource, signal, sys
from cosparse.__main__ import main
signal.signal(signal.SIGINT, signal.default_int_handler)
{preamble}
os.write(1, b"!")
sys.exit(main())"""
    return subprocess.Popen([sys.executable, "-c", script, *line.split()], stdout=subprocess.PIPE)


@linux
def test_death_in_the_middle_of_a_write_leaves_nothing_behind(cli):
    try:
        os.close(os.open(".", os.O_TMPFILE | os.O_RDWR))
    except OSError:
        pytest.skip("this file system has no nameless files")
    Path("out.npy").write_text("earlier")
    before = contents()
    killed = "signal.signal(signal.SIGXFSZ, signal.SIG_DFL)\n" + "\n".join(
        f"resource.setrlimit(resource.RLIMIT_{limit}, (100, 100))" for limit in ["FSIZE", "CORE"]
    )
    with start("convert in.npy -o out.npy", killed) as process:
        assert process.wait(60) == -signal.SIGXFSZ
    assert contents() == before


def handles_ctrl_c(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("SigCgt:")[2].split()[0], 16) >> (signal.SIGINT - 1) & 1


@linux
@pytest.mark.parametrize(
    "line",
    [
        "recover large.npy --fourier large.npy --prior image -o out.npy",
        "denoise large.npy -o out.npy",
        "inpaint large.npy --missing large.npy -o out.npy",
        "deblur large.npy --kernel kernel.npy -o out.npy",
        "analyze" + " large.npy" * 1000,
        "learn operator in.npy --iterations 100000000 -o out.npz",
        "learn dictionary in.npy --iterations 100000000 -o out.npz",
        "learn denoiser large.npy --steps 1000000 -o out.npz",
    ],
    ids=lambda line: line[:16],
)
def test_ctrl_c_ends_a_command(cli, line):
    np.save("large.npy", np.random.default_rng(0).integers(0, 2, (2500, 2500), "u1"))
    for name in ["out.npy", "out.npz"]:
        Path(name).write_text("earlier")
    before = contents()
    with start(line) as process:
        try:
            process.stdout.read(1)
            while handles_ctrl_c(process):
                time.sleep(0.002)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == -signal.SIGINT
        finally:
            process.kill()
    assert contents() == before
