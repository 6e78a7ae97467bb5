"""HDF5 and MATLAB's version 7.3, on files that h5py and hdf5storage wrote."""

from pathlib import Path

import h5py
import hdf5storage
import numpy as np
import pytest
import scipy.sparse
import tifffile
from numpy.testing import assert_array_equal

from test_array_files import FLOATS, INTEGERS, numbers, sparse


@pytest.mark.parametrize("dtype", ["?", "f2", *INTEGERS, *FLOATS])
def test_dataset_of_any_type(cli, dtype):
    array = numbers(dtype)
    for order in "<>":
        with h5py.File("a.h5", "w") as file:
            file["title"] = "text"
            file["deep/down/x"] = array.astype(array.dtype.newbyteorder(order))
        assert_array_equal(cli.read("a.h5"), array, strict=True)


@pytest.mark.parametrize("version", ["earliest", ("v110", "v110")])
@pytest.mark.parametrize(
    "options",
    [
        {"compression": "gzip", "shuffle": True, "fletcher32": True},
        {"compression": "lzf", "maxshape": (None, 4, 5)},
        {"scaleoffset": 0},
    ],
)
def test_chunks_and_filters(cli, version, options):
    with h5py.File("a.hdf5", "w", libver=version) as file:
        file.create_dataset("x", data=numbers("i2"), chunks=(2, 3, 2), **options)
    assert_array_equal(cli.read("a.hdf5"), numbers("i2"), strict=True)


def test_unknown_filter_says_how_to_resave(cli):
    with h5py.File("a.h5", "w") as file:
        dataset = file.create_dataset("x", (4,), "u1", compression=32001, allow_unknown_filter=True)
        dataset.id.write_direct_chunk((0,), b"1234")
    assert "h5repack" in cli.error("convert a.h5 -o b.npy")


def test_datasets_are_picked_by_path(cli):
    with h5py.File("scan.h5", "w") as file:
        file["exchange/data"], file["exchange/theta"] = numbers("f4"), np.arange(3)
        file["exchange/data"].attrs["units"] = "counts"
        file["exchange/circle"], file["title"] = file["exchange"], "text"
        file["entry"] = h5py.SoftLink("/exchange/data")
    assert "exchange/data, exchange/theta" in cli.error("convert scan.h5 -o b.npy")
    assert 'named "data"; there are' in cli.error("convert scan.h5:data -o b.npy")
    assert "not a number type" in cli.error("convert scan.h5:title -o b.npy")
    for path in ["exchange/data", "/exchange/data", "entry"]:
        assert_array_equal(cli.read(f"scan.h5:{path}"), numbers("f4"))
    assert "HDF5 attributes" in cli("convert scan.h5:exchange/data -o out/")["notes"][0]
    assert Path("out/scan_exchange_data.npy").exists()
    assert "only read: write .npy" in cli.error("convert as_read.npy -o b.h5")


def test_voxel_size_reaches_imagej(cli):
    with h5py.File("a.h5", "w") as file:
        file["x"] = numbers("u1")
        file["x"].attrs["element_size_um"] = [2, 0.5, 0.5]
    assert cli("convert a.h5 -o b.tif")["notes"] == []
    with tifffile.TiffFile("b.tif") as file:
        assert (file.imagej_metadata["spacing"], file.pages[0].resolution) == (2, (2, 2))


@pytest.mark.parametrize(("side", "message"), [(10**6, "past the limit"), (40000, "too short")])
def test_dataset_that_claims_too_much(cli, side, message):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", (side, side), "f8", chunks=True)
    assert message in cli.error("convert a.h5 -o b.npy")


def test_chunk_that_claims_too_much(cli):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", data=numbers("f8"), compression="gzip")
        size = file["x"].id.get_chunk_info(0).size.to_bytes(4, "little")
    start, tree = Path("a.h5").read_bytes().split(b"TREE\1")
    Path("a.h5").write_bytes(start + b"TREE\1" + tree.replace(size, b"\0\0\0\xf0", 1))
    assert "truncated" in cli.error("convert a.h5 -o b.npy")


def test_data_in_other_files_is_not_taken_for_zeros(cli):
    with h5py.File("part.h5", "w") as file:
        file["x"] = np.ones(4)
    with h5py.File("a.h5", "w") as file:
        layout = h5py.VirtualLayout((4,), "f8")
        layout[:] = h5py.VirtualSource("part.h5", "x", (4,))
        file.create_virtual_dataset("virtual", layout)
        file.create_dataset("raw", data=np.ones(4), external="raw.bin")
    for name in ["virtual", "raw"]:
        assert "a.h5" in cli.error(f"convert a.h5:{name} -o b.npy")


@pytest.mark.parametrize("dtype", ["?", "u1", "i4", *FLOATS])
def test_mat_7_3(cli, dtype):
    hdf5storage.savemat(
        "a.mat", {"title": "text", "x": numbers(dtype)}, store_python_metadata=False
    )
    assert_array_equal(cli.read("a.mat"), numbers(dtype), strict=True)


def test_mat_7_3_structures_cells_and_sparse_matrices(cli):
    runs = np.array([[(np.eye(2),), (numbers("f8"),)]], [("y", object)])
    variables = {"s": {"A": numbers("i2")}, "trials": ["text", numbers("f4")], "runs": runs}
    hdf5storage.savemat(
        "a.mat", {**variables, "none": np.zeros((0, 3))}, store_python_metadata=False
    )
    matrix = scipy.sparse.csc_array(sparse())
    with h5py.File("a.mat", "r+") as file:
        file["S/data"], file["S/ir"], file["S/jc"] = matrix.data, matrix.indices, matrix.indptr
        file["S"].attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=np.uint64(6))
    assert_array_equal(cli.read("a.mat:s.A"), numbers("i2"), strict=True)
    assert_array_equal(cli.read("a.mat:trials{2}"), numbers("f4"), strict=True)
    assert_array_equal(cli.read("a.mat:runs(2).y"), numbers("f8"))
    assert_array_equal(cli.read("a.mat:S"), sparse())
    assert "no entries" in cli.error("convert a.mat:none -o b.npy")
    listed = cli.error("convert a.mat -o b.npy").partition("(")[2].rpartition("):")[0]
    assert set(listed.split(", ")) == {"none", "trials{2}", "S", "runs(1).y", "runs(2).y", "s.A"}
