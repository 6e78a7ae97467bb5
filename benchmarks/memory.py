"""Memory beyond the input.

Each solve runs in a fresh process. The figure is how far it raises the peak resident size, so it
includes the result, the threads and the code that is paged in. It needs Linux.
"""

import multiprocessing
from pathlib import Path

import cosparse as cs
import harness
import l1


def dense():
    A, y, lam = l1.lasso_problem(1000, 10000, 100)
    return harness.peak_growth(lambda: cs.lasso(A, y, lam)), A.nbytes


def fourier():
    keep, y, A = l1.fourier_problem()
    return harness.peak_growth(lambda: cs.lasso(A, y, 0.01)), keep.size * y.itemsize


def rows(data):
    if not Path("/proc/self/clear_refs").exists():
        return
    for measure, workload, unit, most in [
        (dense, "lasso 1000×10000, lam = max/100", "of A", 0.5),
        (fourier, "lasso 512×512 complex64, Fourier samples", "signals", 20),
    ]:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            used, size = pool.apply(measure)
        share = used / size
        figures = f"{used / 1e6:.1f} MB", "", f"{share:.2g} {unit}", f"at most {most}"
        yield harness.Row(workload, *figures, share <= most)


if __name__ == "__main__":
    harness.main(rows)
