"""Solves random problems, and holds each result to Clarabel's and to a recomputed gap.

The exit status is 1 after any panic, hang, refusal or untrue report. It needs the package clarabel.
"""

import argparse
import multiprocessing
import signal
import sys
import time
import warnings
from collections import Counter, defaultdict

import judge
import reference
from random_problems import ANALYSIS, DECODERS, L1, NONCONVEX, problem_for

import cosparse as cs

HANG_SECONDS = 30
SOUND = ["converged", "infeasible", "both gave up", "gave up"]
FAULTS = ["untrue", "error", "crash or hang"]


def trial(seed):
    """Return the outcome, its details, and the decoder's CPU time."""
    problem, start = problem_for(seed), time.thread_time()
    try:
        found = problem.solve()
    except BaseException as error:  # A panic is no Exception.
        return "error", repr(error), time.thread_time() - start
    seconds, claims = time.thread_time() - start, judge.claims(problem, found)
    rival, is_solved = None, True
    if problem.decoder not in NONCONVEX:
        rival, is_solved = reference.solve(claims[-1])
    faults = [*map(judge.fault, claims[:-1]), judge.fault(claims[-1], rival)]
    details = f"{found.status} by {found.method}"
    if any(faults):
        return "untrue", f"{next(filter(None, faults))} ({details})", seconds
    if found.status in SOUND:
        return found.status, details, seconds
    return "gave up" if is_solved else "both gave up", details, seconds


def work(seeds, pipe):
    warnings.simplefilter("ignore", cs.ConvergenceWarning)
    cs.set_num_threads(1)
    for seed in seeds:
        # This signal ends the process, even inside a loop that never looks for one.
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
        pipe.send(trial(seed))


def trials(seeds):
    """Yield each seed with its trial, from a child process that is replaced if it dies."""
    context = multiprocessing.get_context("fork")
    while seeds:
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(target=work, args=(seeds, sender), daemon=True)
        child.start()
        sender.close()
        for seed in seeds:
            seeds = seeds[1:]
            try:
                yield seed, *receiver.recv()
            except EOFError:
                child.join()
                yield seed, "crash or hang", f"exit code {child.exitcode}", 0
                break


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000, help="how many seeds to try")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--only", nargs="+", default=DECODERS, help="skip other decoders' seeds")
    parser.add_argument("--verbose", action="store_true", help="list the unconverged problems too")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.count)
    seeds = [seed for seed in seeds if problem_for(seed).decoder in arguments.only]
    counts, times = defaultdict(Counter), defaultdict(list)
    for seed, outcome, details, seconds in trials(seeds):
        problem = problem_for(seed)
        for row in (problem.decoder, "all"):
            counts[row][outcome] += 1
            times[row].append(seconds)
        if outcome in FAULTS or (arguments.verbose and outcome == "gave up"):
            print(f"seed {seed}, {outcome}: {details}; {problem}; {seconds:.2f} s", flush=True)
    columns = ["decoder", "problems", *SOUND, *FAULTS, "longest", "total"]
    print("\n|", " | ".join(columns), "|\n|" + " --- |" * len(columns))
    for row in filter(counts.get, [*L1, *ANALYSIS, *NONCONVEX, "all"]):
        figures = [len(times[row]), *(counts[row][outcome] for outcome in SOUND + FAULTS)]
        figures += [f"{max(times[row]):.2f} s", f"{sum(times[row]):.1f} s"]
        print("|", row, "|", " | ".join(map(str, figures)), "|")
    return any(counts["all"][outcome] for outcome in FAULTS)


if __name__ == "__main__":
    sys.exit(main())
