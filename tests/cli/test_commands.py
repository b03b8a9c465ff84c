"""The program as a user meets it."""

import json
import re
import shlex
import subprocess
import sys

import pandas as pd
import pytest
import tomli_w

from desk import Desk, images_in
from readerlab import api
from readerlab.cli.main import COMMANDS
from support import command, in_process, shared, small


def test_help_shows_no_python_types_and_cuts_no_summary_short():
    assert not re.search(r"\w\.\.\.$", in_process("--help"), re.MULTILINE)
    for function in COMMANDS:
        page = in_process(function.__name__, "--help")
        assert not re.search(r"<\w|\{[A-Z]|>=", page), page
    assert " merge [OPTIONS] STUDY OTHER...\n" in in_process("merge", "--help")


def test_the_demo_ends_with_a_command_that_opens_the_study(tmp_path):
    done = command("demo", "--out", "my démo", cwd=tmp_path, env={"PATH": "/usr/bin:/bin", "HOME": str(tmp_path)})
    page = (tmp_path / "my démo" / "report.html").read_text()
    assert "The readers in this report are simulated" in page
    results = api.score(tmp_path / "my démo")
    means = results.results.query("measure == 'pc' and reader.isna()")
    assert means.estimate.mean() == pytest.approx(0.8, abs=0.04)
    assert all(
        results.get("common_area", name, "ideal").high < results.get("common_area", name).high
        for name in means.condition
    )
    with Desk() as desk:
        desk.start(*shlex.split(done.stdout.splitlines()[-3])[1:], cwd=tmp_path)
        desk.key("space")  # Past the instructions, to the screen that announces the practice.
        assert len(images_in(desk.key("space"), 200)) == 2
    assert shlex.split(done.stdout.splitlines()[-1])[1:] == ["serve", "my démo", "--reader", "me"]


def test_json_is_alone_on_standard_output_and_has_the_promised_shape(tmp_path):
    protocol = small(
        task={"trials": 150}, conditions={"1": {}, "2": {"noise": {"sigma": 14}}}, observers={"cho": "cho"}
    )
    (tmp_path / "p.toml").write_text(tomli_w.dumps(protocol))
    in_process("stimuli", "p.toml", "--out", "s", cwd=tmp_path)
    in_process("simulate", "s", "--readers", 2, cwd=tmp_path)
    numbers = {"estimate", "se", "df", "low", "high"}
    for name, measure in (("observe", "pc"), ("score", "common_area"), ("fit", "internal_noise")):
        output = json.loads(command(name, "s", "--json", cwd=tmp_path).stdout)
        assert set(output) == {"results", "differences"}
        assert all({"measure", "condition", "reader"} | numbers <= set(row) for row in output["results"])
        assert all({"measure", "a", "b", "p"} | numbers <= set(row) for row in output["differences"])
        keys = [(row["measure"], row["condition"], row["reader"]) for row in output["results"]]
        assert len(set(keys)) == len(keys)
        assert (measure, "1", "cho" if name == "observe" else None) in keys
        assert measure in in_process(name, "s", "--measure", measure, cwd=tmp_path)
    assert "simulated-2" in in_process("status", "s", cwd=tmp_path)
    plans = json.loads(
        command("plan", "p.toml", "--readers", 5, "--measure", "common_area", "--json", cwd=tmp_path).stdout
    )
    assert 20 < plans["plans"][0]["cases"] < 2000


def test_a_table_with_its_own_column_names(tmp_path):
    path = shared("data/human/murray2015_exp2_2ifc_noise.csv")
    assert "no column 'case'" in command("score", path, check=False).stderr
    done = command("score", path, "--column", "reader=observer,case=trial", "--csv", "--measure", "pc")
    (tmp_path / "out.csv").write_text(done.stdout)
    assert pd.read_csv(tmp_path / "out.csv").reader.nunique() == 22


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("stimuli none.toml --out s", "none.toml does not exist"),
        ("stimuli bad.toml --out s", "line 1"),
        ("stimuli good.toml --out good.toml/s", "good.toml is a file"),
        ("score none.csv", "none.csv does not exist"),
        ("score . --measure pc", "is not a study"),
        ("new lumpy", "Did you mean 'lumpy-detection'"),
        ("new known-signal --out good.toml", "already exists"),
    ],
)
def test_mistakes_get_one_clear_line(tmp_path, arguments, cause):
    (tmp_path / "bad.toml").write_text("seed = = 1")
    (tmp_path / "good.toml").write_text(tomli_w.dumps(small()))
    done = command(*arguments.split(), cwd=tmp_path, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr
    assert done.stderr.count("\n") == 1


def test_help_imports_nothing_heavy():
    script = (
        "import sys, readerlab.cli.main; sys.exit(any(name in sys.modules for name in ('numpy', 'pydantic', 'pandas')))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
