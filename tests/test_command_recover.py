"""`cosparse recover`, against the truth and against the Python functions."""

import csv
from pathlib import Path

import numpy as np
import pytest
import scipy.fft
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose
from PIL import Image

import cosparse as cs


@pytest.fixture
def problem(cli):
    rng = np.random.default_rng(0)
    a, x = rng.standard_normal((30, 64)), np.zeros(64)
    x[[3, 20, 41, 50]] = [2, 1, 0.5, 3]
    np.save("A.npy", a)
    np.save("y.npy", a @ x)
    return a, x


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ("", "auto"),
        ("--method bp --nonnegative", "bp"),
        ("--epsilon 1e-5", "bpdn"),
        ("--lam 1e-3 --tol 1e-8", "lasso"),
        ("--sparsity 4", "omp"),
        ("--method reweighted", "reweighted"),
        ("--s 2 --prior pareto --q 0.5 --scale 1e-6", "reweighted"),
        ("--method lomax --noise-std 1e-3", "lomax"),
        ("--method lomax --q 1 --scale 1 --noise-std 1e-3", "lomax"),
    ],
)
def test_every_method_finds_a_sparse_signal(cli, problem, options, method):
    a, x = problem
    summary = cli(f"recover y.npy --matrix A.npy -o x.npy {options}")
    assert (summary["method"], summary["status"], summary["converged"]) == (
        method,
        "converged",
        True,
    )
    assert_allclose(np.load("x.npy"), x, atol=1e-3)
    residual = np.linalg.norm(a @ (np.load("x.npy") - x))
    assert summary["residual_norm"] == pytest.approx(residual, abs=1e-9)


@pytest.mark.parametrize(
    "method", ["auto", "bp", "omp --sparsity 4", "reweighted", "lomax --noise-std 1e-3"]
)
def test_basis_and_shape(cli, problem, method):
    a, coefficients = problem
    image = scipy.fft.idctn(coefficients.reshape(4, 16), norm="ortho")
    np.save("y.npy", a @ image.ravel())
    cli(f"recover y.npy --matrix A.npy --shape 4x16 --basis dct --method {method} -o x.npy")
    assert_allclose(np.load("x.npy"), image, atol=1e-3)


def test_matrix_in_any_layout_and_y_as_row_or_column(cli, problem):
    a, x = problem
    np.save("F.npy", np.asfortranarray(a))
    halves = scipy.sparse.coo_array(a / 2)
    twice = (np.tile(halves.data, 2), (np.tile(halves.row, 2), np.tile(halves.col, 2)))
    scipy.sparse.save_npz("S.npz", scipy.sparse.coo_array(twice))
    scipy.io.savemat("all.mat", {"A": a, "row": (a @ x)[None], "column": (a @ x)[:, None]})
    for y, matrix in [
        ("all.mat:row", "F.npy"),
        ("all.mat:column", "S.npz"),
        ("y.npy", "all.mat:A"),
    ]:
        cli(f"recover {y} --matrix {matrix} --method bp -o x.csv")
        assert_allclose(np.loadtxt("x.csv"), x, atol=1e-4)


@pytest.mark.parametrize(
    ("a_type", "y_type", "x_type"),
    [("f4", "f4", "f4"), ("f4", "f8", "f8"), ("f4", "c8", "c8"), ("c16", "f8", "c16")],
)
def test_precision_follows_the_input(cli, problem, a_type, y_type, x_type):
    a, x = problem
    np.save("A.npy", a.astype(a_type))
    np.save("y.npy", (a @ x).astype(y_type))
    cli("recover y.npy --matrix A.npy --sparsity 4 -o x.npy")
    assert np.load("x.npy").dtype == x_type
    assert_allclose(np.load("x.npy"), x, atol=1e-4)


def test_batch_of_complex_and_real_inputs(cli, problem):
    a, x = problem
    np.save("z.npy", 1j * a @ x)
    cli("recover z.npy y.npy --matrix A.npy --sparsity 4 -o x")
    assert_allclose(np.load("x/z.npy"), 1j * x, atol=1e-9)
    assert_allclose(np.load("x/y.npy"), x, atol=1e-9)
    assert np.load("x/y.npy").dtype == "f8"


def test_columns_are_problems_with_error_bars(cli, problem):
    a, x = problem
    y = a @ np.c_[x, x[::-1]] + 0.05 * np.random.default_rng(1).standard_normal((30, 2))
    np.save("y.npy", y)
    summary = cli("recover y.npy --matrix A.npy -o x.npy --std std.npy --threads 2")
    cs.set_num_threads(None)
    expected = cs.recover(a, y)
    assert_allclose(np.load("x.npy"), expected.x)
    assert_allclose(np.load("std.npy"), expected.std)
    assert_allclose(summary["noise_std"], expected.noise_std)


@pytest.mark.parametrize("centered", [False, True])
def test_kspace_as_kept_samples_or_full_grid(cli, centered):
    rng = np.random.default_rng(0)
    image, mask = np.zeros((15, 18), complex), rng.random((15, 18)) < 0.4
    image[[2, 7, 9], [3, 11, 4]] = [1, 2j, -1]
    full = np.fft.fft2(np.fft.ifftshift(image) if centered else image, norm="ortho")
    full = np.fft.fftshift(full) if centered else full
    Image.fromarray(mask).convert("RGBA").save("mask.png")
    np.save("kept.npy", full[mask])
    np.save("full.npy", np.where(mask, full, np.nan))
    cli(f"recover kept.npy full.npy --fourier mask.png --method bp -o x {'--centered' * centered}")
    for name in ["kept", "full"]:
        assert_allclose(np.load(f"x/{name}.npy"), image, atol=1e-3)


def test_coils_first_or_last(cli):
    rng = np.random.default_rng(0)
    image, mask = np.zeros((12, 10)), rng.random((12, 10)) < 0.3
    image[[2, 7], [3, 8]] = [1, -2]
    maps = rng.standard_normal((3, 12, 10, 2)) @ [1, 1j]
    kspace = np.fft.fft2(maps * image, norm="ortho")
    np.save("mask.npy", mask)
    for y, coils in [(kspace[:, mask], maps), (kspace.transpose(1, 2, 0), maps.transpose(1, 2, 0))]:
        np.save("y.npy", y)
        np.save("coils.npy", coils)
        cli("recover y.npy --fourier mask.npy --coils coils.npy --sparsity 2 -o x.npy")
        assert_allclose(np.load("x.npy"), image, atol=1e-6)


def test_unconverged_result_is_written_with_status_3(cli):
    np.save("A.npy", [[1.0, 1], [1, 1], [1, 1]])
    np.save("y.npy", [1.0, 2, 3])
    status, out, err = cli.run("recover y.npy --matrix A.npy --method bp -o x.npy")
    assert status == 3
    assert "infeasible" in out
    assert "not converged" in err
    assert np.load("x.npy").shape == (2,)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("short.npy --matrix A.npy", "short.npy: its shape is 29, but the 30×64 matrix makes 30"),
        ("nan.npy --matrix A.npy", "nan.npy: the entry at [1, 0] is NaN"),
        ("y.npy --matrix nan.npy", "nan.npy: the entry at [1, 0] is NaN"),
        ("y.npy --fourier A.npy", "the full grid, 30×64, or the kept samples, 1920"),
        ("y.npy --matrix A.npy --method lasso", "needs --lam"),
        ("y.npy --matrix A.npy --method bp --lam 1", "--lam is for --method lasso, not bp"),
        ("y.npy --matrix A.npy --basis nope", "unknown basis"),
        ("y.npy --matrix A.npy --shape 8x9", "do not fill --shape 8×9"),
        ("y.npy --matrix A.npy --prior pareto", "needs --q and --scale"),
        ("y.npy --matrix A.npy --centered", "cannot be used with"),
        ("y.npy --target a --lam 1", "cannot be used with"),
    ],
)
def test_bad_input_is_named(cli, problem, line, message):
    np.save("short.npy", np.ones(29))
    np.save("nan.npy", np.asfortranarray([[1, 2, 3], [np.nan, 5, 6]]))
    assert message in cli.error(f"recover {line} -o x.npy")
    assert not Path("x.npy").exists()


def test_matrix_is_an_input_too(cli, problem):
    assert "add --overwrite" in cli.error("recover y.npy --matrix A.npy -o A.npy")


def test_regression_names_its_coefficients(cli):
    features = np.random.default_rng(0).standard_normal((40, 3)) * [1, 100, 0.01] + 5
    target = 7 + features @ [2, 0, -300]
    rows = [
        f"s{i};{a};{y};{b};{c}"
        for i, ((a, b, c), y) in enumerate(zip(features, target, strict=True))
    ]
    Path("t.csv").write_text("\n".join(["Survey", "id;a;y;=b;900", *rows]).replace(".", ","))
    assert cli("recover t.csv --target y -o c.csv")["features"] == 3
    summary = cli("recover t.csv --target y --ignore id -o c.csv")
    with open("c.csv") as file:
        found = {row["name"]: float(row["coefficient"]) for row in csv.DictReader(file)}
    assert found == pytest.approx({"intercept": 7, "a": 2, "'=b": 0, "900": -300}, abs=1e-4)
    assert summary["intercept"] == found["intercept"]
    cli("recover t.csv --target y --ignore 1 -o c.npy")
    assert list(np.load("c.npy")) == list(found.values())
