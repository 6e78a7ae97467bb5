"""What every benchmark module uses.

A module defines ``rows(data)``, which yields a ``Row`` for each figure. ``data`` is the folder of
real data, or ``None``: skip the rows that need it then. Ending the module with
``harness.main(rows)`` lets it run alone.
"""

import argparse
import ctypes
import re
import time
import warnings
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Row:
    """One measured figure beside its target."""

    workload: str
    ours: str
    peer: str
    result: str
    target: str
    met: bool

    def __str__(self):
        verdict = self.target if self.met else f"{self.target}: **missed**"
        return f"| {self.workload} | {self.ours} | {self.peer} | {self.result} | {verdict} |"


def best_time(run, seconds=1.0):
    """Return the least time of at least three runs, which follow the caller's warm-up."""
    # Idle BLAS and OpenMP threads spin for a while, and would slow whoever runs next.
    time.sleep(0.3)
    times = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def in_turns(time, *runs, turns=2):
    """Return each run's least ``time(run)`` over some turns, so that all meet the same drift."""
    return [min(times) for times in zip(*([*map(time, runs)] for _ in range(turns)), strict=True)]


def process_size(field):
    """Return a field of Linux's /proc/self/status, in bytes."""
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def peak_growth(run):
    """Return the bytes by which ``run()`` raises the resident size at its peak. It needs Linux."""
    # Freed memory that the allocator still holds would hide part of the growth.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = process_size("VmRSS")
    run()
    return process_size("VmHWM") - before


def duration(seconds):
    """Return a time as text."""
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def race(workload, target, accurate, ours, peers, seconds=1.0):
    """Time ``ours()`` against the fastest peer that is as accurate.

    ``accurate(result)`` is the check that everyone must pass. ``peers`` maps a name to its runs,
    loosest setting first; the first that passes is timed. The fastest then takes turns with us.
    Each is timed for about ``seconds``.
    """
    passed = accurate(ours())
    our_time, fault = best_time(ours, seconds), "" if passed else ", not accurate enough"
    times, chosen = {}, {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name, runs in peers.items():
            if found := _time_peer(runs, accurate, min(times.values(), default=None), seconds):
                times[name], chosen[name] = found
        if not times:
            shown = duration(our_time) + fault, "none is accurate enough", ""
            return Row(workload, *shown, f"{target:g}×", passed)
        fastest = min(times, key=times.get)
        their_time = times[fastest]
        if their_time < 2:
            again = in_turns(lambda run: best_time(run, 0.3 * seconds), ours, chosen[fastest])
            our_time, their_time = map(min, again, (our_time, their_time))
    ratio, shown = their_time / our_time, duration(our_time) + fault
    peer = f"{fastest}, {duration(their_time)}"
    return Row(workload, shown, peer, f"{ratio:.1f}×", f"{target:g}×", passed and ratio >= target)


def _time_peer(runs, accurate, time_to_beat, budget):
    """Return the time of the first run that is accurate, and that run."""
    for index, run in enumerate(runs):
        start = time.perf_counter()
        result = run()
        seconds = time.perf_counter() - start
        # The first run may include compiling. A later one this slow cannot be the fastest.
        is_slow = time_to_beat is not None and seconds > 2 * time_to_beat + 0.05
        if accurate(result):
            return seconds if is_slow and index else best_time(run, budget), run
        if is_slow and index:
            return None
    return None


def main(rows):
    """Print one module's rows."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", type=Path, help="the folder of real data")
    for row in rows(parser.parse_args().data):
        print(row, flush=True)
