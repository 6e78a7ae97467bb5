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
import random_problems
import reference
import structured
from random_problems import ANALYSIS, L1, NONCONVEX

import cosparse as cs

HANG_SECONDS = 30
ROWS = [*L1, *structured.KINDS, *ANALYSIS, *NONCONVEX]
SOUND = ["converged", "infeasible", "both gave up", "gave up"]
FAULTS = ["untrue", "error", "crash or hang"]


def problem_for(seed):
    """Negative seeds give the problems with groups, a ridge or another loss."""
    return structured.problem_for(-seed) if seed < 0 else random_problems.problem_for(seed)


def assess(problem, found):
    """Return what is untrue in a report, if anything, and whether Clarabel solved the problem."""
    if problem.decoder in structured.KINDS:
        rival, is_solved = reference.solve_structured(problem)
        return structured.fault(problem, found, rival), is_solved
    claims, rival, is_solved = judge.claims(problem, found), None, True
    if problem.decoder not in NONCONVEX:
        rival, is_solved = reference.solve(claims[-1])
    faults = [*map(judge.fault, claims[:-1]), judge.fault(claims[-1], rival)]
    if problem.decoder == "recover" and found.converged:
        is_off = judge.disagrees_with_noise(found, problem.A, problem.y)
        faults.append("the residual is more than the noise allows" if is_off else None)
    return next(filter(None, faults), None), is_solved


def trial(seed):
    """Return the outcome, its details, and the decoder's CPU time."""
    problem, start = problem_for(seed), time.thread_time()
    try:
        found = problem.solve()
    except BaseException as error:  # A panic is no Exception.
        return "error", repr(error), time.thread_time() - start
    seconds, details = time.thread_time() - start, f"{found.status} by {found.method}"
    fault, is_solved = assess(problem, found)
    if fault:
        return "untrue", f"{fault} ({details})", seconds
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
    parser.add_argument("--count", type=int, default=14_000, help="how many seeds to try")
    parser.add_argument("--first", type=int, default=-4000, help="the first seed")
    parser.add_argument("--only", nargs="+", default=ROWS, help="skip other decoders' seeds")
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
    for row in filter(counts.get, [*ROWS, "all"]):
        figures = [len(times[row]), *(counts[row][outcome] for outcome in SOUND + FAULTS)]
        figures += [f"{max(times[row]):.2f} s", f"{sum(times[row]):.1f} s"]
        print("|", row, "|", " | ".join(map(str, figures)), "|")
    return any(counts["all"][outcome] for outcome in FAULTS)


if __name__ == "__main__":
    sys.exit(main())
