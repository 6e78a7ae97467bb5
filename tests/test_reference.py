"""docs/reference.md lists every public name and command, as they are."""

import dataclasses
import inspect
import re
from functools import reduce
from pathlib import Path

import cosparse as cs

PAGE = (Path(__file__).parent.parent / "docs" / "reference.md").read_text("utf-8")
ROWS = dict(re.findall(r"^\| `([^`]+)` \|(.*)$", PAGE, re.MULTILINE))
ENTRIES = {entry.partition("(")[0]: entry for entry in ROWS if not entry.startswith("cosparse ")}
EVERYWHERE = {"--help", "--json", "--threads"}


def find(name):
    return reduce(getattr, name.split("."), cs)


def written(name):
    """The call as the page should show it, without types or ``self``."""
    signature = inspect.signature(find(name))
    kept = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
    ]
    bare = signature.replace(parameters=kept, return_annotation=signature.empty)
    return name + str(bare).replace("'", '"')


def public_names():
    for prefix in "", "ct.", "mri.", "noise.", "operators.", "priors.", "sklearn.", "dask.":
        module = find(prefix[:-1]) if prefix else cs
        yield from (prefix + n for n in module.__all__ if not inspect.ismodule(getattr(module, n)))


def own_members(cls):
    """What a class adds to its bases. The estimators' members are scikit-learn's."""
    fields = [f.name for f in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    inherited = {
        n for base in cls.__mro__[1:] for n in [*vars(base), *vars(base).get("__annotations__", ())]
    }
    names = {name for name in [*vars(cls), *fields] if name[0] != "_"} - inherited
    return set() if ".sklearn" in cls.__module__ else names


def test_every_public_name_is_listed():
    unlisted = [name for name in public_names() if name not in ENTRIES]
    for name in ENTRIES.keys() & public_names():
        for member in own_members(find(name)) if inspect.isclass(find(name)) else ():
            if f"{name}.{member}" not in ENTRIES and f"`{member}`" not in ROWS[ENTRIES[name]]:
                unlisted.append(f"{name}.{member}")
    assert not unlisted


def test_every_signature_is_the_true_one():
    # Only a class that users do not build may go without.
    calls = [n for n, entry in ENTRIES.items() if "(" in entry or not inspect.isclass(find(n))]
    assert not [written(name) for name in calls if written(name) != ENTRIES[name]]


def commands(cli, words=()):
    """Each command's words, with its long options."""
    text = cli.run([*words, "--help"])[1]
    listing = re.search(r"^Commands:\n(.*?)\n\n", text, re.DOTALL | re.MULTILINE)
    if not listing:
        options = set(re.findall(r"^ {2,6}(?:-\w, )?(--[\w-]+)", text, re.MULTILINE))
        return {" ".join(["cosparse", *words]): options - EVERYWHERE}
    names = set(re.findall(r"^  (\w+)", listing[1], re.MULTILINE)) - {"help"}
    return {k: v for name in names for k, v in commands(cli, (*words, name)).items()}


def test_every_command_is_listed_with_its_options(cli):
    listed = {
        re.sub(r" [A-Z].*", "", entry): set(re.findall(r"`(--[\w-]+)`", rest))
        for entry, rest in ROWS.items()
        if entry.startswith("cosparse ")
    }
    assert listed == commands(cli)
