"""NIfTI, FITS and SEG-Y, to and from nibabel, astropy and segyio."""

import struct
from pathlib import Path

import nibabel
import numpy as np
import pytest
import segyio
import tifffile
from astropy.io import fits
from numpy.testing import assert_allclose, assert_array_equal

from test_array_files import FLOATS, INTEGERS, numbers

AFFINE = np.array([[0, -2, 0, 90], [1.5, 0, 0, -126], [0, 0, 3, -72], [0, 0, 0, 1]])


def volume(name):
    return np.asarray(nibabel.load(name).dataobj)


@pytest.mark.parametrize("dtype", [*INTEGERS, *FLOATS])
@pytest.mark.parametrize(
    ("kind", "name", "order"),
    [(nibabel.Nifti1Image, "a.nii.gz", "<"), (nibabel.Nifti2Image, "a.nii", ">")],
)
def test_nifti_both_ways(cli, dtype, kind, name, order):
    array = numbers(dtype, (3, 4, 5, 2))
    image = kind(array, AFFINE, kind.header_class(endianness=order), dtype=dtype)
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"a remark"))
    image.to_filename(name)
    assert_array_equal(cli.read(name), array, strict=True)
    assert cli(f"convert {name} -o out/")["notes"] == []
    written = nibabel.load(f"out/{name}")
    assert written.header == nibabel.load(name).header
    assert written.header.extensions == image.header.extensions
    assert_array_equal(written.dataobj, array)
    cli("convert as_read.npy -o b.nii")
    assert_array_equal(volume("b.nii"), array, strict=True)


def test_scaled_nifti_is_restored_in_place(cli):
    image = nibabel.Nifti1Image(100 + numbers("f4", (12, 13, 3)), AFFINE)
    image.to_filename("a.nii", dtype="i2")
    assert_allclose(cli.read("a.nii"), volume("a.nii"), rtol=1e-7)
    cli("denoise a.nii -o b.nii.gz")
    assert_array_equal(nibabel.load("b.nii.gz").affine, AFFINE)
    assert np.std(volume("b.nii.gz") - 100) < 0.5
    assert "orientation" in cli("convert a.nii -o b.npy")["notes"][0]


def test_time_series_is_restored_volume_by_volume(cli):
    series = numbers("f4", (8, 9, 10, 2)) + np.float32([0, 50])
    for name, array in [("a.nii", series), ("last.nii", series[..., 1])]:
        nibabel.Nifti1Image(array, AFFINE).to_filename(name)
        assert cli(f"denoise {name} -o out/")["shape"] == list(array.shape)
    assert_array_equal(volume("out/a.nii")[..., 1], volume("out/last.nii"))
    assert_array_equal(nibabel.load("out/a.nii").affine, AFFINE)
    assert cli.run("denoise a.nii -o b.nii")[1].count("method") == 1


def test_spacing_passes_between_nifti_and_imagej(cli):
    image = nibabel.Nifti1Image(numbers("u2", (5, 6, 7, 2)), AFFINE)
    image.header.set_zooms((1.5, 2, 4, 800))
    image.header.set_xyzt_units("mm", "msec")
    image.to_filename("a.nii")
    cli("convert a.nii -o b.tif")
    with tifffile.TiffFile("b.tif") as file:
        assert_array_equal(file.asarray(), np.moveaxis(volume("a.nii"), -1, 0))
        assert [file.imagej_metadata[key] for key in ["spacing", "finterval"]] == [1500, 0.8]
    cli("convert b.tif -o c.nii")
    assert_array_equal(volume("c.nii"), volume("a.nii"))
    assert_allclose(nibabel.load("c.nii").header.get_zooms(), (1.5, 2, 4, 0.8))
    tifffile.imwrite("a.tif", numbers("u1", (3, 2, 6, 7)), imagej=True, metadata={"axes": "TCYX"})
    cli("convert a.tif -o b.nii")
    assert volume("b.nii").shape == (6, 7, 1, 3, 2)


def test_long_signal_needs_nifti_2(cli):
    np.save("a.npy", numbers("f4", (40000,)))
    cli("convert a.npy -o b.nii")
    assert_array_equal(volume("b.nii"), np.load("a.npy"))


@pytest.mark.parametrize("dtype", [*INTEGERS, "f4", "f8"])
@pytest.mark.parametrize("name", ["a.fits", "a.fits.gz"])
def test_fits_both_ways(cli, dtype, name):
    array = numbers(dtype)
    header = fits.Header({"CRVAL1": 83.6, "OBJECT": "M 1 / Crab " * 9, "HISTORY": "flat-fielded"})
    fits.writeto(name, array, header, checksum=True)
    assert_array_equal(cli.read(name), array, strict=True)
    assert cli(f"convert {name} -o out/")["notes"] == []
    cli("convert as_read.npy -o b.fits")
    for written in ["b.fits", f"out/{name}"]:
        with fits.open(written, checksum=True, memmap=False) as file:
            file.verify("exception")
            assert_array_equal(file[0].data, array)
            assert file[0].data.dtype.newbyteorder("=") == dtype
    assert all(file[0].header[key] == header[key] for key in header)


def test_fits_extensions(cli):
    table = fits.BinTableHDU.from_columns([fits.Column("flux", "E", array=np.ones(999))])
    images = [fits.ImageHDU(numbers("f4") * v, name="SCI", ver=v) for v in (1, 2)]
    images[1].header["CRPIX1"] = 7
    primary = fits.PrimaryHDU(header=fits.Header({"TELESCOP": "ours"}))
    fits.HDUList([primary, table, *images, fits.CompImageHDU(numbers("i2"))]).writeto("a.fits")
    assert "several arrays (SCI, SCI,2" in cli.error("convert a.fits -o b.npy")
    for name, factor in [("sci", 1), ("SCI,1", 1), ("SCI,2", 2), ("3", 2)]:
        assert_array_equal(cli.read(f"a.fits:{name}"), numbers("f4") * factor)
    assert "other extensions" in cli("convert a.fits:3 -o b.fits")["notes"][0]
    with fits.open("b.fits") as file:
        file.verify("exception")
        assert (file[0].header["TELESCOP"], file["SCI", 2].header["CRPIX1"]) == ("ours", 7)
        assert_array_equal(file[1].data, numbers("f4") * 2)
    assert "funpack" in cli.error("convert a.fits:4 -o b.npy")
    assert 'named "1"' in cli.error("convert a.fits:1 -o b.npy")


def test_fits_with_a_table_is_not_replaced(cli):
    table = fits.BinTableHDU.from_columns([fits.Column("flux", "E", array=np.ones(9))])
    fits.HDUList([fits.PrimaryHDU(numbers("f4")), table]).writeto("a.fits")
    assert_array_equal(cli.read("a.fits"), numbers("f4"))
    for source in ["as_read.npy", "a.fits"]:
        assert "a.fits" in cli.error(f"convert {source} -o a.fits --overwrite")
    assert len(fits.getdata("a.fits", 1)) == 9
    for _ in range(2):
        cli("convert a.fits -o b.fits")


def test_fits_scale_and_undefined_pixels(cli):
    image = fits.PrimaryHDU(np.add.outer(np.arange(16), np.arange(16)).astype("i2"))
    image.data[5, 6] = -99
    image.header.update(BSCALE=0.5, BZERO=10, BLANK=-99)
    image.writeto("a.fits")
    assert_array_equal(cli.read("a.fits"), fits.getdata("a.fits"))
    cli("denoise a.fits --noise-std 0.01 -o b.fits")
    assert_allclose(fits.getdata("b.fits"), fits.getdata("a.fits"), atol=0.1)
    cli("inpaint b.fits -o c.fits")
    assert_allclose(fits.getdata("c.fits")[5, 6], 15.5, atol=0.2)


def survey(name, cube, code=1, endian="big", **said):
    spec = segyio.spec()
    spec.ilines, spec.xlines = 10 + np.arange(cube.shape[0]), 5 * np.arange(cube.shape[1])
    spec.samples, spec.format, spec.endian = 2 * np.arange(cube.shape[2]), code, endian
    spec.sorting = segyio.TraceSortingFormat.INLINE_SORTING
    vars(spec).update(said)
    with segyio.create(name, spec) as file:
        for index, (i, j) in enumerate(np.ndindex(cube.shape[:2])):
            file.header[index] = {189: spec.ilines[i], 193: spec.xlines[j], 181: 7 * index}
            file.trace[index] = cube[i, j].copy()


@pytest.mark.parametrize("endian", ["big", "little"])
@pytest.mark.parametrize(
    ("code", "dtype"), [(1, "f4"), (2, "i4"), (3, "i2"), (5, "f4"), (6, "f8"), (8, "i1")]
)
def test_segy_cube_is_copied_byte_for_byte(cli, endian, code, dtype):
    survey("a.sgy", numbers(dtype), code, endian, ext_headers=1)
    with segyio.open("a.sgy", endian=endian) as file:
        assert_array_equal(cli.read("a.sgy"), segyio.tools.cube(file), strict=True)
    assert cli("convert a.sgy -o b.segy")["notes"] == []
    assert Path("b.segy").read_bytes() == Path("a.sgy").read_bytes()


def test_segy_section_is_restored_under_its_headers(cli):
    clean = np.sin(np.add.outer(np.arange(30), np.arange(60)) / 5)
    survey("a.sgy", (clean + 0.2 * numbers("f8", clean.shape))[None].astype("f4"))
    assert cli.read("a.sgy").shape == clean.shape
    cli("denoise a.sgy -o b.sgy")
    with segyio.open("a.sgy") as old, segyio.open("b.sgy") as new:
        assert (new.text[0], dict(new.bin)) == (old.text[0], dict(old.bin))
        assert [dict(header) for header in new.header] == [dict(header) for header in old.header]
        assert np.std(new.trace.raw[:] - clean) < 0.1


@pytest.mark.parametrize("shape", [(4, 9), (3, 4, 9)])
def test_array_becomes_segy(cli, shape):
    np.save("a.npy", numbers("f4", shape))
    assert "4000 µs" in cli("convert a.npy -o b.sgy")["notes"][0]
    with segyio.open("b.sgy") as file:
        assert_array_equal(segyio.tools.cube(file).squeeze(), numbers("f4", shape))
        assert (file.samples[1], file.text[0][80:83]) == (4, b"C02")


@pytest.mark.parametrize(("side", "message"), [(30000, "past the limit"), (1000, "truncated")])
def test_headers_that_claim_too_much(cli, side, message):
    np.save("a.npy", numbers("f4"))
    cli("convert a.npy -o a.nii")
    file = Path("a.nii").read_bytes()
    Path("a.nii").write_bytes(file[:42] + struct.pack("<3h", side, side, side) + file[48:])
    cards = {"SIMPLE": True, "BITPIX": 8, "NAXIS": 3, **{f"NAXIS{n}": side for n in "123"}}
    Path("a.fits").write_text(fits.Header(cards).tostring())
    for name in ["a.nii", "a.fits"]:
        assert message in cli.error(f"convert {name} -o b.npy")
