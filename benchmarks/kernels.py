"""The machine's limits, the second core, and the cost of a call."""

import time
import timeit

import numpy as np
from threadpoolctl import threadpool_limits

import cosparse as cs
import harness
from harness import Row, best_time, duration
from survey import against_one_thread

# The cascade's multiply-adds for a grey pixel. Its convolutions take a quarter of the plain count.
ENDS = 2 * 64 * 36 / 4 + 2 * 4 * 64 * 96 / 16 + 2 * 4 * 96**2 / 64
CONVOLUTIONS = 2 * 9 * (3 * 64**2 / 4 + 3 * 96**2 / 16 + 2 * 96**2 / 64) / 4
INPAINTING_ROUNDS = 24


def share(workload, ours, reference, limit, unit, target=0):
    shown = f"{ours / 1e9:.0f} {unit}", f"{reference}, {limit / 1e9:.0f} {unit}"
    goal = f"{target:.0%}" if target else "none"
    return Row(workload, *shown, f"{ours / limit:.0%}", goal, ours >= target * limit)


def dense_pass(rng):
    # Far larger than the cache, so that the memory sets the pace.
    A, y = rng.normal(size=(5000, 10000)), rng.normal(size=5000)
    adjoint = cs.operators.Dense(A).H
    fastest = min(best_time(lambda: y @ A), best_time(lambda: A @ A[0]))
    rates = A.nbytes / best_time(lambda: adjoint @ y), A.nbytes / fastest
    return share("a pass over a dense matrix of 400 MB", rates[0], "OpenBLAS", rates[1], "GB/s")


def patch_filtering(rng):
    square = rng.normal(size=(2048, 2048)).astype(np.float32)
    peak = 2 * 2048**3 / best_time(lambda: square @ square)
    image = rng.normal(size=(512, 512))
    work = 2 * (ENDS + CONVOLUTIONS) * image.size * INPAINTING_ROUNDS
    rate = work / best_time(lambda: cs.inpaint(image, image > 0))
    workload = "the cascade's patch filtering, within `inpaint`"
    return share(workload, rate, "OpenBLAS's float32 product", peak, "GFLOP/s", 0.6)


def second_core(workload, run):
    case = against_one_thread(workload, run)
    shown = duration(case.ours), f"one thread, {duration(case.peer)}", f"{case.ratio:.2f}×"
    return Row(f"two threads: {workload}", *shown, "1.6×", case.ratio >= 1.6)


def second_core_of_the_machine(rng):
    square = rng.normal(size=(1500, 1500))
    both = best_time(lambda: square @ square)
    with threadpool_limits(1):
        one = best_time(lambda: square @ square)
    shown = "", f"one thread, {duration(one)}; two, {duration(both)}", f"{one / both:.2f}×"
    return Row("two threads: OpenBLAS's matrix product, for reference", *shown, "none", True)


def overhead(workload, run):
    seconds = min(timeit.repeat(run, number=1000, repeat=50)) / 1000
    return Row(
        f"a whole call of {workload}", f"{seconds * 1e6:.1f} µs", "", "", "20 µs", seconds < 20e-6
    )


def rows(data):
    rng = np.random.default_rng(0)
    yield dense_pass(rng)
    yield patch_filtering(rng)

    yield second_core_of_the_machine(rng)
    time.sleep(0.3)  # OpenBLAS's idle threads spin for a while.
    A, Y = rng.normal(size=(100, 300)), rng.normal(size=(100, 200))
    image, volume = rng.normal(size=(500, 500)).cumsum(0), rng.normal(size=(64, 64, 64))
    yield second_core("200 problems of basis pursuit", lambda: cs.basis_pursuit(A, Y))
    yield second_core("denoising an image", lambda: cs.denoise(image))
    yield second_core("denoising a volume", lambda: cs.denoise(volume))
    yield second_core("deblurring", lambda: cs.deblur(image[:300, :300], np.ones((5, 5))))
    yield second_core("training a denoiser", lambda: cs.learn_denoiser([image], steps=10))

    A, y = np.ones((1, 1)), np.ones(1)
    yield overhead("`lasso`, 1×1", lambda: cs.lasso(A, y, 2.0))
    yield overhead("`omp`, 1×1", lambda: cs.omp(A, y))
    yield overhead("`denoise`, one sample", lambda: cs.denoise(y))


if __name__ == "__main__":
    harness.main(rows)
