"""Models as files, pickles and pictures."""

import io
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import cosparse as cs

DATA = Path(__file__).parent / "data"
MATRIX = np.arange(24.0).reshape(6, 4) - 8
FIELDS = {"version": 1, "kind": "dictionary", "atoms": MATRIX}


@pytest.mark.parametrize(
    "make",
    [
        lambda: cs.AnalysisOperator(MATRIX, patch_size=2),
        lambda: cs.Dictionary(MATRIX.astype(np.float32)),
        lambda: cs.learn_dictionary(MATRIX, 3, iterations=2),
    ],
)
def test_a_model_survives_a_file_and_a_pickle(make, tmp_path):
    model = make()
    model.save(tmp_path / "model.npz")
    for copy in (cs.load(str(tmp_path / "model.npz")), pickle.loads(pickle.dumps(model))):
        assert type(copy) is type(model)
        assert copy == model
        assert copy.patch_shape == model.patch_shape
        assert_array_equal(np.asarray(copy), np.asarray(model), strict=True)
    assert model != cs.Dictionary(MATRIX)


def test_numpy_reads_our_file_and_we_read_its(tmp_path):
    path = tmp_path / "model.npz"
    cs.AnalysisOperator(MATRIX, patch_size=(1, 4)).save(path)
    with np.load(path, allow_pickle=False) as file:
        assert sorted(file) == ["kind", "matrix", "patch_shape", "version"]
        assert (file["kind"], file["version"]) == ("analysis_operator", 1)
        assert_array_equal(file["matrix"], MATRIX)
        assert_array_equal(file["patch_shape"], [1, 4])
    np.savez_compressed(path, **FIELDS | {"atoms": np.asfortranarray(MATRIX, ">f8"), "lam": 2})
    assert_array_equal(cs.load(path).atoms, MATRIX)
    assert cs.load(path).lam == 2


def test_version_1_files_still_load():
    operator = cs.load(DATA / "analysis_operator_v1.npz")
    assert operator == cs.AnalysisOperator(MATRIX, patch_size=2)
    dictionary = cs.load(DATA / "dictionary_v1.npz")
    assert_array_equal(dictionary.atoms, MATRIX)
    assert (dictionary.patch_shape, dictionary.lam) == ((4,), 0.25)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 3}, "has version 3"),
        ({"version": None}, "not a cosparse model"),
        ({"kind": "forest"}, "unknown kind"),
        ({"kind": 3}, "cannot be read"),
        ({"atoms": None}, 'no array named "atoms"'),
        ({"atoms": MATRIX[0]}, "must have 2 axes"),
        ({"atoms": MATRIX[:0]}, "not 0 × 4"),
        ({"atoms": MATRIX * 1j}, "its dtype is"),
        ({"atoms": MATRIX.astype(object)}, "pickle"),
        ({"atoms": np.where(MATRIX == 1, np.nan, MATRIX)}, r"NaN or infinity at index \[2, 1\]"),
        ({"patch_shape": [3, 3]}, "does not have the model's 4 samples"),
        ({"patch_shape": [-2, -2]}, "out of range"),
        ({"lam": -1}, "lam must be"),
    ],
)
def test_a_wrong_file_is_named_with_its_fault(changes, message, tmp_path):
    fields = {name: value for name, value in (FIELDS | changes).items() if value is not None}
    np.savez(tmp_path / "odd.npz", **fields)
    with pytest.raises(ValueError, match=f"odd.npz: .*{message}"):
        cs.load(tmp_path / "odd.npz")


def test_damage_never_passes_for_another_model(tmp_path):
    model, path = cs.Dictionary(MATRIX), tmp_path / "damaged.npz"
    model.save(path)
    whole = path.read_bytes()
    for position in range(0, len(whole), 3):
        path.write_bytes(whole[:position])
        with pytest.raises(ValueError, match=r"damaged\.npz"):
            cs.load(path)
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 0x55]) + whole[position + 1 :])
        try:
            loaded = cs.load(path)
        except ValueError:
            continue
        assert loaded == model


@pytest.mark.parametrize("shape", [(10**9, 10**9), (2**62, 4)])
def test_a_huge_claim_is_refused(shape, tmp_path):
    path = tmp_path / "huge.npz"
    np.savez(path, version=1, kind="dictionary")
    with zipfile.ZipFile(path, "a") as file, file.open("atoms.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(ValueError, match="claims the shape"):
        cs.load(path)


def test_an_oversized_array_is_refused_before_it_is_unpacked(tmp_path):
    path = tmp_path / "large.npz"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("atoms.npy", bytes(1000))
        file.getinfo("atoms.npy").file_size = 2**30
    with pytest.raises(ValueError, match="limit of 257 MiB"):
        cs.load(path)


def test_system_errors_keep_their_type_and_leave_nothing(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.npz"):
        cs.load(tmp_path / "absent.npz")
    with pytest.raises(OSError, match="absent"):
        cs.Dictionary(MATRIX).save(tmp_path / "absent" / "model.npz")
    assert not list(tmp_path.iterdir())


def test_a_model_is_its_own_copy_and_read_only():
    matrix = MATRIX.copy()
    model = cs.AnalysisOperator(matrix)
    matrix[:] = 0
    assert_array_equal(model.matrix, MATRIX)
    with pytest.raises(ValueError, match="read-only"):
        model.matrix[0] = 0
    assert repr(cs.Dictionary(MATRIX, patch_size=2)) == "Dictionary(6 × 4, patch_shape=(2, 2))"


def picture(model):
    return np.asarray(Image.open(io.BytesIO(model._repr_png_())))


def test_the_mosaic_shows_each_patch_with_zero_as_grey():
    atoms = [[3, -3, 0, 0, 0, 1.5], [0] * 6]
    mosaic = picture(cs.Dictionary(atoms, patch_size=(2, 3)))
    assert_array_equal(mosaic[10:40:16, 10:50:16], [[255, 0, 128], [128, 128, 191]])
    assert_array_equal(mosaic[10:40:16, 60:100:16], 128)


@pytest.mark.parametrize("size", [(1,), (7,), (500,), (1, 5), (3, 3, 3), (4, 4, 3)])
def test_the_mosaic_draws_any_shape(size):
    atoms = np.random.default_rng(0).standard_normal((11, np.prod(size)))
    mosaic = picture(cs.Dictionary(atoms, patch_size=size))
    assert max(mosaic.shape) < 1000
    assert np.ptp(mosaic) > 200
