"""Ways to watch a call from outside: in a child process, and through signals."""

import ctypes
import multiprocessing
import resource
import signal
import sys
import warnings
from contextlib import contextmanager

import pytest


def in_a_fork(job, cpu_seconds=60):
    """Returns or raises what ``job()`` does. A crash, or more CPU time than that, is a failure."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def run():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
        try:
            sender.send((job(), None))
        except Exception as error:
            sender.send((None, error))

    # Freed memory that the allocator still holds would hide part of the child's growth.
    if hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)
    child = context.Process(target=run, daemon=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*fork.*", DeprecationWarning)
        child.start()
    sender.close()
    try:
        if not receiver.poll(60 * cpu_seconds):
            pytest.fail("the child process hangs")
        result, error = receiver.recv()
    except EOFError:
        child.join()
        pytest.fail(f"the child process died with code {child.exitcode}", pytrace=False)
    finally:
        child.kill()
        child.join()
    if error is not None:
        raise error
    return result


def peak_memory():
    """In bytes. A forked child's starts from the memory that is in use."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak


@contextmanager
def signalled(handler):
    """Calls ``handler(frame)`` about as often as Python looks for a signal, such as Ctrl-C."""
    previous = signal.signal(signal.SIGALRM, lambda _, frame: handler(frame))
    signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
