"""Everything that users call is documented, typed and installed."""

import dataclasses
import inspect
import re
import tomllib
import typing
from importlib import metadata

import pytest

import readerlab
from readerlab import api
from readerlab.analysis import observers
from readerlab.analysis.options import ScoringOptions
from readerlab.cli.scoring_options import scoring_options
from support import ROOT

PUBLIC = [(module, name) for module in (api, observers) for name in module.__all__]


def sections(docstring):
    """A NumPy-style docstring's text under each heading."""
    parts = re.split(r"^(\w[\w ]*)\n-{3,}$", docstring, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def documented_names(section):
    listed = re.findall(r"^([*\w, ]+?)(?: : .*)?$", section, flags=re.MULTILINE)
    return {name.strip("* ") for names in listed for name in names.split(",")}


@pytest.mark.parametrize(("module", "name"), PUBLIC, ids=[name for _, name in PUBLIC])
def test_it_has_a_complete_docstring_and_type_hints(module, name):
    public = getattr(module, name)
    found = sections(inspect.getdoc(public))
    assert ">>>" in found["Examples"]
    if inspect.isclass(public) and issubclass(public, Exception):
        return
    parameters = set(inspect.signature(public).parameters)
    assert documented_names(found.get("Parameters", "")) == parameters
    hints = typing.get_type_hints(public.__init__ if inspect.isclass(public) else public)
    assert parameters <= set(hints)
    if inspect.isfunction(public) and hints["return"] is not type(None):
        assert "Returns" in found
    for method_name, method in inspect.getmembers(public, inspect.isfunction):
        if not method_name.startswith("_") and method.__module__.startswith("readerlab"):
            assert inspect.getdoc(method), method_name
            assert "return" in typing.get_type_hints(method), method_name


@pytest.mark.parametrize("call", ["score", "plan", "report"])
def test_a_scoring_option_has_one_name_and_default_in_python_and_on_the_command_line(call):
    defaults = dataclasses.asdict(ScoringOptions())
    parameters = inspect.signature(getattr(api, call)).parameters
    assert {name: parameters[name].default for name in defaults} == defaults == scoring_options()


def test_the_version_is_the_installed_one():
    assert api.__version__ == readerlab.__version__ == metadata.version("readerlab")


def test_every_package_is_installed():
    setuptools = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    packages = set()
    for package, folder in setuptools["package-dir"].items():
        for path in (ROOT / folder).rglob("*.py"):
            packages.add(".".join([package, *path.parent.relative_to(ROOT / folder).parts]))
    assert packages == set(setuptools["packages"])
