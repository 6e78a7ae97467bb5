"""Runs the command line in this process, inside a temporary folder."""

import json

import numpy as np
import pytest

from cosparse.__main__ import main


class Command:
    def __init__(self, capture):
        self.capture = capture

    def run(self, line):
        """The exit status, standard output and standard error."""
        self.capture.readouterr()
        status = main(line.split() if isinstance(line, str) else line)
        return status, *self.capture.readouterr()

    def __call__(self, line, status=0):
        """The summary of a command that must end with this status."""
        actual, out, err = self.run(line + " --json")
        assert actual == status, err
        return json.loads(out)

    def error(self, line):
        """The message of a command that must be refused."""
        status, out, err = self.run(line)
        assert status == 2, out
        return err

    def read(self, path):
        """A file, as the command line reads it."""
        self(f"convert {path} -o as_read.npy")
        return np.load("as_read.npy")


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command(capfd)
