"""The TIFF files of microscopy and of maps, as tifffile writes and reads them."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from test_media_files import levels, opened

RAMP = np.arange(320).reshape(16, 20)
GREEN = np.outer([0, 257, 0], np.arange(256)).astype("u2")
IMAGEJ = {"description": "ImageJ=1.53t\n", "metadata": None}
GEO_TAGS = {
    33550: ("d", (30.0, 30.0, 0.0)),
    33922: ("d", (0.0, 0.0, 0.0, 5e5, 4e6, 0.0)),
    34735: ("H", (1, 1, 0, 1, 3072, 0, 1, 32633)),
    34737: ("s", "WGS 84|"),
}


def series(name):
    with tifffile.TiffFile(name) as file:
        return file.series[0].axes, file.asarray()


def tags(name):
    with tifffile.TiffFile(name) as file:
        return {tag.code: tag.value for tag in file.pages[0].tags}


def imagej(name):
    with tifffile.TiffFile(name) as file:
        assert file.series[0].dataoffset is not None, "ImageJ reads the pages as one run"
        return file.imagej_metadata


def pixels(name):
    image = tifffile.xml2dict(tags(name)[270])["OME"]["Image"]
    return image["Pixels"]


@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "zstd", "packbits"])
@pytest.mark.parametrize("layout", [{"tile": (16, 32)}, {"rowsperstrip": 5, "byteorder": ">"}])
@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "f4", "f8"])
def test_each_compression_of_tiles_and_strips(cli, compression, layout, dtype):
    picture = levels((34, 45, 3), dtype)
    picture[:, 20:] = 7
    for predictor in {False, compression in ["lzw", "zlib", "zstd"]}:
        options = {"compression": compression, "predictor": predictor, **layout}
        tifffile.imwrite("a.tif", picture, photometric="rgb", **options)
        assert_array_equal(cli.read("a.tif"), picture, strict=True)


@pytest.mark.parametrize("bits", [10, 12, 14])
@pytest.mark.parametrize("order", "<>")
def test_packed_bits(cli, bits, order):
    picture = levels((9, 13), "u2") >> (16 - bits)
    rows = [int("".join(f"{level:0{bits}b}" for level in row), 2) for row in picture]
    size = -(-13 * bits // 8)
    packed = b"".join((row << (8 * size - 13 * bits)).to_bytes(size, "big") for row in rows)
    tifffile.imwrite("a.tif", np.zeros_like(picture), byteorder=order)
    with tifffile.TiffFile("a.tif", mode="r+b") as file:
        file.pages[0].tags[258].overwrite(bits)
        file.pages[0].tags[279].overwrite(len(packed))
        file.filehandle.seek(file.pages[0].dataoffsets[0])
        file.filehandle.write(packed)
    assert_array_equal(tifffile.imread("a.tif"), picture)
    assert_array_equal(cli.read("a.tif"), picture, strict=True)


def test_fax_with_the_lowest_bit_first(cli):
    Image.fromarray(levels() > 99).save("a.tif", compression="group4", tiffinfo={266: 2})
    assert_array_equal(cli.read("a.tif"), 255 * (levels() > 99))


@pytest.mark.parametrize("channels", [2, 3, 5])
@pytest.mark.parametrize(
    ("command", "axes"),
    [("convert", "TZCYX"), ("denoise --noise-std 99", "ZCYX"), ("denoise --noise-std 99", "TZCYX")],
)
def test_hyperstack_keeps_axes_spacing_and_labels(cli, channels, command, axes):
    stack = levels((2, 3, channels, 9, 13)[-len(axes) :], "u2")
    said = {
        "spacing": 0.5,
        "finterval": 2,
        "unit": "um",
        "Info": "µ",
        "Ranges": (1.0, 9.0) * channels,
    }
    options = {"imagej": True, "resolution": (10, 5), "byteorder": ">"}
    tifffile.imwrite("a.tif", stack, metadata={"axes": axes, **said}, **options)
    assert_array_equal(cli.read("a.tif"), np.moveaxis(stack, -3, -1))
    assert "keep" not in str(cli(f"{command} a.tif -o b.tif")["notes"])
    assert series("b.tif")[0] == axes
    assert_allclose(series("b.tif")[1], stack, atol=0 if command == "convert" else 999)
    assert imagej("b.tif") == imagej("a.tif")
    assert (tags("b.tif")[282], tags("b.tif")[283]) == ((10, 1), (5, 1))


def test_spacing_passes_between_imagej_ome_and_png(cli):
    stack, said = levels((2, 3, 2, 9, 13)), {"axes": "TZCYX", "spacing": 500, "unit": "nm"}
    said |= {"finterval": 2, "tunit": "min"}
    tifffile.imwrite("a.tif", stack, imagej=True, resolution=(0.01, 0.005), metadata=said)
    cli("convert a.tif -o b.ome.tif")
    steps = ["PhysicalSizeX", "PhysicalSizeY", "PhysicalSizeZ", "TimeIncrement"]
    assert [pixels("b.ome.tif")[step] for step in steps] == [0.1, 0.2, 0.5, 120]
    assert cli("convert b.ome.tif -o c.tif")["notes"] == [
        "c.tif: does not keep the input's OME-XML"
    ]
    assert [imagej("c.tif")[key] for key in ["unit", "spacing", "finterval"]] == ["um", 0.5, 120]
    assert np.divide(*tags("c.tif")[283]) == 5
    for name in ["b.ome.tif", "c.tif"]:
        assert series(name)[0] == "TZCYX"
        assert_array_equal(series(name)[1], stack)
    assert "named axes, spacing, time step" in cli("convert c.tif -o d.npy")["notes"][0]
    tifffile.imwrite("a.tif", levels(), imagej=True, resolution=(2, 4), metadata={"unit": "um"})
    cli("convert a.tif -o b.png")
    assert_allclose(opened("b.png").info["dpi"], (50800, 101600))


@pytest.mark.parametrize(("axes", "channel"), [("ZCYX", 1), ("CTYX", 0), ("CYXS", 3)])
def test_ome_keeps_its_xml(cli, axes, channel):
    stack = levels((2, 9, 13, 3) if "S" in axes else (2, 5, 9, 13), "u2")
    said = {"axes": axes, "PhysicalSizeX": 0.1, "PhysicalSizeY": 0.1, "Description": "Zoë's"}
    tifffile.imwrite("a.ome.tif", stack, metadata=said)
    assert_array_equal(cli.read("a.ome.tif"), np.moveaxis(stack, channel, -1))
    assert cli("convert a.ome.tif -o b.ome.tif")["notes"] == []
    assert_array_equal(series("b.ome.tif")[1], stack, strict=True)
    assert pixels("b.ome.tif") == pixels("a.ome.tif")
    assert "Zoë's" in tags("b.ome.tif")[270]
    cli("denoise a.ome.tif --noise-std 9 --float -o b.ome.tif")
    assert (series("b.ome.tif")[0], pixels("b.ome.tif")["Type"]) == (axes, "float")


def test_ome_series_are_picked(cli):
    first, second = levels((2, 5, 9, 13))
    with tifffile.TiffWriter("a.ome.tif") as file:
        file.write(first, metadata={"axes": "ZYX"})
        file.write(second[:, :7], metadata={"axes": "TYX", "Name": "well B"})
    assert "several arrays (1, 2)" in cli.error("convert a.ome.tif -o b.npy")
    assert_array_equal(cli.read("a.ome.tif:1"), first)
    assert cli.run(["convert", "a.ome.tif:well B", "-o", "b.ome.tif"])[0] == 0
    assert series("b.ome.tif")[0] == "TYX"
    assert_array_equal(cli.read("b.ome.tif"), second[:, :7])


def test_ome_whose_other_channel_is_in_another_file(cli):
    runs = "".join(
        f'<TiffData FirstC="{c}" IFD="0" PlaneCount="5"><UUID>{c}</UUID></TiffData>' for c in "01"
    )
    sizes = 'DimensionOrder="XYZCT" SizeZ="5" SizeC="2"'
    xml = f'<OME UUID="1"><Image><Pixels {sizes}>{runs}</Pixels></Image></OME>'
    tifffile.imwrite("a.tif", levels((5, 9, 13)), description=xml, metadata=None)
    assert "only some of the planes" in cli("convert a.tif -o b.tif")["notes"][0]
    assert series("b.tif")[0] == "ZYX"


def test_deeply_nested_description_is_only_text(cli):
    tifffile.imwrite("a.tif", levels(), description="<OME>" * 200_000, metadata=None)
    assert_array_equal(cli.read("a.tif"), levels())


def test_other_descriptions(cli):
    stack = levels((5, 2, 9, 13), "u2")
    for said in [{"metadata": {"laser": 488}}, {"description": "gain 2", "metadata": None}]:
        tifffile.imwrite("a.tif", stack, **said)
        cli("convert a.tif -o b.tif")
        assert tags("b.tif")[270] == tags("a.tif")[270]
        assert_array_equal(tifffile.imread("b.tif"), tifffile.imread("a.tif"))
    tifffile.imwrite("a.tif", stack, metadata={"axes": "TCYX"})
    assert_array_equal(cli.read("a.tif"), np.moveaxis(stack, 1, -1))
    cli("convert a.tif -o b.tif")
    assert series("b.tif")[0] == "TCYX"
    tifffile.imwrite("a.tif", stack, imagej=True, truncate=True, metadata={"axes": "TZYX"})
    assert_array_equal(cli.read("a.tif"), stack)


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("u1", {"photometric": "miniswhite", **IMAGEJ}),
        ("u2", {"photometric": "miniswhite", "metadata": None}),
        ("f4", {"photometric": "miniswhite", "metadata": None}),
        ("u1", {"photometric": "palette", "colormap": GREEN, **IMAGEJ}),
        ("u2", {"extratags": [(320, "H", 768, GREEN.ravel())], **IMAGEJ}),
    ],
)
def test_lookup_tables_do_not_change_measurements(cli, dtype, options):
    picture = RAMP.astype(dtype)
    tifffile.imwrite("a.tif", picture, **options)
    assert_array_equal(cli.read("a.tif"), picture, strict=True)
    cli("convert a.tif -o b.tif")
    assert_array_equal(tifffile.imread("b.tif"), picture, strict=True)
    for tag in [262, 320]:
        assert_array_equal(tags("b.tif").get(tag), tags("a.tif").get(tag))
    assert "lookup table" in cli("convert a.tif -o b.png")["notes"][-1]


def test_scanned_page_on_which_zero_is_white(cli):
    tifffile.imwrite("a.tif", levels(), photometric="miniswhite", metadata=None)
    assert_array_equal(cli.read("a.tif"), opened("a.tif"))


@pytest.mark.parametrize(
    ("lines", "values"),
    [
        ("cf=0\nc0=-32768.0\nc1=1.0", (RAMP - 32768).astype("i2")),
        ("cf=0\nc0=-1024\nc1=0.5\nvunit=HU", (RAMP / 2 - 1024).astype("f4")),
        ("cf=1\nc0=0\nc1=1\nc2=3", RAMP.astype("u2")),
    ],
)
def test_imagej_calibration(cli, lines, values):
    tifffile.imwrite("a.tif", RAMP.astype("u2"), description=f"ImageJ=1\n{lines}\n", metadata=None)
    assert cli("convert a.tif -o b.tif")["notes"] == []
    assert_array_equal(tifffile.imread("b.tif"), values, strict=True)
    assert_array_equal(cli.read("b.tif"), values, strict=True)
    is_curve = "calibration curve" in cli("convert b.tif -o c.npy")["notes"][0]
    assert is_curve == ("cf" in imagej("b.tif")) == ("c2" in lines)


@pytest.mark.parametrize(
    ("array", "dtype", "notes"),
    [
        (RAMP / 3, "f4", ["b.tif: rounded to 32-bit floats"]),
        (RAMP * 1e200, "f8", []),
        (RAMP.astype("i8"), "i4", []),
        (RAMP.astype("i1"), "i2", []),
        (RAMP.astype("f2"), "f4", []),
    ],
)
def test_arrays_get_a_type_that_imagej_opens(cli, array, dtype, notes):
    np.save("a.npy", array)
    assert cli("convert a.npy -o b.tif")["notes"] == notes
    assert_array_equal(tifffile.imread("b.tif"), array.astype(dtype), strict=True)


def terrain(dtype, marker, name="a.tif"):
    """Writes a slope with a hole, and returns the slope and the hole."""
    slope = (100 + np.add.outer(np.arange(32), 2 * np.arange(32))).astype(dtype)
    hole = np.zeros(slope.shape, bool)
    hole[10:13, 20:23] = True
    all_tags = {**GEO_TAGS, 42113: ("s", marker)}
    extra = [(code, kind, len(value), value) for code, (kind, value) in all_tags.items()]
    marked = np.where(hole, float(marker), slope).astype(dtype)
    tifffile.imwrite(name, marked, extratags=extra, byteorder=">", metadata=None)
    return slope, hole


@pytest.mark.parametrize(
    ("dtype", "marker"), [("f4", "-9999"), ("f4", "-3.40282e+38"), ("f8", "nan"), ("u1", "0")]
)
def test_geotiff_keeps_its_place_and_its_holes(cli, dtype, marker):
    slope, hole = terrain(dtype, marker)
    assert_array_equal(np.isnan(cli.read("a.tif")), hole)
    for command in ["convert", "denoise --noise-std 0.1", "inpaint"]:
        cli(f"{command} a.tif -o b.tif")
        assert all(tags("b.tif")[code] == value for code, (_, value) in GEO_TAGS.items())
        assert_array_equal(*np.array([tags("b.tif")[42113], marker], float).astype(dtype))
        expected = slope if command == "inpaint" else tifffile.imread("a.tif")
        assert tifffile.imread("b.tif").dtype == dtype
        assert_allclose(tifffile.imread("b.tif"), expected.astype(float), atol=1)
    assert "georeferencing" in cli("convert a.tif -o b.npy")["notes"][-1]


def test_holes_in_other_commands_and_formats(cli):
    slope, hole = terrain("u1", "0")
    assert "[10, 20] is 0, which marks a hole" in cli.error("analyze a.tif")
    assert "cannot mark the input's holes" in cli("convert a.tif -o b.png")["notes"][0]
    assert_array_equal(opened("b.png"), slope * ~hole)
    np.save("kernel.npy", [[1e4]])
    cli("deblur a.tif --kernel kernel.npy -o b.tif")
    # A sample that is rounded to the marker must not become a hole.
    assert_array_equal(tifffile.imread("b.tif"), ~hole)
