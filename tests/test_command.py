"""What all commands share: help, batches, safe output, the entry point and its manual."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import cosparse as cs

DOCS = Path(__file__).parent.parent / "docs"
COMMAND = [sys.executable, "-m", "cosparse"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals, terminals or links")


def test_every_command_has_an_example(cli):
    def commands(prefix):
        status, text, _ = cli.run(f"{prefix} --help")
        assert status == 0
        assert f"  cosparse {prefix}".rstrip() in text.partition("Example")[2]
        listing = text.partition("Commands:")[2].partition("\n\n")[0]
        names = [name for name in re.findall(r"^  (\w+)", listing, re.M) if name != "help"]
        return [prefix] + [c for name in names for c in commands(f"{prefix} {name}".strip())]

    assert {"recover", "learn dictionary", "completions"} <= set(commands(""))


def test_version_completions_and_usage_errors(cli):
    assert cli.run("--version")[:2] == (0, f"cosparse {cs.__version__}\n")
    for shell in ["bash", "zsh", "fish", "powershell"]:
        assert "noise-std" in cli.run(f"completions {shell}")[1]
    assert "--output" in cli.error("convert a.npy")
    assert "its folder does not exist" in cli.error("convert a.npy -o nowhere/b.npy")
    assert "a.npy: " in cli("convert a.npy -o b.npy", status=2)["error"]


def test_one_bad_file_does_not_stop_a_batch(cli):
    Path("in").mkdir()
    np.save("in/a.npy", [1.0])
    Path("in/b.npy").write_text("no array at all")
    Image.new("L", (8, 8), 7).save("in/c.1.jpg")
    Path("in/notes.md").touch()
    first, second, third = cli("convert in -o out", status=2)
    assert "not a NumPy" in second["error"]
    assert_array_equal(np.load(first["output"]), [1])
    assert Path(third["output"]) == Path("out/c.1.png")
    assert sorted(os.listdir("out")) == ["a.npy", "c.1.png"]
    assert "need a folder" in cli.error("convert in/a.npy in/b.npy -o one.npy")


def test_no_input_or_other_output_is_replaced_unasked(cli):
    Path("in").mkdir()
    np.save("a.npy", [1.0])
    np.save("in/a.npy", [2.0])
    for line in ["a.npy -o a.npy", "a.npy -o in/../a.npy", "a.npy -o .", "in a.npy -o ."]:
        assert "add --overwrite" in cli.error(f"convert {line}")
    assert "two outputs" in cli.error("convert a.npy in/a.npy -o out")
    assert_array_equal(np.load("out/a.npy"), [1])
    cli("convert a.npy -o a.npy --overwrite")


@posix
def test_output_keeps_links_and_permissions(cli):
    np.save("a.npy", [1.0])
    cli("convert a.npy -o b.npy")
    assert os.stat("b.npy").st_mode == os.stat("a.npy").st_mode
    os.chmod("b.npy", 0o640)
    os.symlink("b.npy", "link.npy")
    cli("sample pareto --q 1 -n 5 -o link.npy")
    assert np.load("b.npy").shape == (5,)
    assert os.stat("b.npy").st_mode & 0o777 == 0o640
    assert "add --overwrite" in cli.error("convert b.npy -o link.npy")


@posix
def test_progress_on_a_terminal_and_ctrl_c(cli):
    np.save("signals.npy", np.random.default_rng(0).standard_normal((500, 16)))
    Path("model.npz").write_text("earlier")
    screen, terminal = os.openpty()
    arguments = ["learn", "operator", "signals.npy", "--iterations", "100000000", "-o", "model.npz"]
    with subprocess.Popen(
        COMMAND + arguments,
        stderr=terminal,
        env={**os.environ, "TERM": "xterm"},
        # A test run in the background would otherwise pass on an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(terminal)
        try:
            shown = b""
            while b"/100000000" not in shown:
                shown += os.read(screen, 999)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == -signal.SIGINT
        finally:
            process.kill()
            os.close(screen)
    assert b"learning [" in shown
    assert sorted(os.listdir()) == ["model.npz", "signals.npy"]
    assert Path("model.npz").read_text() == "earlier"


def test_manual_runs(cli):
    """Each page's sh blocks run in order; the first command is the demo, which is checked too."""
    for page in ["command-line.md", "files.md"]:
        for block in re.findall(r"```sh\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S):
            for line in block.splitlines():
                program, *arguments = line.partition("#")[0].split()
                status, _, error = cli.run(arguments)
                assert (program, status) == ("cosparse", 0), f"{line}\n{error}"

    with Image.open("demo/comparison.png") as picture:
        original, zero_filled, recovered = np.hsplit(np.asarray(picture, float), 3)
    mask = np.load("demo/mask.npy")
    assert mask.mean() == 0.25
    assert_array_equal(original, np.load("demo/original.npy"))
    samples = np.fft.fft2(original, norm="ortho")[mask]
    np.testing.assert_allclose(np.load("demo/kspace.npy"), samples, atol=0.02)
    assert np.std(recovered - original) < 0.5 * np.std(zero_filled - original)
