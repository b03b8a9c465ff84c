"""The report, in a real browser."""

import base64
import html
import json
import os
import re
import shutil
import subprocess

import pandas as pd
import pytest

from readerlab import api
from support import read, shared, small

PROBE = """<script>onload = () => document.title = JSON.stringify({
  images: [...document.images].map(image => image.naturalWidth),
  overflow: document.documentElement.scrollWidth - innerWidth,
  scripts: document.scripts.length,
  headings: [...document.querySelectorAll('h1, h2')].map(heading => heading.textContent),
  links: [...document.querySelectorAll('nav a')].map(a => document.querySelector(a.hash).textContent == a.text),
})</script>"""


def in_browser(path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    page = path.read_text()
    assert "could not be drawn" not in page
    assert not re.search(r"""(src|href)="(?!data:|#)""", page)
    probed = path.with_name("probed.html")
    probed.write_text(re.sub(r'<meta http-equiv="Content-Security-Policy".*', "", page) + PROBE)
    quiet = [
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    options = [*quiet, f"--user-data-dir={path.parent / 'profile'}"]
    if os.geteuid() == 0:
        options.append("--no-sandbox")
    done = subprocess.run(
        [browser, "--headless", *options, "--window-size=1000,800", "--dump-dom", probed.as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    )
    seen = json.loads(html.unescape(re.search("<title>(.*)</title>", done.stdout)[1]))
    assert seen["images"]
    assert min(seen["images"]) > 200
    assert all(seen["links"])
    assert seen["overflow"] <= 0
    assert seen["scripts"] == 1
    return seen["headings"]


def test_twenty_readers_in_twelve_conditions(tmp_path):
    sweep = {"signal.amplitude": [1, 3, 5, 8], "signal.sigma": [1, 2, 3]}
    study = api.stimuli(
        small(task={"trials": 25}, sweep=sweep, observers={"ideal": "ideal", "cho": "cho"}), tmp_path / "s"
    )
    api.simulate(study, 20)
    assert {"Factors", "Psychometric functions", "Fitted observers", "Reader checks"} < set(in_browser(api.report(study)))
    folder = study.path / "report"
    assert {"summary.svg", "summary.pdf", "contrast-detail.pdf", "scores.csv"} < {
        path.name for path in folder.iterdir()
    }
    for name, content in re.findall(
        r'download="(.*?)" href="data:.*?,(.*?)"', (study.path / "report.html").read_text()
    ):
        assert base64.b64decode(content) == (folder / name).read_bytes()
    assert pd.read_csv(folder / "scores.csv").estimate.tolist() == pytest.approx(
        api.score(study).results.estimate.tolist()
    )


def test_one_reader_and_names_that_stay_text(tmp_path):
    nasty = "<script>alert(1)</script>"
    observers = {"$\\frac{": {"kind": "hotelling", "detectability_map": True}}
    protocol = small(
        name=nasty, conditions={"=1+1": {}}, observers=observers, signal={"amplitude": 5, "sigma": {"uniform": [1, 3]}}
    )
    study = api.stimuli(protocol, tmp_path / "s")
    read(study, f"../{nasty}")
    headings = in_browser(api.report(study))
    assert headings[0] == nasty
    assert "Detectability" in headings
    assert not {"Factors", "Estimates", "Psychometric functions", "Fitted observers"} & set(headings)
    assert {path.parent.name for path in tmp_path.rglob("*.sqlite")} == {"responses"}
    for table in [*(study.path / "report").glob("*.csv"), *(study.path / "sittings").glob("*.csv")]:
        assert not re.search(r'(^|,)"?=', table.read_text(), re.MULTILINE), table


def test_reader_checks_flag_a_biased_hasty_and_tiring_reader(tmp_path):
    rows = pd.DataFrame(
        {"case": range(200), "position": range(200), "correct": 1, "chosen_side": [0, 1] * 100, "seconds": 1.0}
    )
    poor = rows.assign(reader="poor", chosen_side=1, seconds=0.1, correct=[1] * 150 + [0, 1] * 25)
    api.report(pd.concat([rows.assign(reader="good"), poor]), tmp_path / "out.html")
    flags = pd.read_csv(tmp_path / "out" / "reader-checks.csv", index_col="reader")["worth a look"]
    assert pd.isna(flags["good"])
    assert flags["poor"] == "favours a side, getting worse, fatigue and too fast"


@pytest.mark.parametrize(
    ("table", "section"),
    [
        ("mrmc/vandyke.csv", "Differences"),
        ("eroc/ratings.csv", "Curves"),
        ("psychometric/psignifit_demo.csv", "Psychometric functions"),
    ],
)
def test_a_bare_table(tmp_path, table, section):
    assert f"{section}</h2>" in api.report(shared(f"reference/{table}"), tmp_path / "out.html").read_text()
