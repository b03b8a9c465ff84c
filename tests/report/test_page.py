"""The report, in a real browser."""

import base64
import html
import json
import os
import re
import shutil
import subprocess
import unicodedata
from collections import Counter

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from pypdf import PdfReader

from browsing import FLAGS
from readerlab import api
from readerlab.report.contents import ReportContents
from support import read, shared, small

PROBE = """<script>onload = () => document.title = JSON.stringify({
  images: [...document.images].map(image => image.naturalWidth),
  overflow: document.documentElement.scrollWidth - innerWidth,
  scripts: document.scripts.length,
  headings: [...document.querySelectorAll('h1, h2')].map(heading => heading.textContent),
  links: [...document.querySelectorAll('nav a')].map(a => document.querySelector(a.hash).textContent == a.text),
})</script>"""


def chromium(page, *arguments):
    if not (browser := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    options = [*FLAGS, f"--user-data-dir={page.parent / 'profile'}"]
    if os.geteuid() == 0:
        options.append("--no-sandbox")
    command = [browser, "--headless", *options, *arguments, page.as_uri()]
    return subprocess.run(command, capture_output=True, text=True, timeout=300).stdout


def in_browser(path):
    page = path.read_text()
    assert "could not be drawn" not in page
    assert not re.search(r"""(src|href)="(?!data:|#)""", page)
    probed = path.with_name("probed.html")
    probed.write_text(re.sub(r'<meta http-equiv="Content-Security-Policy".*', "", page) + PROBE)
    dom = chromium(probed, "--window-size=1000,800", "--dump-dom")
    seen = json.loads(html.unescape(re.search("<title>(.*)</title>", dom)[1]))
    assert seen["images"]
    assert min(seen["images"]) > 200
    assert all(seen["links"])
    assert seen["overflow"] <= 0
    assert seen["scripts"] == 1
    return seen["headings"]


@pytest.fixture(scope="module")
def wide_report(tmp_path_factory):
    """Long names, folded tables, and more columns than a page holds."""
    protocol = small(
        signal={"amplitude": {"uniform": [6, 9]}, "sigma": 2, "x": {"uniform": [5, 10]}},
        task={"trials": 30, "estimate": ["x", "amplitude"]},
        costs={"kind": "quadratic"},
        conditions={f"iterative_reconstruction_strength_{level}_with_sharp_kernel": {} for level in (1, 2)},
        observers={"ideal": "ideal", "cho": "cho"},
    )
    study = api.stimuli(protocol, tmp_path_factory.mktemp("wide") / "s", workers=1)
    api.simulate(study, 3)
    return api.report(study, workers=1)


@pytest.mark.parametrize("paper", ["A4", "letter"])
def test_the_printed_page_holds_every_cell(wide_report, paper):
    page = wide_report.read_text()
    sized = wide_report.with_name(f"{paper}.html")
    sized.write_text(f"{page}<style>@page {{ size: {paper} }}</style>")
    chromium(sized, f"--print-to-pdf={sized.with_suffix('.pdf')}", "--no-pdf-header-footer")
    sheets = PdfReader(sized.with_suffix(".pdf")).pages
    printed = unicodedata.normalize("NFKC", "".join("".join(sheet.extract_text() for sheet in sheets).split()))

    soup = BeautifulSoup(page, "html.parser")
    assert soup.select(".folded td")
    cells = Counter(unicodedata.normalize("NFKC", "".join(cell.text.split())) for cell in soup.select("td, th"))
    assert [text for text, count in cells.items() if printed.count(text) < count] == []


def test_no_printed_page_ends_with_a_tables_caption(wide_report):
    """The same tables are printed again and again, a little further down the page each time."""
    soup = BeautifulSoup(wide_report.read_text(), "html.parser")
    section = soup.find("h2", string="Differences").parent
    for caption in section.select(".caption, summary"):
        caption.string = "CAPTION"
    pages = [f"<div style='break-before: page; height: {mm}mm'>top</div>{section}" for mm in range(120, 260, 10)]
    shifted = wide_report.with_name("shifted.html")
    shifted.write_text(f"<!doctype html>{soup.style}<style>@page {{ size: A4 }}</style>{''.join(pages)}")
    chromium(shifted, f"--print-to-pdf={shifted.with_suffix('.pdf')}", "--no-pdf-header-footer")
    last_words = [sheet.extract_text().split()[-1] for sheet in PdfReader(shifted.with_suffix(".pdf")).pages]
    assert len(last_words) > len(pages)
    assert "CAPTION" not in last_words


def test_a_telephone_hides_no_cell(wide_report):
    """Chromium's window is never as narrow as a telephone, so the page goes in a frame."""
    unfolded = re.sub(r'<meta http-equiv="Content-Security-Policy".*', "", wide_report.read_text())
    unfolded = unfolded.replace("<details>", "<details open>")
    framed = wide_report.with_name("framed.html")
    framed.write_text(
        f'<iframe width="390" srcdoc="{html.escape(unfolded)}" onload="'
        "const cells = [...this.contentDocument.querySelectorAll('td, td small')];"
        "top.document.title = Math.max(...cells.map(cell => cell.getBoundingClientRect().right))"
        '"></iframe>'
    )
    assert 200 < float(re.search("<title>([0-9.]+)</title>", chromium(framed, "--dump-dom"))[1]) <= 390


def test_a_telephone_keeps_figures_legible_and_the_page_within_its_width(wide_report):
    page = re.sub(r'<meta http-equiv="Content-Security-Policy".*', "", wide_report.read_text())
    framed = wide_report.with_name("framed-figure.html")
    framed.write_text(
        f'<iframe width="390" srcdoc="{html.escape(page)}" onload="const page = this.contentDocument;'
        'top.document.title = [page.images[0].width, page.documentElement.scrollWidth].join()"></iframe>'
    )
    figure, whole = re.search("<title>([0-9]+),([0-9]+)</title>", chromium(framed, "--dump-dom")).groups()
    assert int(figure) >= 650  # Its 9-point text is then 9 pixels high.
    assert int(whole) <= 390


def test_a_tables_csv_is_the_table_shown(wide_report):
    soup = BeautifulSoup(wide_report.read_text(), "html.parser")
    table = soup.find("a", download="scores.csv").find_next("th", string="common area").find_parent("table")
    saved = pd.read_csv(wide_report.with_suffix("") / "scores.csv")
    column = [heading.text for heading in table.select("th")].index("common area")
    shown = [float(row.select("td")[column].text.split()[0]) for row in table.select("tbody tr")]
    assert saved["common area"].tolist() == pytest.approx(shown, rel=0.06)
    assert (saved["common area, low"] < saved["common area"]).all()


@pytest.mark.renders("svg", "pdf")
def test_twenty_readers_in_twelve_conditions(tmp_path):
    sweep = {"signal.amplitude": [1, 3, 5, 8], "signal.sigma": [1, 2, 3]}
    study = api.stimuli(
        small(task={"trials": 25}, sweep=sweep, observers={"ideal": "ideal", "cho": "cho"}), tmp_path / "s"
    )
    api.simulate(study, 20)
    assert {"Factors", "Psychometric functions", "Fitted observers", "Reader checks"} < set(
        in_browser(api.report(study))
    )
    folder = study.path / "report"
    assert {"summary.svg", "summary.pdf", "contrast-detail.pdf", "scores.csv"} < {
        path.name for path in folder.iterdir()
    }
    for name, content in re.findall(
        r'download="(.*?)" href="data:.*?,(.*?)"', (study.path / "report.html").read_text()
    ):
        assert base64.b64decode(content) == (folder / name).read_bytes()
    assert pd.read_csv(folder / "scores-long.csv").estimate.tolist() == pytest.approx(
        api.score(study).results.estimate.tolist()
    )


def test_notes_set_commands_as_code_and_leave_users_backticks(tmp_path, text_of, monkeypatch):
    study = api.stimuli(small(), tmp_path / "s")
    for reader in ("O`Neil", "D`Arcy"):
        read(study, reader)
    note = 'O`Neil and D`Arcy wrote "see `this` <b>". Run `readerlab merge <STUDY>`.'
    monkeypatch.setattr(ReportContents, "concerns", [note])
    text_of(study, "Reader checks")
    banner = BeautifulSoup((tmp_path / "part.html").read_text("utf-8"), "html.parser").find(class_="banner")
    assert banner.text == 'O`Neil and D`Arcy wrote "see `this` <b>". Run readerlab merge <STUDY>.'
    assert [(tag.name, tag.text) for tag in banner.find_all()] == [("code", "readerlab merge <STUDY>")]


@pytest.mark.renders("svg", "pdf")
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
    names = re.findall('download="(.*?)"', (study.path / "report.html").read_text())
    assert len(names) == len(set(names))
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
@pytest.mark.renders("svg")
def test_a_bare_table(tmp_path, table, section):
    assert f"{section}</h2>" in api.report(shared(f"reference/{table}"), tmp_path / "out.html").read_text()
