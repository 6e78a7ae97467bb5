"""The Rust interface against the same jobs in Python.

It is timed if ``cargo build --release`` has run, by ``crates/cosparse/benches/native.rs``.
"""

import subprocess
from functools import partial
from pathlib import Path

import cosparse as cs
import harness
from cosparse import operators as ops
from survey import Case, quick_time, summary

ROOT = Path(__file__).resolve().parent.parent
PRIOR = cs.priors.GeneralizedPareto(0.7)


def jobs():
    for m, n in (11, 23), (307, 1009):
        A = ops.Gaussian(m, n)
        y = A @ PRIOR.sample(n)
        yield f"lasso {m}×{n}", partial(cs.lasso, A, y, n / 20)
        yield f"basis_pursuit {m}×{n}", partial(cs.basis_pursuit, A, y)
        yield f"omp {m}×{n}", partial(cs.omp, A, y, sparsity=m // 5)
        yield f"recover {m}×{n}", partial(cs.recover, A, y)
    for side in 17, 301:
        x, size = cs.priors.StudentT(3).sample(side**2).reshape(side, side), f"{side}×{side}"
        identity, gradient = ops.Identity(x.shape), ops.Gradient(x.shape)
        yield f"sample {size}", partial(PRIOR.sample, x.size)
        yield f"fit {size}", partial(cs.priors.StudentT.fit, x)
        yield f"DCT {size}", partial(ops.DCT(x.shape).dot, x)
        yield f"analysis_lasso {size}", partial(cs.analysis_lasso, identity, x, gradient, 0.1)
        yield f"denoise {size}", partial(cs.denoise, x)


def race(name, job):
    command = ["cargo", "bench", "--quiet", "--locked", "--bench", "native", "--", name]

    def in_rust():
        return float(subprocess.check_output(command, cwd=ROOT).split()[-1])

    timers = in_rust, partial(quick_time, job, 0.1)
    return Case(name, *harness.in_turns(lambda timer: timer(), *timers, turns=3))


def rows(data):
    if not (ROOT / "target" / "release").exists():
        return
    cases = [race(*job) for job in jobs()]
    yield summary("each job in Rust", "the same in Python", 0.9, cases)
    tiny = [case for case in cases if case.ours < 1e-4]
    most = max(tiny, key=lambda case: case.peer - case.ours)
    added = most.peer - most.ours
    yield harness.Row(
        f"what Python adds to a job under 0.1 ms, {len(tiny)} cases; the most is for {most.name}",
        f"{most.peer * 1e6:.1f} µs",
        f"Rust, {most.ours * 1e6:.1f} µs",
        f"{added * 1e6:.1f} µs",
        "20 µs",
        added < 20e-6,
    )


if __name__ == "__main__":
    harness.main(rows)
