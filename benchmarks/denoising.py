"""Denoising photographs, against the bm3d package."""

import time

import bm3d
import numpy as np

import cosparse as cs
import harness
from harness import Row, best_time, duration
from pictures import berkeley, grey, margin, middle, noisy, psnr

# bm3d takes seconds an image, so it runs on the images with the most repetition, where it is best.
REPETITIVE = (11, 21, 44, 62)


def peer(image, level):
    return 255 * bm3d.bm3d(image / 255, level / 255)


def berkeley_rows(images):
    inputs = {number: noisy(clean, 25, number) for number, clean in images.items()}
    given = {n: psnr(images[n], cs.denoise(inputs[n], noise_std=25)) for n in images}
    mean = np.mean(list(given.values()))
    yield margin("denoising BSD68, noise 25/255", mean, "BM3D, published", 28.57, 0.23)
    blind = np.mean([psnr(images[n], cs.denoise(inputs[n])) for n in images])
    yield margin("the same, noise level estimated", blind, "level given", mean, -0.15)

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


def compare(workload, images, level, target):
    pairs = [(clean, noisy(clean, level)) for clean in images]
    ours = np.mean([psnr(clean, cs.denoise(image, noise_std=level)) for clean, image in pairs])
    theirs = np.mean([psnr(clean, peer(image, level)) for clean, image in pairs])
    return margin(f"denoising {workload}, noise {level}/255", ours, "bm3d", theirs, target)


def rows(data):
    if data is None:
        return
    yield from berkeley_rows(berkeley(data))
    names = "tiff/Monarch.tif", "tiff/Parrots.tif", "colour/kodim03.png", "colour/kodim05.png"
    others = [middle(grey(data / name)) for name in names]
    for level in (10, 25, 50):
        yield compare("four other photographs", others, level, 0)


if __name__ == "__main__":
    harness.main(rows)
