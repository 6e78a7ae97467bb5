"""Writes small valid files of each kind, for the fuzzer to start from: seeds.py FOLDER."""

import io
import struct
import sys
import tempfile
from pathlib import Path

import h5py
import hdf5storage
import nibabel
import numpy as np
import scipy.io
import scipy.sparse
import segyio
import soundfile
import tifffile
from astropy.io.fits import HDUList, ImageHDU, PrimaryHDU
from PIL import Image

DIVIDER = b"\n--\n"
MATRIX = np.array([[1.5, 0, -2], [0, 3, 0], [4, 0, 0]])
LEVELS = np.random.default_rng(0).integers(0, 256, (5, 7, 4), dtype="u1")


def saved(save, *arguments, **options):
    file = io.BytesIO()
    save(file, *arguments, **options)
    return file.getvalue()


def by_name(save, *arguments, **options):
    with tempfile.TemporaryDirectory() as folder:
        save(f"{folder}/a.mat", *arguments, **options)
        return Path(folder, "a.mat").read_bytes()


def members(**arrays):
    """An archive in the form that the fuzzer zips, so that a mutation spoils no checksum."""
    pairs = [(f"{name}.npy".encode(), saved(np.save, array)) for name, array in arrays.items()]
    return DIVIDER.join(part for pair in pairs for part in pair)


def table():
    yield from (
        text.encode()
        for text in [
            "1.5,-2,3e-3\n4,nan,6",
            "\ufeffRun 5,,\r\n\r\na,y,c\r\n-,kg,s\r\n1.5,-2,0.003\r\n,,\r\n4,5.25,6\r\n",
            "sep=;\na;y\n1,5;−2\n1.234,5;1\u00a0234,5\n",
            '"a, b","two\nlines",y\n"1,234.5","-2",#N/A\n1,,NA\n',
            "# made by a script\n# a y c\n  1.5  -2 1.0D+03\n  4 \t 5.25  6  \n",
            '"a" "y"\n"1" 0.5 2\n"2" 1 3\n',
            ",0,1\n0,1.5,2\n1,4,5\n",
            "0,1,2\n0.5,1,2\n",
            'y\r1,5\r""\r2,05\r',
            "a|y\n1|2\n",
        ]
    )
    yield "µm\ty\r\n1.5\t2\r\n".encode("utf-16")


def matlab():
    others = {"t": "text", "c": np.array([[1], "a"], object), "s": {"n": "x", "A": MATRIX}}
    dense = [MATRIX, MATRIX + 1j, MATRIX > 0, LEVELS[:2, :2], MATRIX.astype("f4")]
    for matrix in dense + [scipy.sparse.csc_array(matrix) for matrix in dense[:3]]:
        for compressed in [False, True]:
            yield saved(scipy.io.savemat, {"A": matrix}, do_compression=compressed)
        if matrix.ndim == 2 and matrix.dtype != bool:
            yield saved(scipy.io.savemat, {"t": "text", "A": matrix}, format="4")
    yield saved(scipy.io.savemat, {**others, "A": MATRIX})
    yield struct.pack(">5i", 1000, 1, 2, 0, 2) + b"A\0" + struct.pack(">2d", 1, 2)
    variable = struct.pack(">10I", 14, 48, 6, 8, 6, 0, 5, 8, 1, 2) + b"\0\1\0\1A\0\0\0"
    yield b"MATLAB 5.0".ljust(124) + b"\1\0MI" + variable + b"\0\2\0\2\7\x09\0\0"
    for octave in [
        "cell\n# rows: 1\n# columns: 1\n# name: e\n# type: complex scalar\n(1,2)",
        "scalar struct\n# length: 1\n# name: A\n# type: double_range\n1 5 2",
        "int16 matrix\n# ndims: 2\n 1 2\n 3\n 4",
        "sparse matrix\n# nnz: 1\n# rows: 2\n# columns: 2\n2 1 7",
        "float diagonal matrix\n# rows: 2\n# columns: 2\n3\n4",
    ]:
        yield f"# name: c\n# type: {octave}\n".encode()


def market():
    hermitian = MATRIX + MATRIX.T + 1j * (MATRIX - MATRIX.T)
    for matrix in [MATRIX, MATRIX + MATRIX.T, MATRIX - MATRIX.T, hermitian, MATRIX.astype(int)]:
        yield saved(scipy.io.mmwrite, matrix)
        yield saved(scipy.io.mmwrite, scipy.sparse.coo_array(matrix), comment="a remark")
    yield saved(scipy.io.mmwrite, scipy.sparse.coo_array(MATRIX), field="pattern")
    for sizes in [b"3 3", b"1 3 1 3 1 1 \r\n# Command\r\nphantom"]:
        yield b"# Dimensions\n" + sizes + DIVIDER + MATRIX.astype("c8").tobytes()


def wav():
    for container in ["WAV", "WAVEX", "RF64"]:
        for subtype in ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"]:
            yield saved(soundfile.write, MATRIX / 5, 8000, subtype, format=container)


def flac():
    for subtype in ["PCM_S8", "PCM_16", "PCM_24"]:
        yield saved(
            soundfile.write, np.sin(LEVELS.reshape(-1, 2) / 99), 8000, subtype, format="FLAC"
        )


def model():
    for arrays in [
        {"kind": "dictionary", "atoms": MATRIX, "lam": 0.1},
        {"kind": "dictionary", "atoms": MATRIX.astype(">f4").T, "patch_shape": [1, 3]},
        {"kind": "analysis_operator", "matrix": np.eye(4, dtype="i2"), "patch_shape": [2, 2]},
        {"kind": "cascade", "units": np.ones(16, "f4"), "weights_0": np.ones((4, 4), "i2")},
    ]:
        yield members(version=1, **arrays)
        yield saved(np.savez, version=1, **arrays)
        yield saved(np.savez_compressed, version=1, **arrays)


def numpy():
    for dtype in ["?", "u1", ">i2", "i8", "f2", "f8", ">c8", "g"]:
        yield saved(np.save, LEVELS[:2, :3].astype(dtype).T)
    yield members(A=MATRIX, b=LEVELS)
    for layout in ["csr", "csc", "coo", "bsr", "dia"]:
        file = saved(scipy.sparse.save_npz, scipy.sparse.csr_array(MATRIX).asformat(layout))
        yield file
        yield members(**np.load(io.BytesIO(file)))


def pictures(kind, modes, **options):
    exif = Image.Exif()
    exif[0x0112] = 6
    for mode in modes.split():
        picture, file = Image.fromarray(LEVELS[..., :3]), io.BytesIO()
        picture = picture.quantize(4) if mode == "P" else picture.convert(mode)
        picture.save(file, kind, dpi=(72, 72), exif=exif, **options)
        yield file.getvalue()


def png():
    yield from pictures("PNG", "1 L LA P RGB RGBA I;16")
    yield from pictures("PNG", "L P", transparency=1, icc_profile=b"profile")


def jpeg():
    yield from pictures("JPEG", "L RGB CMYK", optimize=True)
    yield from pictures("JPEG", "L RGB", progressive=True)


def tiff():
    yield from pictures("TIFF", "1 L P RGBA F CMYK YCbCr")
    yield from pictures("TIFF", "1", compression="group4")
    for compression in ["tiff_lzw", "packbits", "jpeg"]:
        yield from pictures("TIFF", "RGB", compression=compression)
    planes = LEVELS.T[:3]
    tiled = {"tile": (16, 16), "compression": "zlib", "predictor": True}
    yield saved(tifffile.imwrite, planes, photometric="rgb", planarconfig="separate", **tiled)
    yield saved(tifffile.imwrite, planes.astype(">f4"), photometric="minisblack", bigtiff=True)
    for flavour in ["imagej", "ome"]:
        yield saved(tifffile.imwrite, LEVELS.reshape(2, 2, 7, 5), **{flavour: True})
    for compression in ["lzw", "zstd"]:
        yield saved(tifffile.imwrite, MATRIX, compression=compression, predictor=True)
    yield saved(tifffile.imwrite, LEVELS[0].astype("u2"), bitspersample=12)
    said = {"Labels": ["a"], "cf": 0, "c0": -1, "c1": 2, "unit": "um", "spacing": 2}
    yield saved(tifffile.imwrite, LEVELS[0], imagej=True, metadata=said)
    yield saved(tifffile.imwrite, LEVELS[0], extratags=[(33550, "d", 1, 30), (42113, "s", 0, "7")])


def nifti():
    for kind in [nibabel.Nifti1Image, nibabel.Nifti2Image]:
        for array in [LEVELS.reshape(5, 7, 2, 2), MATRIX + 1j, MATRIX.astype("i2")]:
            yield kind(array, np.diag([1, 2, 3, 1])).to_bytes()


def fits():
    for dtype in ["u1", "i1", "u2", "i4", "f4"]:
        yield saved(PrimaryHDU(LEVELS.astype(dtype)).writeto)[:3400]
    image = ImageHDU(LEVELS.astype("i2"), name="A")
    image.header.update(BSCALE=2, BLANK=3)
    yield saved(HDUList([PrimaryHDU(), image]).writeto)


def segy():
    for code, dtype in [(1, "f4"), (3, "i2"), (5, "f4")]:
        yield by_name(segyio.tools.from_array, LEVELS[:2, :2].astype(dtype), format=code)


def hdf5():
    def save(name, version, array, **options):
        with h5py.File(name, "w", libver=(version, "v110")) as file:
            file.create_dataset("A", data=array, **options).attrs["element_size_um"] = [1.0, 2.0]

    for version in ["earliest", "v110"]:
        for array in [MATRIX, MATRIX + 1j, MATRIX > 0]:
            yield by_name(save, version, array)
        yield by_name(save, version, MATRIX, compression="gzip", shuffle=True, chunks=(2, 2))
    for variables in [{"A": MATRIX}, {"s": {"A": MATRIX > 0}}, {"c": [MATRIX]}]:
        yield by_name(hdf5storage.savemat, variables, store_python_metadata=False)


if __name__ == "__main__":
    for seeds in [
        table,
        matlab,
        market,
        wav,
        model,
        numpy,
        png,
        tiff,
        jpeg,
        nifti,
        fits,
        segy,
        hdf5,
        flac,
    ]:
        folder = Path(sys.argv[1], seeds.__name__)
        folder.mkdir(parents=True, exist_ok=True)
        for index, contents in enumerate(seeds()):
            (folder / f"seed-{index}").write_bytes(contents)
