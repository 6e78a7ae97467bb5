"""Many quick races, reported as one row: the worst ratio, its case, and the median.

Set COSPARSE_CASES=1 to print every case too.
"""

import os
import statistics
import sys
import time
from typing import NamedTuple

import cosparse as cs
import harness


class Case(NamedTuple):
    """Our time and the fastest peer's, in seconds."""

    name: str
    ours: float
    peer: float

    @property
    def ratio(self):
        return self.peer / self.ours


def quick_time(run, seconds=0.01):
    """Return the least time of at least three runs. If they are slow, two will do."""
    best, total, count = float("inf"), 0.0, 0
    while total < seconds or count < (3 if total < 0.1 else 2):
        start = time.perf_counter()
        run()
        elapsed = time.perf_counter() - start
        best, total, count = min(best, elapsed), total + elapsed, count + 1
    return best


def duel(name, ours, peer, seconds=0.01, pause=0, close=1.5):
    """Time both runs in turns: once, and three times more if the ratio is below ``close``.

    ``pause`` lets idle BLAS and OpenMP threads stop spinning.
    """

    def rested_time(run):
        time.sleep(pause)
        return quick_time(run, seconds)

    case = Case(name, rested_time(ours), rested_time(peer))
    if case.ratio >= close:
        return case
    return Case(name, *map(min, case[1:], harness.in_turns(rested_time, ours, peer, turns=3)))


def against_one_thread(name, job):
    """Race a job on every core against itself on one."""

    def on(count):
        cs.set_num_threads(count)
        job()
        cs.set_num_threads(None)

    return duel(name, lambda: on(None), lambda: on(1), 0.3, close=1.8)


def summary(workload, peer, target, cases):
    """Return the row for some cases, all of which should be ``target`` times as fast."""
    cases = sorted(cases, key=lambda case: case.ratio)
    if os.environ.get("COSPARSE_CASES"):
        for case in cases:
            times = f"{harness.duration(case.ours)} against {harness.duration(case.peer)}"
            print(f"{case.ratio:7.2f}× {case.name}: {times}", file=sys.stderr)
    worst, median = cases[0], statistics.median(case.ratio for case in cases)
    short = sum(case.ratio < target for case in cases)
    return harness.Row(
        f"{workload}, {len(cases)} cases; the worst is {worst.name}",
        harness.duration(worst.ours),
        f"{peer}, {harness.duration(worst.peer)}",
        f"worst {worst.ratio:.2f}×, median {median:.1f}×" + (f"; {short} short" if short else ""),
        f"{target:g}×",
        not short,
    )
