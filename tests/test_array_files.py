"""Array formats, on files that NumPy and SciPy wrote."""

import gzip
import struct
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_array_equal

INTEGERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]
FLOATS = ["f4", "f8", "c8", "c16"]


def numbers(dtype, shape=(3, 4, 5)):
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    if dtype.kind in "iu":
        bounds = np.iinfo(dtype)
        return rng.integers(max(bounds.min, -(2**50)), min(bounds.max, 2**50), shape).astype(dtype)
    real, imaginary = rng.standard_normal((2, *shape))
    return {"b": real > 0, "f": real, "c": real + 1j * imaginary}[dtype.kind].astype(dtype)


def sparse(dtype="f8"):
    return numbers(dtype, (6, 8)) * (np.random.default_rng(1).random((6, 8)) < 0.3)


@pytest.mark.parametrize("dtype", ["?", "f2", *INTEGERS, *FLOATS])
def test_npy_of_any_type_and_order(cli, dtype):
    array = numbers(dtype)
    for byte_order in "<>":
        for memory_order in "CF":
            np.save("a.npy", array.astype(array.dtype.newbyteorder(byte_order), order=memory_order))
            assert_array_equal(cli.read("a.npy"), array, strict=True)


@pytest.mark.parametrize(("long", "double"), [(np.longdouble, "f8"), (np.clongdouble, "c16")])
def test_long_doubles_are_read_as_doubles(cli, long, double):
    np.save("a.npy", numbers(double).astype(long))
    assert_array_equal(cli.read("a.npy"), numbers(double), strict=True)


@pytest.mark.parametrize("array", [np.array(["a"]), np.array([{}]), np.zeros(2, "f4,i4")])
def test_npy_without_numbers_is_refused(cli, array):
    np.save("a.npy", array)
    assert "a.npy: the array's type" in cli.error("convert a.npy -o b.npy")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_variables(cli, save):
    save("one.npz", numbers("f4"))
    assert_array_equal(cli.read("one.npz"), numbers("f4"))
    save("two.npz", A=np.asfortranarray(numbers("c16")), y=numbers("i2"))
    assert_array_equal(cli.read("two.npz:A"), numbers("c16"))
    assert "several arrays (A, y)" in cli.error("convert two.npz -o b.npy")
    assert 'named "z"; there are A, y' in cli.error("convert two.npz:z -o b.npy")


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
@pytest.mark.parametrize("dtype", ["f4", "c16", "i8"])
def test_scipy_sparse_npz(cli, layout, dtype):
    matrix = scipy.sparse.csr_array(sparse(dtype))
    matrix = matrix.tobsr((3, 2)) if layout == "bsr" else matrix.asformat(layout)
    scipy.sparse.save_npz("a.npz", matrix)
    assert_array_equal(cli.read("a.npz"), sparse(dtype), strict=True)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("dtype", ["?", *INTEGERS, *FLOATS])
def test_mat_among_other_variables(cli, dtype, compressed):
    others = {"text": "hello", "cell": np.array(["b", "a"], object), "record": {"a": "text"}}
    scipy.io.savemat("a.mat", {**others, "long_name": numbers(dtype)}, do_compression=compressed)
    assert_array_equal(cli.read("a.mat"), numbers(dtype), strict=True)


@pytest.mark.parametrize("version", ["4", "5"])
@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_mat_dense_and_sparse_by_name(cli, version, dtype):
    matrix = sparse(dtype)
    variables = {"S": scipy.sparse.csc_array(matrix), "note": "text", "D": matrix}
    scipy.io.savemat("a.mat", variables, format=version)
    assert_array_equal(cli.read("a.mat:S"), matrix)
    assert_array_equal(cli.read("a.mat:D"), matrix)


@pytest.mark.parametrize("compressed", [False, True])
def test_mat_data_in_a_container_is_not_passed_over(cli, compressed):
    runs = np.array([[(np.eye(2),), (numbers("f8"),)]], [("y", object)])
    trials = np.array(["text", numbers("f8")], object)
    for data, name in [({"x": numbers("f8")}, "d.x"), (trials, "d{2}"), (runs, "d(2).y")]:
        scipy.io.savemat("a.mat", {"d": data, "fs": 1000.0}, do_compression=compressed)
        assert f"{name}, fs)" in cli.error("convert a.mat -o b.npy")
        assert_array_equal(cli.read(f"a.mat:{name}"), numbers("f8"))


def test_mat_table_is_not_passed_over(cli):
    def part(tag, data):
        return struct.pack("<II", tag, len(data)) + data + bytes(-len(data) % 8)

    scipy.io.savemat("a.mat", {"fs": 1000.0})
    names = b"".join(part(1, name) for name in [b"T", b"MCOS", b"table"])
    with open("a.mat", "ab") as file:
        file.write(part(14, part(6, struct.pack("<II", 17, 0)) + names))
    assert "several arrays (fs, T)" in cli.error("convert a.mat -o b.npy")
    assert "resave it as an array" in cli.error("convert a.mat:T -o b.npy")


def test_mat_logical_sparse_with_a_stored_zero(cli):
    matrix = scipy.sparse.csc_array(([False, True, True], [0, 0, 1], [0, 1, 3]))
    scipy.io.savemat("a.mat", {"m": matrix})
    assert_array_equal(cli.read("a.mat"), matrix.toarray(), strict=True)
    # MATLAB tags the same bytes as doubles.
    file = Path("a.mat").read_bytes()
    Path("a.mat").write_bytes(file[:-8] + b"\x09" + file[-7:])
    assert_array_equal(cli.read("a.mat"), matrix.toarray(), strict=True)


OCTAVE = {
    "matrix\n# rows: 2\n# columns: 3\n 1 2 3\n 4 NA -Inf": [[1, 2, 3], [4, np.nan, -np.inf]],
    "global float complex scalar\n(1.5,-2)": np.array([[1.5 - 2j]], "c8"),
    "int16 matrix\n# ndims: 3\n 2 1 2\n 1\n 2\n 3\n 4": np.array([[[1, 3]], [[2, 4]]], "i2"),
    "bool\n1": [[True]],
    "double_range\n# base, limit, increment\n0 0.3 0.1": [np.arange(4) * 0.1],
    "diagonal matrix\n# rows: 2\n# columns: 2\n3\n4": np.diag([3.0, 4]),
    "sparse matrix\n# nnz: 1\n# rows: 2\n# columns: 2\n2 1 7": [[0.0, 0], [7, 0]],
}


@pytest.mark.parametrize("variable", OCTAVE)
def test_octave_text(cli, variable):
    start = "# Created by Octave 8.4.0, Sat 12:00:00\n"
    Path("a.mat").write_text(f"{start}# name: x\n# type: {variable}\n\n\n")
    assert_array_equal(cli.read("a.mat"), np.array(OCTAVE[variable]), strict=True)
    Path("a.mat").write_text(
        f"{start}# name: s\n# type: scalar struct\n# ndims: 2\n 1 1\n# length: 1\n"
        "# name: c\n# type: cell\n# rows: 1\n# columns: 2\n"
        "# name: <cell-element>\n# type: string\n# elements: 1\n# length: 2\nhi\n"
        f"# name: <cell-element>\n# type: {variable}\n# name: fs\n# type: scalar\n8\n",
        newline="\r\n",
    )
    assert "(s.c{2}, fs)" in cli.error("convert a.mat -o b.npy")
    assert_array_equal(cli.read("a.mat:s.c{2}"), OCTAVE[variable])


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.coo_array])
@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"])
@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_matrix_market(cli, layout, symmetry, dtype):
    a = sparse(dtype)[:, :6]
    mirrored = {"symmetric": a + a.T, "skew-symmetric": a - a.T, "hermitian": a + a.conj().T}
    matrix = mirrored.get(symmetry, sparse(dtype))
    scipy.io.mmwrite("a.mtx", layout(matrix), comment="a remark", symmetry=symmetry, precision=17)
    assert_array_equal(cli.read("a.mtx"), matrix)


def test_matrix_market_pattern_and_faults(cli):
    start = "%%MatrixMarket matrix coordinate pattern general\r\n2 2 2\r\n1 2\r\n"
    Path("a.mtx").write_text(start + "2 1\r\n")
    assert_array_equal(cli.read("a.mtx"), [[0, 1], [1, 0]])
    for rest, message in [("3 1", "line 4: (3, 1) is outside"), ("", "promises 2 entries")]:
        Path("a.mtx").write_text(start + rest)
        assert message in cli.error("convert a.mtx -o b.npy")


def test_gzipped_matrix_market(cli):
    Path("in").mkdir()
    with gzip.open("in/a.1.mtx.gz", "wb") as file:
        scipy.io.mmwrite(file, scipy.sparse.coo_array(sparse()), precision=17)
    cli("convert in -o out")
    assert_array_equal(scipy.io.mmread("out/a.1.mtx.gz"), sparse())


def test_bart_both_ways(cli):
    array = numbers("c8")
    Path("a.hdr").write_text("# Dimensions\n3 4 5" + " 1" * 13 + " \n# Command\nphantom a\n")
    Path("a.cfl").write_bytes(array.tobytes("F"))
    assert_array_equal(cli.read("a.cfl"), array, strict=True)
    cli("convert as_read.npy -o b.cfl")
    assert Path("b.cfl").read_bytes() == array.tobytes("F")
    assert Path("b.hdr").read_text() == "# Dimensions\n3 4 5\n"
    assert "--overwrite" in cli.error("convert a.hdr -o a.cfl")
    np.save("wide.npy", numbers("c16"))
    assert cli("convert wide.npy -o b.cfl")["notes"] == ["b.cfl: rounded to 32-bit floats"]


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", *FLOATS])
def test_other_programs_read_what_is_written(cli, dtype):
    array = numbers(dtype, (3, 5))
    np.save("a.npy", array)
    for extension in ["npz", "mat", "mtx"]:
        assert cli(f"convert a.npy -o b.{extension}")["notes"] == []
    assert_array_equal(np.load("b.npz")["x"], array, strict=True)
    assert_array_equal(scipy.io.loadmat("b.mat")["x"], array, strict=True)
    assert_array_equal(scipy.io.mmread("b.mtx"), array)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((10**6, 10**6), "past the limit"),
        ((2**40, 2**40), "past the limit"),
        ((40000, 40000), "truncated"),
        ((0, 3), "no entries"),
    ],
)
def test_header_that_claims_too_much(cli, shape, message):
    with open("a.npy", "wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
    error = cli.error("convert a.npy -o b.npy")
    assert "a.npy: " in error
    assert message in error


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("a.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff"),
        ("a.mtx", b"%%MatrixMarket matrix array real general\n99999 99999\n1\n"),
        ("a.mtx", b"%%MatrixMarket matrix coordinate real general\n9 9999999999 1\n1 1 1\n"),
        ("a.hdr", b"# Dimensions\n99999 99999\n"),
        ("a.mat", struct.pack("<5i", 0, 99999, 99999, 0, 2) + b"a\0"),
    ],
)
def test_limits_of_each_format(cli, name, contents):
    Path(name).write_bytes(contents)
    assert "past the limit" in cli.error(f"convert {name} -o b.npy")


def npy_with_header(header, data=b""):
    Path("a.npy").write_bytes(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + data)


def test_npy_of_each_version(cli):
    array = numbers("f8", (2, 3))
    for version in [(2, 0), (3, 0)]:
        with open("a.npy", "wb") as file:
            np.lib.format.write_array(file, array, version)
        assert_array_equal(cli.read("a.npy"), array)
    python_2 = b"{'descr': '<f8', 'fortran_order': False, 'shape': (2L, 3L), }\n"
    npy_with_header(python_2, array.tobytes())
    assert_array_equal(cli.read("a.npy"), array)


@pytest.mark.parametrize(
    "header",
    [
        b"{'descr': " + b"[" * 60 + b"]" * 60 + b"}",
        b"{'descr': '<f8', 'fortran_order': True, 'shape': (0, 4294967296, 4294967296, 2)}",
    ],
)
def test_npy_header_that_would_hang_or_overflow(cli, header):
    npy_with_header(header)
    assert cli.error("convert a.npy -o b.npy").startswith("error: a.npy: ")


@pytest.mark.parametrize("shape", [(), (70, 90), (5, 1, 300, 3), (2,) * 12], ids=str)
@pytest.mark.parametrize("dtype", ["u1", "c8"])
def test_large_and_odd_shapes_change_order(cli, shape, dtype):
    array = numbers(dtype, (2, *shape))[0, ...]
    np.save("a.npy", array.copy("F"))
    assert_array_equal(cli.read("a.npy"), array, strict=True)
    for name in ["b.mat", "b.cfl"]:
        cli(f"convert a.npy -o {name}")
        assert_array_equal(cli.read(name).squeeze(), array.squeeze())


@pytest.mark.parametrize("compressed", [False, True])
def test_mat_fields_of_structures(cli, compressed):
    inner = {"b": numbers("i2"), "none": np.zeros((0, 0))}
    problem = {"title": "text", "aux": inner, "A": scipy.sparse.csc_array(sparse())}
    scipy.io.savemat("a.mat", {"Problem": problem}, do_compression=compressed)
    assert_array_equal(cli.read("a.mat:Problem.A"), sparse())
    assert_array_equal(cli.read("a.mat:Problem.aux.b"), numbers("i2"), strict=True)
    assert "Problem.aux.none, Problem.A" in cli.error("convert a.mat -o b.npy")


def test_masks_and_integers_keep_their_type(cli):
    np.save("a.npy", numbers("?", (3, 5)))
    cli("convert a.npy -o b.mat")
    assert_array_equal(
        scipy.io.loadmat("b.mat", mat_dtype=True)["x"], np.load("a.npy"), strict=True
    )
    np.save("a.npy", numbers("i8", (3, 5)))
    cli("convert a.npy -o b.mtx")
    assert scipy.io.mminfo("b.mtx")[4] == "integer"
    assert_array_equal(cli.read("b.mtx"), np.load("a.npy"), strict=True)


@pytest.mark.parametrize(
    ("array", "output", "note"),
    [
        ([2**53 + 1], "b.npy", "integers beyond 2^53 were rounded"),
        ([1e300, 1.0], "b.cfl", "1 of 2 samples were clipped to the range of 32-bit floats"),
    ],
)
def test_lost_precision_is_reported(cli, array, output, note):
    np.save("a.npy", array)
    assert f"{output}: {note}" in cli(f"convert a.npy -o {output}")["notes"]


def test_matrix_market_as_other_programs_write_it(cli):
    lines = ["%MatrixMarket MATRIX Coordinate real symmetric", "2 2 2", "%", "1 1 1.5D0", "1\t2 -2"]
    Path("a.MTX").write_bytes("\r".join(lines).encode())
    assert_array_equal(cli.read("a.MTX"), [[1.5, -2], [-2, 0]])
    lines[3] = "2 1 -2"
    Path("a.mtx").write_text("\n".join(lines))
    assert "entries in both" in cli.error("convert a.mtx -o b.npy")


def test_long_matrix_market_is_read_in_pieces(cli):
    matrix = numbers("f8", (250, 200))
    for layout in [np.asarray, scipy.sparse.coo_array]:
        scipy.io.mmwrite("a.mtx", layout(matrix), precision=17)
        assert_array_equal(cli.read("a.mtx"), matrix)


@pytest.mark.parametrize(
    ("sizes", "coils"),
    [("1 12 10 1", ""), ("1 12 10 3", "--coils maps.cfl"), ("12 1 10 1 1 2", "")],
)
def test_recovered_bart_file_has_the_axes_of_its_k_space(cli, sizes, coils):
    shape = [int(side) for side in sizes.split()]
    for name in ["kspace", "maps"]:
        Path(f"{name}.hdr").write_text(f"# Dimensions\n{sizes}\n")
        Path(f"{name}.cfl").write_bytes(numbers("c8", shape).tobytes())
    np.save("mask.npy", np.ones((12, 10)))
    cli(f"recover kspace.cfl --fourier mask.npy {coils} --method lasso --lam 0.1 -o image.cfl")
    shape[3] = 1
    written = [int(side) for side in Path("image.hdr").read_text().split()[2:]]
    assert written + [1] * (len(shape) - len(written)) == shape


def test_bart_in_capitals(cli):
    Path("in").mkdir()
    Path("in/A.HDR").write_bytes(b"# Dimensions\r3 4 5\r")
    Path("in/A.CFL").write_bytes(numbers("c8").tobytes("F"))
    assert_array_equal(cli.read("in/A.HDR"), numbers("c8"))
    assert "--overwrite" in cli.error("convert in/A.HDR -o in/A.CFL")
    assert len(cli("convert in -o out")) == 1
    assert sorted(path.name for path in Path("out").iterdir()) == ["A.CFL", "A.HDR"]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"patch_shape": [2.5, 2]}, "not a whole number"),
        ({"kind": "dictionary" * 99}, "too long"),
        ({"atoms": np.zeros((2, 2**24 + 1), "?")}, "exceeds a model's limit"),
    ],
)
def test_model_that_is_not_what_it_seems(cli, arrays, message):
    np.savez("a.npz", **{"version": 1, "kind": "dictionary", "atoms": np.eye(4), **arrays})
    assert message in cli.error("show a.npz")


def test_tall_patch_is_not_magnified(cli):
    np.savez("a.npz", version=1, kind="dictionary", atoms=np.ones((1, 2000)), patch_shape=[1000, 2])
    cli("show a.npz -o a.png")
    assert cli.read("a.png").shape == (1004, 6)
