"""``cosparse mri`` on the layouts of BART, fastMRI and plain arrays."""

from pathlib import Path

import h5py
import nibabel
import numpy as np
from numpy.testing import assert_array_equal

import cosparse as cs
from phantoms import coil_maps, direct_sum, lines, miss, phantom, scan, spokes

SHAPE = (36, 32)
KSPACE = (scan(SHAPE, 3) * lines(32, 2)).astype("c8")
IMAGE = cs.mri.reconstruct(KSPACE).x


def write_cfl(name, array):
    Path(f"{name}.hdr").write_text(f"# Dimensions\n{' '.join(map(str, array.shape))}\n")
    array.astype("c8").ravel("F").tofile(f"{name}.cfl")


def read_cfl(name):
    shape = [int(side) for side in Path(f"{name}.hdr").read_text().splitlines()[1].split()]
    return np.fromfile(f"{name}.cfl", "c8").reshape(shape, order="F")


def test_a_result_keeps_barts_axes(cli):
    coils_last = np.moveaxis(KSPACE, 0, -1)
    for axis in range(3):
        write_cfl("scan", np.expand_dims(coils_last, axis))
        assert cli("mri scan.cfl -o out.cfl --overwrite")["coils"] == 3
        assert_array_equal(read_cfl("out"), np.expand_dims(IMAGE, (axis, 3, 4)))
    frames = np.stack([coils_last, 2 * coils_last], -1)
    write_cfl("scan", frames.reshape(1, *SHAPE, 3, *[1] * 6, 2))
    cli("mri scan.cfl -o frames.cfl")
    expected = np.stack([IMAGE, 2 * IMAGE], -1)
    assert_array_equal(read_cfl("frames"), expected.reshape(1, *SHAPE, *[1] * 7, 2))
    write_cfl("scan", frames.swapaxes(2, 3))
    cli("mri scan.cfl --slice-axis 2 -o slices.npy")
    assert_array_equal(np.load("slices.npy"), expected)


def test_nifti_gets_the_magnitude(cli):
    np.save("scan.npy", KSPACE)
    assert "magnitudes only" in cli.run("mri scan.npy -o out.nii.gz")[2]
    assert miss(cli.read("out.nii.gz"), IMAGE) < 1e-6
    assert nibabel.load("out.nii.gz").get_data_dtype() == np.float32


def test_fastmris_files_are_stacks(cli):
    for name, stack in {"coils": [KSPACE, 2 * KSPACE], "one": KSPACE}.items():
        with h5py.File(f"{name}.h5", "w") as file:
            file["kspace"], file["mask"], file["ismrmrd_header"] = stack, lines(32, 2), "<xml/>"
    cli("mri coils.h5 one.h5 -o images")
    assert_array_equal(np.load("images/coils.npy"), [IMAGE, 2 * IMAGE])
    assert_array_equal(np.load("images/one.npy"), cs.mri.reconstruct(KSPACE, slice_axis=0).x)


def test_a_trajectory_and_maps_in_either_layout(cli):
    trajectory, truth, maps = spokes(32, 20), phantom((32, 32)), coil_maps((32, 32), 3)
    kspace = np.array([direct_sum(each * truth, trajectory) for each in maps])
    for name, array in {"y": kspace, "t": trajectory, "m": maps}.items():
        np.save(name, array)
    cli("mri y.npy --trajectory t.npy --maps m.npy -o out.npy")
    assert miss(np.load("out.npy"), truth) < 0.03
    write_cfl("y", np.moveaxis(kspace, 0, -1)[None])
    write_cfl("t", np.pad(np.moveaxis(trajectory, -1, 0), [(0, 1), (0, 0), (0, 0)]))
    write_cfl("m", np.moveaxis(maps, 0, -1)[:, :, None])
    cli("mri y.cfl --trajectory t.cfl --shape 32x32 --maps m.cfl -o out.cfl")
    assert miss(read_cfl("out")[..., 0, 0, 0], truth) < 0.03


def test_mistakes_are_named_and_wrong_maps_show_in_the_status(cli):
    arrays = {"scan": KSPACE, "real": abs(KSPACE), "stack": np.stack([KSPACE] * 4, 1)}
    arrays |= {"t": spokes(8, 4), "few": KSPACE[1:], "wrong": coil_maps(SHAPE, 3)[::-1]}
    for name, array in arrays.items():
        np.save(name, array)
    assert "this array is real" in cli.error("mri real.npy -o out.npy")
    assert "--slice-axis" in cli.error("mri stack.npy -o out.npy")
    assert "the trajectory has 16" in cli.error("mri scan.npy --trajectory t.npy -o out.npy")
    assert "few.npy" in cli.error("mri scan.npy --maps few.npy -o out.npy")
    assert not Path("out.npy").exists()
    assert cli("mri scan.npy --maps wrong.npy -o out.npy", status=3)["status"] == "stalled"


def test_recover_never_takes_barts_coils_for_separate_images(cli):
    write_cfl("scan", np.moveaxis(KSPACE, 0, -1)[None])
    np.save("mask", KSPACE[0] != 0)
    line = "recover scan.cfl --fourier mask.npy --prior image -o out.npy"
    assert "cosparse mri" in cli.error(line)
    assert "maps were estimated" in cli.run(f"{line} --centered")[2]
    assert miss(np.load("out.npy"), phantom(SHAPE)) < 0.05
    np.save("scan", np.moveaxis(KSPACE, 0, -1))
    assert "if it holds coils" in cli.run(line.replace(".cfl", ".npy") + " --centered")[2]
