"""Denoising photographs and volumes, against BM3D, BM4D and published networks."""

import io
import time

import bm3d
import bm4d
import numpy as np
import onnx
import onnxruntime
import tifffile
from PIL import Image
from scipy import ndimage

import cosparse as cs
import harness
from harness import Row, best_time, duration, in_turns
from pictures import berkeley, grey, margin, middle, noisy, psnr

# bm3d takes seconds an image, so it runs on the images with the most repetition, where it is best.
REPETITIVE = (11, 21, 44, 62)


def peer(image, level):
    return 255 * bm3d.bm3d(image / 255, level / 255)


def beside(workload, ours, name, theirs):
    """Return a row that has no target."""
    shown = f"{ours:.2f} dB", f"{name}, {theirs:.2f} dB", f"{ours - theirs:+.2f} dB"
    return Row(workload, *shown, "", True)


def berkeley_rows(images):
    inputs = {number: noisy(clean, 25, number) for number, clean in images.items()}
    given = {n: psnr(images[n], cs.denoise(inputs[n], noise_std=25)) for n in images}
    mean = np.mean(list(given.values()))
    yield margin("denoising BSD68, noise 25/255", mean, "BM3D, published", 28.57, 0.23)
    blind = np.mean([psnr(images[n], cs.denoise(inputs[n])) for n in images])
    yield margin("the same, noise level estimated", blind, "level given", mean, -0.15)
    yield margin("the same", blind, "DnCNN, published", 29.23, 0)
    yield beside("the same", blind, "DRUNet, published", 29.48)

    theirs, times = {}, []
    for number in REPETITIVE:
        start = time.perf_counter()
        theirs[number] = psnr(images[number], peer(inputs[number], 25))
        times.append(time.perf_counter() - start)
    worst = min(theirs, key=lambda number: given[number] - theirs[number])
    workload = f"the worst of its {len(REPETITIVE)} most repetitive images"
    yield margin(workload, given[worst], "bm3d", theirs[worst], -1)
    ours = best_time(lambda: cs.denoise(inputs[11], noise_std=25))
    ratio = min(times) / ours
    shown = duration(ours), f"bm3d, {duration(min(times))}", f"{ratio:.1f}×", "15×"
    yield Row("time to denoise a Berkeley image", *shown, ratio >= 15)


def colour_rows(images):
    scores = [psnr(clean, cs.denoise(noisy(clean, 25, n))) for n, clean in enumerate(images)]
    workload = "denoising CBSD68 in colour, noise 25/255 estimated"
    yield margin(workload, np.mean(scores), "DnCNN, published", 31.24, 0.06)
    yield beside("the same", np.mean(scores), "DRUNet, published", 31.69)


def dncnn(planes, layers):
    """Return a session with DnCNN's layers. Its weights are random, which costs the same."""
    rng, widths = np.random.default_rng(0), [planes, *[64] * (layers - 1), planes]
    nodes, weights, last = [], [], "image"
    for i in range(layers):
        filters = rng.normal(0, (2 / 9 / widths[i]) ** 0.5, (widths[i + 1], widths[i], 3, 3))
        weights.append(onnx.numpy_helper.from_array(filters.astype("f4"), f"w{i}"))
        nodes.append(onnx.helper.make_node("Conv", [last, f"w{i}"], [f"c{i}"], pads=[1] * 4))
        last = f"c{i}"
        if i < layers - 1:
            nodes.append(onnx.helper.make_node("Relu", [last], [f"r{i}"]))
            last = f"r{i}"
    image, noise = (
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, planes, "y", "x"])
        for name in ("image", last)
    )
    graph = onnx.helper.make_graph(nodes, "dncnn", [image], [noise], weights)
    opsets = [onnx.helper.make_opsetid("", 17)]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8)
    return onnxruntime.InferenceSession(model.SerializeToString())


def race(name, clean, layers):
    image = noisy(clean, 25).astype("f4")
    planes = np.ascontiguousarray(np.moveaxis(np.atleast_3d(image), 2, 0)[None])
    session = dncnn(planes.shape[1], layers)
    runs = (lambda: cs.denoise(image)), (lambda: session.run(None, {"image": planes}))
    ours, theirs = in_turns(best_time, *runs)
    shown = f"DnCNN's {layers} layers in ONNX Runtime, {duration(theirs)}", f"{theirs / ours:.1f}×"
    workload = f"time for a Berkeley image in {name}, noise estimated"
    return Row(workload, duration(ours), *shown, "4×", theirs >= 4 * ours)


def jpeg_row(name, images):
    ours, before = [], []
    for clean in images:
        file = io.BytesIO()
        Image.fromarray(clean.astype("u1")).save(file, "jpeg", quality=10)
        seen = np.asarray(Image.open(file))
        ours.append(psnr(clean, cs.denoise(seen)))
        before.append(psnr(clean, seen))
    workload = f"{len(images)} Berkeley images in {name}, JPEG at quality 10"
    return margin(workload, np.mean(ours), "the input", np.mean(before), 1.3)


def volume_rows(data):
    bars = tifffile.imread(data / "microscope/volumes/bars_actual.tif").astype(float)
    faces = [middle(grey(path), 96) for path in sorted((data / "faces").rglob("*.p*"))[:16]]
    scene = middle(grey(data / "colour/kodim05.png"), 180)
    zoom = [
        ndimage.affine_transform(scene, [1 + t / 250] * 2, [10 + 0.6 * t, 10 + 0.3 * t], (96, 96))
        for t in range(20)
    ]
    volumes = {
        "a volume of bars": ndimage.gaussian_filter(bars, 1),
        "a stack of 16 faces": np.array(faces),
        "20 frames of a pan": np.array(zoom),
    }
    for name, volume in volumes.items():
        clean = volume * 255 / volume.max()
        seen = noisy(clean, 20)
        ours, theirs = cs.denoise(seen), 255 * bm4d.bm4d(seen / 255, 20 / 255)
        yield margin(f"{name}, noise 20/255", psnr(clean, ours), "bm4d", psnr(clean, theirs), 0)


def compare(workload, images, level, target):
    pairs = [(clean, noisy(clean, level)) for clean in images]
    ours = np.mean([psnr(clean, cs.denoise(image, noise_std=level)) for clean, image in pairs])
    theirs = np.mean([psnr(clean, peer(image, level)) for clean, image in pairs])
    return margin(f"denoising {workload}, noise {level}/255", ours, "bm3d", theirs, target)


def rows(data):
    if data is None:
        return
    images = berkeley(data)
    files = sorted((data / "berkeley_colour").glob("*.jpg"))
    colours = [np.asarray(Image.open(file), dtype=float) for file in files]
    yield from berkeley_rows(images)
    yield from colour_rows(colours)
    yield race("grey", images[1], 17)
    yield race("colour", colours[0], 20)
    yield jpeg_row("grey", list(images.values())[::4])
    yield jpeg_row("colour", colours[::4])
    yield from volume_rows(data)
    names = "tiff/Monarch.tif", "tiff/Parrots.tif", "colour/kodim03.png", "colour/kodim05.png"
    others = [middle(grey(data / name)) for name in names]
    for level in (10, 25, 50):
        yield compare("four other photographs", others, level, 0)


if __name__ == "__main__":
    harness.main(rows)
