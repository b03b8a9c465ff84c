"""Synthetic logs with the lines that ViewDEX writes give the readings that went into them."""

import pandas as pd
import pytest

from readerlab import api
from readerlab.core.errors import InputError
from readerlab.study.tables.reading import read_table

SCORES = {"a": 1, "b": 3, "c": 2, "d": 4}
"""Three of the four pairs are ranked rightly."""
TRUTH = pd.DataFrame({"case": list("abcd"), "truth": [0, 0, 1, 1]})
PATIENTS = {"a": "P1", "b": "P1", "c": "P2", "d": "P2"}


def start(user):
    return f"**Logfile started on: Mon Mar 02 09:12:11 CET 2026; User:{user}; Version:ViewDEX 2.57; \r\n"


def single(case, answer, patient="X", marks=""):
    image = f"ImageNo:1; PatID:{patient}; Result(localized):{marks}" if marks else f"PatID:{patient};"
    return (
        f"ImageName:{case}.dcm; {image} \r\nCaseNo:1; ImageDbPath:.\\imagedb\\liver; PatID:{patient}; "
        f"Result(not localized):{answer}; w/l:400,40; TimeSpent:5;\r\n"
    )


def stack(case, answer, patient):
    return (
        f"ImageName:IM1.dcm; ImageNo:1; PatID:{patient}; OptionalLogData:  Variant:n/a\r\nCaseNo:1; "
        f"StackPath:/imagedb/liver/{case}; patID:{patient}; Result(not localized):{answer}; TimeSpent:5;\r\n"
    )


def write(folder, user, scores=SCORES, entry=single, patients=PATIENTS, study="liver"):
    lines = [entry(case, f"1,{score}", patients[case]) for case, score in scores.items()]
    (path := folder / f"{user}-{study}.txt").write_text(start(user) + "".join(lines))
    return path


def scores_of(table):
    return table.frame.groupby("reader", observed=True)["score"].agg(list).to_dict()


@pytest.mark.parametrize("entry", [single, stack])
def test_each_image_or_stack_is_a_case(tmp_path, entry):
    assert api.score([write(tmp_path, "ted", entry=entry), TRUTH]).get("auc").estimate == 0.75


def test_the_last_answer_stands_unless_most_would_be_lost(tmp_path):
    log = write(tmp_path, "ted")
    log.write_text(log.read_text() + start("ted") + single("a", "1,5", "P1"))
    assert scores_of(read_table(log)) == {"ted": [5, 3, 2, 4]}
    log.write_text(start("ted") + single("a", "1,5").partition("\n")[2] * 40)
    with pytest.raises(InputError, match="40 answers on only 1 case"):
        read_table(log)


@pytest.mark.parametrize("joined", [False, True])
def test_training_is_left_out_and_corrections_are_made(tmp_path, joined):
    logs = [write(tmp_path, "tededit", {"a": 1, "b": 1}), write(tmp_path, "teddemo"), write(tmp_path, "ted")]
    logs.append(write(tmp_path, "Edit"))  # A Swedish name.
    if joined:
        (tmp_path / "all.txt").write_text("".join(log.read_text() for log in logs))
    table = read_table(tmp_path / "all.txt" if joined else logs)
    assert scores_of(table) == {"ted": [1, 1, 2, 4], "Edit": [1, 3, 2, 4]}
    assert "change 1 reading." in " ".join(table.notes)
    assert "demo mode are left out" in " ".join(table.notes)


def test_corrections_go_to_their_own_study(tmp_path):
    for study in ("CT", "MR"):
        write(tmp_path, "ted", study=study)
    write(tmp_path, "tededit", {"b": 1}, study="MR")
    assert read_table(tmp_path).frame.groupby("condition", observed=True).score.sum().to_dict() == {"CT": 10, "MR": 8}


def test_training_or_corrections_alone(tmp_path):
    assert scores_of(read_table(write(tmp_path, "teddemo"))) == {"teddemo": [1, 3, 2, 4]}
    with pytest.raises(InputError, match=r"Also give the log that it corrects, ted-liver\.txt"):
        read_table(write(tmp_path, "tededit"))


@pytest.mark.parametrize(
    ("ids", "stated", "count"),
    [
        ("AABB", None, 2),
        ("AABB", [1, 2, 3, 3], 3),
        ("ABCD", None, 0),
        ("AAAA", None, 0),
        (["A", "A", "B", ""], None, 3),
    ],
)
def test_patients_are_judged_from_all_the_logs(tmp_path, ids, stated, count):
    patients = dict(zip(SCORES, ids, strict=True))
    write(tmp_path, "ted", patients=patients)
    write(tmp_path, "ann", {"a": 1, "c": 2}, patients=patients)
    frame = read_table([tmp_path, TRUTH.assign(patient=stated) if stated else TRUTH]).frame
    assert len(set(frame.get("patient", []))) == count


@pytest.mark.parametrize("columns", [None, {"score": "mark_1"}])
def test_marks_beside_a_reader_who_has_made_none(tmp_path, columns):
    (tmp_path / "ted.txt").write_text(start("ted") + single("a", "", marks="(10,20)1,4;") + single("b", ""))
    (tmp_path / "ann.txt").write_text(start("ann") + single("a", "") + single("b", ""))
    lesions = pd.DataFrame({"case": ["a.dcm", "b.dcm"], "x": [11, None], "y": [20, None]})
    results = api.score([tmp_path, lesions], columns=columns)
    assert [results.get("wafroc", reader=reader).estimate for reader in ("ted", "ann")] == [1, 0.5]


def test_images_of_one_name_in_several_folders_need_the_users_word(tmp_path):
    entries = [
        single(case, f"1,{score if folder == 'fbp' else 5 - score}").replace("liver", f"liver\\{folder}")
        for folder in ("fbp", "dl")
        for case, score in SCORES.items()
    ]
    (log := tmp_path / "ted-liver.txt").write_text(start("ted") + "".join(entries))
    with pytest.raises(InputError, match=r"If the folders \(fbp, dl\) are conditions, add --column condition=folder"):
        api.score([log, TRUTH])
    results = api.score([log, TRUTH], columns={"condition": "folder", "case": "name"})
    assert [results.get("auc", condition=name).estimate for name in ("fbp", "dl")] == [0.75, 0.25]
    assert read_table(log, columns={"folder": "ignore"}).counts.cases == 8
