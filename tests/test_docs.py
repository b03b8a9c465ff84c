"""The manual's commands and examples run, and its generated page is current."""

import doctest
import importlib
import re
import runpy
import shlex
import tomllib

import pytest

from desk import Desk
from readerlab import api
from support import ROOT, in_process, shared, small

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLIC_DATA = {"algorithms": {"ct": "data/ct"}}
"""The folders that a page expects beside its protocol."""


def run_line(line, folder):
    program, *arguments = shlex.split(line, comments=True)
    assert program == "readerlab"
    if arguments[0] != "run":
        in_process(*arguments, cwd=folder)
        return
    with Desk() as desk:
        desk.start(*arguments, cwd=folder)
        desk.send("key", "Escape")
        assert desk.finish()[0] == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_can_be_followed(page, tmp_path, monkeypatch):
    """A block that starts with a file's name is saved as that file. `console` blocks are not run."""
    monkeypatch.chdir(tmp_path)
    for name, folder in PUBLIC_DATA.get(page.stem, {}).items():
        (tmp_path / name).symlink_to(shared(folder))
    text, names = page.read_text("utf-8"), {}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if named := re.match(r"# (\S+\.(toml|csv|py))\n", block):
            (tmp_path / named[1]).write_text(block)
        elif language == "toml":
            table = tomllib.loads(block)
            assert api.load_protocol(table if "images" in table else small() | table).conditions
        elif language == "python":
            exec(block, names)
        for line in block.splitlines() if language == "sh" else ():
            run_line(line, tmp_path)
    for target, anchor in re.findall(r"\]\(([^)#]+)#?(.*?)\)", text):
        assert (page.parent / target).exists(), target
        headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text("utf-8"), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
        ]


def test_the_protocol_reference_is_current():
    lines = runpy.run_path(ROOT / "scripts/protocol_reference.py")["lines"]
    assert (ROOT / "docs/protocol.md").read_text("utf-8") == "\n".join(lines()) + "\n"


def modules_with_examples():
    """Each source file with a docstring example, by its installed name."""
    folders = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"].values()
    paths = [path for folder in folders for path in sorted((ROOT / folder).rglob("*.py"))]
    names = [".".join(path.relative_to(ROOT).with_suffix("").parts) for path in paths if ">>>" in path.read_text()]
    return [f"readerlab.{name}".removesuffix(".__init__") for name in names]


@pytest.mark.parametrize("module", modules_with_examples())
def test_docstring_examples(module, tmp_path, monkeypatch):
    """Each docstring runs in an empty folder of its own."""
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    for example in doctest.DocTestFinder().find(importlib.import_module(module)):
        (tmp_path / example.name).mkdir()
        monkeypatch.chdir(tmp_path / example.name)
        runner.run(example)
    assert runner.failures == 0
