"""Tables as people save them."""

import contextlib
import gzip
import io

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from readerlab import api
from readerlab.core.sheets import csv_text
from readerlab.study.tables.reading import read_table
from support import shared

CLEAN = """reader,condition,case,truth,score
Zoé,CT,01,0,0.25
Zoé,CT,1,0,1.5
Zoé,CT,2,1,1.25
Zoé,CT,NA,1,3.5
007,CT,01,0,0.5
007,CT,1,0,0.75
007,CT,2,1,2.5
007,CT,NA,1,0.125
"""
HEADER, BODY = CLEAN.split("\n", 1)
SAVED = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ",").encode("cp1252"),
    "tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "mark": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "title": f"Reader study, by case and score\n\n{CLEAN}".encode(),
    "hint": f"sep=,\n{CLEAN}".encode(),
    "blanks": CLEAN.replace("\n007", "\n\n,,,,\n   \n007", 1).encode(),
    "case": f"Reader, Modality ,CASE,Truth,Score\n{BODY}".encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "trailing": CLEAN.replace("\n", ",\n").encode(),
    "joined": CLEAN.replace("007", f"{HEADER}\n007", 1).encode(),
    "words": CLEAN.replace(",0,", ",FALSE,").replace("2,1,", "2,Yes,").encode(),
    "full width": CLEAN.replace("2.5", "\uff12\uff0e\uff15").replace("NA,1,", "NA,Yes.,").encode(),
    "comment": f"# {CLEAN}".replace(",", " ").encode(),
    "totals": f"{CLEAN}Total,,,4,10.375\n,,,,\n".encode(),
    "fence": f"```csv\n{CLEAN}```\n".encode(),
    "quoted": "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.splitlines()).encode(),
}


def table_of(tmp_path, content, name="t.csv"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / name


def rows(source):
    return read_table(source).frame[HEADER.split(",")].to_numpy().tolist()


@pytest.mark.parametrize("name", SAVED)
def test_the_same_table_however_it_was_saved(tmp_path, name):
    wanted = [
        [*cells[:3], float(cells[3]), float(cells[4])] for cells in (line.split(",") for line in BODY.splitlines())
    ]
    assert rows(table_of(tmp_path, SAVED[name])) == wanted


@pytest.mark.parametrize("cells", [("0.5", "1,234.5"), ("0,5", "1.234,5"), ("0,5", "1\xa0234,5")])
def test_thousands_that_can_only_be_thousands(tmp_path, cells):
    path = table_of(tmp_path, "reader;case;truth;score\nA;1;0;{}\nA;2;1;{}".format(*cells))
    assert read_table(path).frame.score.tolist() == [0.5, 1234.5]


def test_excel(tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN), dtype={"reader": str, "case": str}, keep_default_na=False)
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="about")
        frame.to_excel(book, sheet_name="data", startrow=2, startcol=1, index=False)
    assert rows(tmp_path / "t.xlsx") == rows(table_of(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("007,CT,2,1", "007,CT,2,0", r"row 8 .*truth contradicts row 4"),
        ("007,CT,1,", "007,CT,01,", r"row 7 .*duplicates row 6"),
        ("reader,condition", ",_0", "row 6 .*duplicates row 2"),
        ("score", "points", "no column 'score'"),
        ("2.5", "high", "row 8: score is 'high'"),
        ("2.5", "2,5", "row 8: more cells"),
        ("2.5", "2,5,5,5", "row 8: more cells"),
        ("2.5", '"2,500"', "row 8: .* decimals or thousands"),
        ("007,CT,2,", "007,CT,2.0,", "row 8: case is '2.0', but elsewhere '2'"),
        ("2.5", "inf", "row 8: .* not finite"),
        ("Zoé,CT,2,1", "Zoé,CT,2,2", "row 4: truth .* 0 or 1"),
        ("Zoé,CT,2", "Zoé,ct,2", "row 4: condition is 'ct', but elsewhere 'CT'"),
        ("Zoé,CT,2", ",CT,2", "row 4: reader is blank"),
        (BODY, "", "no rows"),
        (CLEAN, "", "empty"),
    ],
)
def test_a_bad_table_names_the_row(tmp_path, old, new, message):
    with pytest.raises(api.InputError, match=message):
        read_table(table_of(tmp_path, CLEAN.replace(old, new)))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.RData", gzip.compress(CLEAN.encode(), mtime=0), "can't be read as an R data file"),
        ("t.lrc", b"A study\n1\n", "doesn't begin as an OR-DBM MRMC file does"),
        ("t.csv", gzip.compress(CLEAN.encode(), mtime=0), "is not a text table"),
        ("t.txt", b"1 0.5 1\n2 0.7 0\n", "has no header that readerlab knows"),
    ],
    ids=["R", "OR-DBM", "binary", "no header"],
)
def test_other_formats_are_refused_in_one_true_message(tmp_path, caplog, name, content, message):
    with pytest.raises(api.InputError, match=message):
        read_table(table_of(tmp_path, content, name))
    assert not caplog.records


def test_a_jafroc_workbook_is_told_what_it_lacks(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for name in ("TP", "FP", "Truth"):
            pd.DataFrame({"ReaderID": [1], "CaseID": [1]}).to_excel(book, sheet_name=name)
    with pytest.raises(api.InputError, match="sheet TP has no column for the lesion"):
        read_table(tmp_path / "t.xlsx")


def test_an_oversized_table_is_refused_unread(tmp_path):
    with (tmp_path / "t.csv").open("wb") as file:
        file.truncate(10**10)
    with pytest.raises(api.InputError, match="past the limit"):
        read_table(tmp_path / "t.csv")


def test_a_table_goes_out_to_imrmc_and_comes_back(tmp_path):
    path = table_of(tmp_path, CLEAN)
    exported = api.export(path, "imrmc", tmp_path / "t.imrmc")
    assert rows(exported) == rows(path)
    assert rows(exported.rename(tmp_path / "imrmc.csv")) == rows(path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"patient": "P"}, "same 'patient'"),
        ({"alternatives": 4}, "two images"),
        ({"reader": "truth"}, "Rename a reader"),
    ],
)
def test_what_imrmc_would_misread_is_not_written(tmp_path, change, cause):
    with pytest.raises(api.InputError, match=cause):
        api.export(pd.DataFrame({"reader": "A", "case": [1, 2], "correct": 1} | change), "imrmc", tmp_path / "t.imrmc")


def test_unanswered_trials_are_counted_not_scored(tmp_path):
    results = api.score(table_of(tmp_path, "reader,case,correct\nA,1,1\nA,2,\nA,3,None\nA,4,0\nA,5,1\n"))
    assert results.get("pc").estimate == pytest.approx(2 / 3)
    assert "2 of 5 trials are unanswered" in results.notes[1]


def test_names_stay_text_in_a_spreadsheet_and_come_back(tmp_path):
    text = csv_text(
        pd.DataFrame({"reader": ["=1+1", "@x"], "case": ["-1", "2"], "correct": [1, 0], "true_a": [-1.5, 2]})
    )
    assert text.splitlines()[1] == "'=1+1,'-1,1,-1.5"
    assert read_table(table_of(tmp_path, text)).frame.reader.tolist() == ["=1+1", "@x"]


def test_psychopy_builder_files():
    posner, pyramid = (
        shared(f"data/psychopy/{name}.csv") for name in ("posner_2014_keys", "pyramid_builder_2024_mouse")
    )
    raw = pd.read_csv(pyramid)
    right = [
        clicked.strip("[]'") == wanted
        for clicked, wanted in zip(raw["mouse.clicked_name"], raw.correct_target, strict=True)
    ]
    frame = read_table([posner, pyramid]).frame
    assert frame.correct.tolist() == [*pd.read_csv(posner)["corr"], *right]
    assert frame.reader.nunique() == 2
    with pytest.raises(api.InputError, match="All 4 trials are unanswered"):
        read_table(shared("data/psychopy/builder_2026_no_responses.csv"))
    with pytest.raises(api.InputError, match="duplicates"):
        read_table([posner, posner])


def test_builder_practice_loops_are_not_mixed_in(tmp_path):
    lines = [
        "practice.thisIndex,trials.thisIndex,key.keys,key.corr,trials.key.keys,trials.key.corr,participant,",
        ",,,,,,001,",
        "0,,left,0,,,001,",
    ]
    path = table_of(
        tmp_path, "\n".join([*lines, ",0,left,1,left,1,001,", ",1,None,0,None,0,001,", ",2,right,0,right,0,001,"])
    )
    with pytest.raises(api.InputError, match=r"several loops .*correct=trials.key.corr"):
        read_table(path)
    table = read_table(path, {"correct": "trials.key.corr"})
    assert (table.frame.correct.tolist(), table.frame.reader.tolist()) == ([1, 0], ["001", "001"])
    assert "1 of 3" in table.notes[1]


IMRMC = "NR: 1\nBEGIN DATA:\n-1,a,0,0\n-1,b,0,1\n-1,c,0,1\nR,a,m,1\nR,b,m,2\nR,c,m,0\n"
TRIALS = (
    "reader,case,correct,repeat_of,true_a,present_a,level\nA,1,1,,2,2,1\nA,2,0,1,2,1,2\nA,3,1,,4,3,3\nB,1,1,,2,2,1\n"
)
BUILDER = (
    "corrAns,a.thisIndex,b.thisIndex,key.keys,key.corr,participant,dose\n,,,,,P,1\nf,,0,f,1,P,1\nj,,1,f,0,P,1\n"
    "f,,2,None,0,P,1\n"
)
KEYS = "subject,case,answer,response,pair\nA,1,1,1,1\nA,2,2,1,2\nA,3,2,2,3\nB,1,1,2,1\n"
COUNTS = "level,n_correct,n_trials\n1,5,10\n2,7,10\n3,9,10\n4,10,10\n"
edits = st.lists(
    st.tuples(
        st.integers(0, 200),
        st.integers(0, 6),
        st.sampled_from(["", ",", ";", '"', "\n", "\r", "\t", "-1", "1e999", "é", "\0", " ", "x"]),
    ),
    max_size=4,
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from([CLEAN, TRIALS, IMRMC, BUILDER, KEYS, COUNTS]), edits)
def test_any_damage_gives_a_result_or_a_message(tmp_path_factory, text, changes):
    for at, removed, added in changes:
        text = text[: at % len(text)] + added + text[at % len(text) + removed :]
    with contextlib.suppress(api.InputError):
        assert api.score(table_of(tmp_path_factory.getbasetemp(), text)).to_json()
