"""Races cosparse against its peers, and prints one Markdown table for each module."""

import argparse
import importlib
import os
import platform
from importlib.metadata import version
from pathlib import Path

HERE = Path(__file__).parent


def main():
    sources = sorted(HERE.glob("*.py"))
    known = [path.stem for path in sources if "\ndef rows(data)" in path.read_text("utf-8")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*", help=f"any of {', '.join(known)}; by default all")
    parser.add_argument("--data", type=Path, help="the folder of real data that some rows need")
    arguments = parser.parse_args()
    if unknown := set(arguments.modules) - set(known):
        parser.error(f"no such module: {', '.join(sorted(unknown))}")

    packages = ["numpy", "scipy", *(HERE / "requirements.txt").read_text().split()]
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores;", end=" ")
    print(", ".join(f"{name} {version(name)}" for name in packages if name != "matplotlib"))
    for name in arguments.modules or known:
        module = importlib.import_module(name)
        print(f"\n## {module.__doc__.splitlines()[0].rstrip('.').replace('``', '`')}\n")
        print("| workload | cosparse | peer | result | target |\n| --- | --- | --- | --- | --- |")
        for row in module.rows(arguments.data):
            print(row, flush=True)


if __name__ == "__main__":
    main()
