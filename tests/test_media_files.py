"""Images and audio, on files that Pillow, tifffile and soundfile wrote."""

import struct
import zlib
from pathlib import Path

import hdf5storage
import nibabel
import numpy as np
import pytest
import scipy.io
import scipy.sparse
import segyio
import soundfile
import tifffile
from astropy.io import fits
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms, ImageOps


def levels(shape=(9, 13), dtype="u1"):
    values = np.random.default_rng(0).random(shape)
    return (values * (np.iinfo(dtype).max if dtype[0] in "iu" else 1)).astype(dtype)


def smooth(channels=3):
    ramps = np.add.outer(np.arange(24) * 5, np.arange(40) * 2)
    return np.dstack([ramps, 200 - ramps, ramps // 2])[..., :channels].squeeze().astype("u1")


def opened(path):
    with Image.open(path) as image:
        return image.copy()


@pytest.mark.parametrize("extension", ["png", "tif"])
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((9, 13), "u1"), ((9, 13), "u2"), *[((9, 13, c), "u1") for c in (2, 3, 4)], ((1, 50), "u1")],
)
def test_pictures_keep_depth_channels_and_resolution(cli, extension, shape, dtype):
    picture = Image.fromarray(levels(shape, dtype))
    picture.save(f"a.{extension}", dpi=(300, 150))
    assert_array_equal(cli.read(f"a.{extension}"), levels(shape, dtype), strict=True)
    for output in ["b.png", "b.tif"]:
        assert cli(f"convert a.{extension} -o {output}")["notes"] == []
        assert_array_equal(opened(output), picture)
        assert_allclose(np.array(opened(output).info["dpi"], float), (300, 150), rtol=1e-3)


def test_what_a_format_cannot_hold_gets_a_note(cli):
    Image.fromarray(smooth()).save("a.png", dpi=(300, 300), icc_profile=b"profile")
    soundfile.write("a.wav", np.zeros(9), 8000)
    for name, lost in [("a.png", "spacing, colour profile"), ("a.wav", "sample rate")]:
        assert cli(f"convert {name} -o b.npy")["notes"] == [
            f"b.npy: does not keep the input's {lost}"
        ]
    assert "needs a sample rate" in cli.error("convert b.npy -o b.wav")


def test_colour_profile_is_kept(cli):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(smooth()).save("a.jpg", icc_profile=profile, dpi=(144, 144))
    for source, output in [("a.jpg", "b.tif"), ("b.tif", "c.png"), ("c.png", "d.png")]:
        cli(f"convert {source} -o {output}")
        assert opened(output).info["icc_profile"] == profile
        assert_allclose(np.array(opened(output).info["dpi"], float), 144, rtol=1e-3)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("colours", [4, 200])
def test_palettes(cli, name, colours):
    coloured = Image.fromarray(levels((9, 13, 3))).quantize(colours)
    coloured.save(name)
    assert_array_equal(cli.read(name), coloured.convert("RGB"))
    grey = Image.fromarray(levels()).quantize(colours)
    grey.save(name)
    assert_array_equal(cli.read(name), grey.convert("L"))


@pytest.mark.parametrize("options", [{"byteorder": ">"}, {"bigtiff": True}])
def test_palette_pages_of_any_tiff(cli, options):
    indices, palette = levels((5, 9, 13)), levels((3, 256))
    colours = palette.astype("u2") * 257
    tifffile.imwrite("a.tif", indices, photometric="palette", colormap=colours, **options)
    assert_array_equal(cli.read("a.tif"), palette.T[indices])


def test_two_level_pictures(cli):
    mask = levels() > 100
    for name, options in [("a.png", {}), ("a.tif", {}), ("b.tif", {"compression": "group4"})]:
        Image.fromarray(mask).save(name, **options)
        assert_array_equal(cli.read(name), 255 * mask)
    # tifffile labels these as white on black, but reads them back as they were.
    tifffile.imwrite("a.tif", mask)
    assert_array_equal(cli.read("a.tif"), 255 * mask)
    Image.new("1", (9000, 3000)).save("blank.tif", compression="group4", strip_size=10**8)
    assert not cli.read("blank.tif").any()


@pytest.mark.parametrize("compression", ["tiff_lzw", "tiff_adobe_deflate", "packbits"])
def test_compressed_tiff(cli, compression):
    Image.fromarray(levels((9, 13, 3))).save("a.tif", compression=compression)
    assert_array_equal(cli.read("a.tif"), levels((9, 13, 3)))


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "u4", "f2", "f4", "f8"])
@pytest.mark.parametrize(
    "options", [{}, {"byteorder": ">"}, {"compression": "zlib", "tile": (16, 16)}]
)
def test_tiff_pages_are_a_volume(cli, dtype, options):
    volume = levels((5, 20, 3), dtype)
    tifffile.imwrite("a.tif", volume, photometric="minisblack", **options)
    assert_array_equal(cli.read("a.tif"), volume, strict=True)
    cli("convert a.tif -o b.tif")
    assert_array_equal(tifffile.imread("b.tif"), volume, strict=True)


def test_planar_and_16_bit_colour(cli):
    picture = levels((9, 13, 3), "u2")
    tifffile.imwrite(
        "a.tif", picture.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"
    )
    cli("convert a.tif -o b.png")
    assert_array_equal(cli.read("b.png"), picture, strict=True)
    assert_array_equal(opened("b.png"), picture >> 8)


def test_unlike_tiff_pages_are_refused(cli):
    with tifffile.TiffWriter("a.tif") as file:
        file.write(levels())
        file.write(levels((5, 5)))
    assert "page 2 differs" in cli.error("convert a.tif -o b.npy")


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_jpeg_is_read_as_it_is_shown(cli, orientation, channels):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(smooth(channels)).save("a.jpg", exif=exif, progressive=orientation % 2)
    with Image.open("a.jpg") as picture:
        assert_allclose(cli.read("a.jpg").astype(int), ImageOps.exif_transpose(picture), atol=4)


@pytest.mark.parametrize(
    ("scale", "white", "note"),
    [(1, 255, "1.0 is white"), (255, 255, "rounded"), (1e-9, 65535, "1e-9 is white")],
)
def test_floats_become_a_visible_png(cli, scale, white, note):
    ramp = np.linspace(0, 1, 35).reshape(5, 7)
    np.save("a.npy", scale * ramp)
    assert note in cli("convert a.npy -o b.png")["notes"][0]
    assert_allclose(opened("b.png"), white * ramp, atol=0.5001)


def test_losses_are_reported(cli):
    np.save("a.npy", [[-3.0, 100, 260]])
    assert cli("convert a.npy -o b.png")["notes"] == [
        "b.png: 2 of 3 samples were clipped to 0..255"
    ]
    assert_array_equal(opened("b.png"), [[0, 100, 255]])
    np.save("a.npy", [[30 + 40j]])
    assert "magnitudes" in cli.run("convert a.npy -o b.tif")[2]
    assert tifffile.imread("b.tif") == 50


@pytest.mark.parametrize("channels", [1, 3])
def test_jpeg_is_written_upright_with_what_the_camera_said(cli, channels):
    exif = Image.Exif()
    exif[0x0112], exif[0x0110] = 6, "a camera"
    Image.fromarray(smooth(channels)).save("a.png", exif=exif, dpi=(300, 150), icc_profile=b"icc")
    (note,) = cli("convert a.png -o b.jpg")["notes"]
    assert "JPEG adds artefacts" in note
    with Image.open("b.jpg") as picture:
        assert_allclose(np.array(picture, int), np.rot90(smooth(channels), -1), atol=4)
        assert dict(picture.getexif()) == {0x0112: 1, 0x0110: "a camera"}
        assert (picture.info["dpi"], picture.info["icc_profile"]) == ((150, 300), b"icc")


def test_jpeg_holds_eight_bits_without_opacity(cli):
    np.save("a.npy", smooth(1).astype("u2") * 100)
    assert "19300.0 is white" in cli("convert a.npy -o b.jpg")["notes"][0]
    assert_allclose(opened("b.jpg"), smooth(1) / 193 * 255, atol=3)
    np.save("a.npy", levels((9, 13, 4)))
    assert "cannot hold an array of shape 9×13×4" in cli.error("convert a.npy -o b.jpg")


def with_chunks(name, early=(), late=()):
    def packed(chunks):
        return b"".join(
            struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
            for chunk in chunks
        )

    Image.fromarray(smooth()).save(name)
    file = Path(name).read_bytes()
    Path(name).write_bytes(file[:33] + packed(early) + file[33:-12] + packed(late) + file[-12:])


def test_png_keeps_its_colour_space(cli):
    chunks = [b"gAMA" + struct.pack(">I", 100000), b"cICP\x09\x10\0\1"]
    with_chunks("a.png", early=chunks)
    assert cli("convert a.png -o b.png")["notes"] == []
    assert opened("b.png").info["gamma"] == 1
    assert chunks[1] in Path("b.png").read_bytes()
    assert "gamma and colour space" in cli("convert a.png -o b.tif")["notes"][0]


@pytest.mark.parametrize("size", [5, 771])
def test_png_palette_of_a_wrong_size(cli, size):
    with_chunks("a.png", early=[b"PLTE" + bytes(size)])
    assert cli.error("convert a.png -o b.npy").startswith("error: a.png: ")


def test_png_orientation_after_the_pixels(cli):
    exif = Image.Exif()
    exif[0x0112] = 8
    with_chunks("a.png", late=[b"eXIf" + exif.tobytes().removeprefix(b"Exif\0\0")])
    assert_array_equal(cli.read("a.png"), np.rot90(smooth()))


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64"])
@pytest.mark.parametrize("shape", [(51,), (50, 2), (50, 6)])
@pytest.mark.parametrize(
    ("subtype", "full_scale"),
    [
        ("PCM_U8", 2**7),
        ("PCM_16", 2**15),
        ("PCM_24", 2**23),
        ("PCM_32", 2**31),
        ("FLOAT", 1),
        ("DOUBLE", 1),
    ],
)
def test_wav_keeps_units_depth_and_rate(cli, container, shape, subtype, full_scale):
    soundfile.write("a.wav", 2 * levels(shape, "f8") - 1, 22050, subtype, format=container)
    sound = soundfile.read("a.wav")[0]
    assert_array_equal(cli.read("a.wav"), sound * full_scale)
    assert cli("convert a.wav -o b.wav")["notes"] == []
    assert_array_equal(soundfile.read("b.wav")[0], sound)
    assert (soundfile.info("b.wav").subtype, soundfile.info("b.wav").samplerate) == (subtype, 22050)


@pytest.mark.parametrize("shape", [(9000,), (50, 2), (50, 6)])
@pytest.mark.parametrize(("subtype", "bits"), [("PCM_S8", 8), ("PCM_16", 16), ("PCM_24", 24)])
def test_flac_becomes_the_same_wav(cli, shape, subtype, bits):
    soundfile.write("a.flac", 2 * levels(shape, "f8") - 1, 44100, subtype)
    sound = soundfile.read("a.flac")[0]
    assert_array_equal(cli.read("a.flac"), sound * 2 ** (bits - 1))
    assert cli("convert a.flac -o out/")["notes"] == []
    assert_array_equal(soundfile.read("out/a.wav")[0], sound)
    assert soundfile.info("out/a.wav").samplerate == 44100
    assert "only read: write .wav" in cli.error("convert a.flac -o b.flac")


def wav(*chunks):
    body = b"".join(
        name + struct.pack("<I", size or len(data)) + data + bytes(len(data) % 2)
        for name, data, size in chunks
    )
    Path("a.wav").write_bytes(b"RIFF" + struct.pack("<I", len(body) + 4) + b"WAVE" + body)


def test_wav_with_padding_wide_words_and_no_length(cli):
    pcm = bytes.fromhex("0100000000001000800000aa00389b71")
    layout = struct.pack("<HHIIHHHHI", 0xFFFE, 1, 8000, 32000, 4, 32, 22, 24, 4) + pcm
    samples = np.array([-(2**23), 1, 2**23 - 1], "<i4") << 8
    wav((b"fmt ", layout, 0), (b"LIST", b"odd", 0), (b"data", samples.tobytes(), 2**32 - 1))
    assert_array_equal(cli.read("a.wav"), samples)
    cli("convert a.wav -o b.wav")
    assert_array_equal(soundfile.read("b.wav", dtype="int32")[0], samples)
    # The speakers are kept.
    assert Path("b.wav").read_bytes()[40:44] == layout[20:24]
    soundfile.write("a.wav", np.zeros(9), 8000, "ULAW")
    assert "resave it as PCM" in cli.error("convert a.wav -o b.npy")


@pytest.mark.parametrize("size", [0, 0x7FFFEFFC, 0x7FFFF000, 0x7FFFFFFF, 2**31, 2**32 - 1])
def test_wav_from_a_pipe(cli, size):
    samples = np.arange(-400, 400, dtype="<i2")
    soundfile.write("a.wav", samples, 8000)
    file = Path("a.wav").read_bytes()
    total, size = struct.pack("<I", min(size + 36, 2**32 - 1)), struct.pack("<I", size)
    Path("a.wav").write_bytes(file[:4] + total + file[8:40] + size + file[44:])
    assert_array_equal(cli.read("a.wav"), samples)


def test_wav_floats_run_to_one(cli):
    soundfile.write("a.wav", 0.5 * np.sin(np.arange(500) / 9), 8000, "PCM_16")
    assert "32768 is 1" in cli("denoise a.wav --float -o b.wav")["notes"][0]
    assert_allclose(soundfile.read("b.wav")[0], soundfile.read("a.wav")[0], atol=1e-3)


@pytest.mark.parametrize(
    ("mode", "name", "options", "error"),
    [
        ("CMYK", "a.tif", {}, 1),
        ("CMYK", "a.jpg", {}, 4),
        ("YCbCr", "a.tif", {"compression": "tiff_lzw"}, 2),
        ("YCbCr", "a.tif", {"compression": "jpeg"}, 4),
        ("RGB", "a.tif", {"compression": "jpeg"}, 4),
    ],
)
def test_other_colour_spaces_become_rgb(cli, mode, name, options, error):
    inks = np.dstack([smooth(), smooth(1) // 3])
    Image.frombytes("CMYK", (40, 24), inks.tobytes()).convert(mode).save(name, **options)
    notes = cli(f"convert {name} -o b.png")["notes"]
    assert_allclose(np.array(opened("b.png"), int), opened(name).convert("RGB"), atol=error)
    assert notes == ["b.png: the input's CMYK was turned into RGB"] * (mode == "CMYK")


def test_tiff_extra_samples(cli):
    bands = levels((9, 13, 5))
    options = {"photometric": "rgb", "compression": "zlib", "predictor": True}
    tifffile.imwrite("a.tif", bands, extrasamples=[0, 0], planarconfig="contig", **options)
    assert_array_equal(cli.read("a.tif"), bands)
    tifffile.imwrite(
        "a.tif", np.full((2, 2, 4), [10, 20, 51, 51], "u1"), extrasamples=[1], **options
    )
    assert_array_equal(cli.read("a.tif")[0, 0], [50, 100, 255, 51])


def test_tiff_planes_in_tiles_that_overhang(cli):
    planes = levels((3, 20, 37), "u2")
    tifffile.imwrite("a.tif", planes, photometric="rgb", planarconfig="separate", tile=(16, 16))
    assert_array_equal(cli.read("a.tif"), planes.transpose(1, 2, 0))


def test_png_orientation_animation_and_nan(cli):
    exif, picture = Image.Exif(), Image.fromarray(smooth())
    exif[0x0112] = 6
    picture.save("a.png", exif=exif)
    assert_array_equal(cli.read("a.png"), np.rot90(smooth(), -1))
    picture.save("a.png", save_all=True, append_images=[picture.rotate(90)])
    assert "animation" in cli.error("convert a.png -o b.npy")
    np.save("a.npy", [[1, np.nan]])
    assert "cannot be NaN" in cli.error("convert a.npy -o b.png")
    np.save("a.npy", levels((9, 13, 1)))
    cli("convert a.npy -o b.png")
    assert_array_equal(opened("b.png"), levels((9, 13)))


@pytest.mark.parametrize(("side", "message"), [(10**5, "past the limit"), (40000, "truncated")])
def test_png_that_claims_too_much(cli, side, message):
    Image.fromarray(levels()).save("a.png")
    file = Path("a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + file[24:29]
    Path("a.png").write_bytes(
        file[:12] + header + struct.pack(">I", zlib.crc32(header)) + file[33:]
    )
    assert message in cli.error("convert a.png -o b.npy")


WRITERS = {
    "a.npy": lambda name: np.save(name, smooth()),
    "a.npz": lambda name: scipy.sparse.save_npz(name, scipy.sparse.csr_array(smooth(1)), False),
    "a.mat": lambda name: scipy.io.savemat(name, {"a": scipy.sparse.csc_array(np.eye(9))}),
    "b.mat": lambda name: scipy.io.savemat(name, {"a": smooth()}, do_compression=True),
    "c.mat": lambda name: scipy.io.savemat(name, {"a": np.eye(9)}, format="4"),
    "a.png": lambda name: Image.fromarray(smooth()).quantize().save(name),
    "a.jpg": lambda name: Image.fromarray(levels((40, 40, 3))).save(name),
    "a.tif": lambda name: Image.fromarray(smooth()).quantize().save(name),
    "b.tif": lambda name: Image.fromarray(smooth()).save(name, compression="tiff_lzw"),
    "a.wav": lambda name: soundfile.write(name, levels(99, "f8"), 8000),
    "a.flac": lambda name: soundfile.write(name, levels(999, "f8"), 8000),
    "a.ome.tif": lambda name: tifffile.imwrite(name, levels((2, 90, 90)), compression="zstd"),
    "a.h5": lambda name: hdf5storage.write(levels((99, 99)), "x", filename=name),
    "d.mat": lambda name: hdf5storage.savemat(name, {"a": levels((99, 99))}),
    "a.nii.gz": lambda name: nibabel.Nifti1Image(smooth(), np.eye(4)).to_filename(name),
    "a.fits": lambda name: fits.writeto(name, smooth()),
    "a.sgy": lambda name: segyio.tools.from_array(name, levels((9, 99), "f4")),
}


@pytest.mark.parametrize("name", WRITERS)
def test_damaged_files_get_an_error_that_names_them(cli, name):
    WRITERS[name](name)
    whole = Path(name).read_bytes()
    for length in [0, 3, len(whole) // 3, len(whole) * 3 // 4]:
        Path(name).write_bytes(whole[:length])
        assert cli.error(f"convert {name} -o out.npy").startswith(f"error: {name}: ")
    assert not Path("out.npy").exists()
    rng = np.random.default_rng(0)
    for _ in range(30):
        damaged = bytearray(whole)
        damaged[rng.integers(-150, 250) % len(whole)] = rng.integers(256)
        Path(name).write_bytes(damaged)
        status, _, error = cli.run(f"convert {name} -o out.npy")
        assert status == 0 or error.startswith(f"error: {name}: ")
