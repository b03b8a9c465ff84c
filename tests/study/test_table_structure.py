"""Who read what: patients, conditions, names, folders, and what a table says that it holds."""

import numpy as np
import pandas as pd
import pytest

from readerlab import api
from readerlab.study.tables.reading import read_table
from support import small


def ratings():
    """Three readers rate 40 cases from 12 patients, in two conditions. A patient's cases look much alike."""
    rng = np.random.default_rng(0)
    levels = [["A", "B", "C"], ["CT", "MR"], range(40)]
    table = pd.MultiIndex.from_product(levels, names=["reader", "condition", "case"]).to_frame(index=False)
    patient = table.case % 12
    return table.assign(patient=patient, truth=patient % 2, score=rng.normal(size=12)[patient] + rng.random(240) / 9)


def error_of(table, **columns):
    return api.score(table, measure="auc", columns=columns).get("auc").se


@pytest.mark.parametrize("header", ["patient_id", "subject", "Subject ID", "MRN", "PatientID", "participant"])
def test_a_patient_column_is_used_under_any_name(tmp_path, header):
    ratings().rename(columns={"patient": header}).to_csv(tmp_path / "t.csv", index=False)
    assert error_of(tmp_path / "t.csv") == pytest.approx(error_of(ratings()))
    assert error_of(ratings()) > 1.7 * error_of(ratings().drop(columns="patient"))


def notes_on(table, columns=None):
    return " ".join(read_table(table, columns).notes)


@pytest.mark.parametrize("readers", ["A", "ABC"])
@pytest.mark.parametrize("header", ["accession", "study_id", "pair", "encounter", "woman", "xq"])
def test_a_patient_is_noticed_by_its_header_or_values_and_can_be_left_out(header, readers):
    named = ratings()[lambda rows: rows.reader.isin(list(readers))]
    table = named.rename(columns={"patient": header})
    assert f"add --column {header}=ignore" in notes_on(table)
    assert error_of(table) == error_of(table, patient=header) == pytest.approx(error_of(named))
    assert error_of(table, **{header: "ignore"}) == error_of(named.drop(columns="patient"))


def test_a_few_shared_patients_are_noticed_in_a_large_table():
    cases = np.arange(200_000)
    table = pd.DataFrame({"reader": "A", "case": cases, "correct": 1, "xq": cases % 199_000})
    assert "patient=xq" in notes_on(table)


@pytest.mark.parametrize("values", [("no", "yes"), (None, "x"), (0.625, 2.5)])
def test_a_condition_with_its_own_cases_is_noticed(values):
    table = ratings().assign(case=lambda rows: rows.condition + rows.case.astype(str))
    table["aided"] = table.pop("condition").map(dict(zip(["CT", "MR"], values, strict=True)))
    for rows in (table, table.drop(columns="patient"), table.iloc[:200]):
        assert read_table(rows).counts.conditions == 2


def test_a_condition_among_counts_is_noticed():
    table = pd.DataFrame({"level": [1, 2, 3] * 2, "n_correct": [5, 7, 9, 6, 9, 10], "n_trials": 10})
    table = table.assign(n_wrong=10 - table.n_correct, label=list("lmh") * 2)
    assert read_table(table).unused == ["n_wrong", "label"]
    assert list(read_table(table.assign(aided=[0, 0, 0, 1, 1, 1])).factors) == ["aided=0", "aided=1"]


def pairs(images):
    """Three readers see 36 pairs, which are made of so many images of each class."""
    table = pd.MultiIndex.from_product([list("ABC"), range(36)], names=["reader", "case"]).to_frame(index=False)
    target, foil = table.case % images, (table.case + table.case // images) % images
    return table.assign(correct=(target % 3 > 0) * 1, target="s" + target.astype(str), foil="n" + foil.astype(str))


def on_either_side(table):
    is_left = np.random.default_rng(0).random(len(table)) < 0.5
    sides = {"left": table.target.where(is_left, table.foil), "right": table.foil.where(is_left, table.target)}
    return table.drop(columns=["target", "foil"]).assign(**sides)


def test_reused_images_are_noticed_by_their_values():
    named = read_table(pairs(6), {"present_case": "target", "absent_case": "foil"})
    assert named.counts.patients == 12
    wanted = api.score(named.frame).get("pc").se
    assert wanted > 1.5 * api.score(pairs(6).drop(columns=["target", "foil"])).get("pc").se
    for table in (pairs(6), on_either_side(pairs(6))):
        assert api.score(table).get("pc").se == pytest.approx(wanted)
    assert read_table(on_either_side(pairs(6)), {"left": "ignore", "right": "ignore"}).counts.cases == 36


def test_images_that_never_recur_do_not_stop_a_table():
    assert read_table(pairs(36)).unused == ["target", "foil"]
    assert read_table(on_either_side(pairs(36))).unused == ["left", "right"]


@pytest.mark.parametrize("readers", ["A", "ABC"])
def test_harmless_columns_never_stop_a_table(readers):
    table = ratings().drop(columns="patient")[lambda rows: rows.reader.isin(list(readers))]
    harmless = {
        "rt": 400 + table.case % 9,
        "reading_time": table.case % 5,
        "date": table.case // 20,
        "trial_number": table.case % 10,
        "side": table.case % 3,
        "comments": table.case % 2,
        "artefact": table.case.map({1: "ring", 2: "ring", 3: "streak"}),
        "diagnosis": table.truth.map({0: "benign", 1: "malignant"}),
        "diameter": 0.37 * (table.case % 35),
        "file": table.condition + table.case.astype(str),
        "years": table.reader.map({"A": 2, "B": 2, "C": 20}),
    }
    assert read_table(table.assign(**harmless)).unused == list(harmless)


def test_the_blocks_of_a_split_plot_are_not_patients():
    table = pd.MultiIndex.from_product([range(3), range(60)], names=["reader", "case"]).to_frame(index=False)
    table = table.assign(correct=1, batch=table.case // 20)
    assert read_table(table.query("reader != batch")).unused == ["batch"]
    assert read_table(table).counts.patients is None


@pytest.mark.parametrize("name", ["reader", "condition", "case", "patient", "present_case", "absent_case"])
def test_lost_leading_zeros_are_refused(tmp_path, name):
    names = {"reader": "A", "condition": "CT", "case": "7", "patient": "P", "present_case": "s", "absent_case": "n"}
    rows = pd.DataFrame([names | {name: "001"}, names | {"reader": "B", name: "1"}]).assign(correct=1)
    rows.iloc[:1].to_csv(tmp_path / "a.csv", index=False)
    rows.iloc[1:].to_csv(tmp_path / "b.csv", index=False)
    for source in (rows, tmp_path):
        with pytest.raises(api.InputError, match=f"{name} is '1', but '001' in .* leading zeros"):
            read_table(source)


def test_slices_need_their_patients():
    table = ratings().assign(slice=lambda rows: rows.case // 12)
    assert read_table(table).unused == ["slice"]
    assert "slices of one scan are not independent" in notes_on(table.drop(columns="patient"))


def test_a_condition_that_changes_only_between_files_is_noticed(tmp_path):
    for dose, rows in ratings().query("condition == 'CT'").drop(columns="condition").groupby(lambda row: row % 4 // 2):
        rows.assign(dose=dose).to_csv(tmp_path / f"{dose}.csv", index=False)
    assert list(read_table(tmp_path).factors) == ["dose=0", "dose=1"]


def test_columns_that_can_change_nothing_never_stop_a_table():
    table = ratings().drop(columns="patient")
    idle = {
        "id": range(240),
        "trial": np.arange(240) % 7,
        "accession": table.case + 900,
        "group": table.reader.map({"A": "junior", "B": "junior", "C": "senior"}),
        "subject": table.reader + "x",
        "dose": table.condition.map({"CT": 5, "MR": 0}),
        "modality": "x-ray",
        "patient_age": table.case % 9,
        "true_diagnosis": "cyst",
        "seconds": "slow",
    }
    assert read_table(table.assign(**idle)).unused == list(idle)
    assert error_of(table.assign(**idle)) == error_of(table)


def test_subject_is_the_reader_only_where_it_can_be():
    table = ratings().drop(columns="patient").rename(columns={"reader": "subject"})
    assert read_table(table).counts.readers == 3
    one_reader = ratings().query("reader == 'A'").drop(columns="reader").rename(columns={"patient": "subject"})
    with pytest.raises(api.InputError, match="'subject' could be the reader or the patient"):
        read_table(one_reader)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"modality": np.arange(240) % 3}, "both 'condition' and 'modality'"),
        ({"patient": np.arange(240) % 7}, "its patient contradicts row 1"),
        ({"patient": "NA"}, "names nobody"),
        ({"patient": "#REF!"}, "formula fails"),
        ({"correct": 1}, "could hold ratings or forced choices"),
    ],
)
def test_ambiguous_structure_is_refused(change, message):
    with pytest.raises(api.InputError, match=message):
        read_table(ratings().assign(**change))


def test_a_misspelt_column_to_ignore_is_refused():
    with pytest.raises(api.InputError, match="Did you mean 'patient'"):
        read_table(ratings(), {"patent": "ignore"})


def test_score_says_what_it_understood():
    assert api.score(ratings().assign(site="Oslo", notes="")).notes[0] == (
        "240 readings of 40 cases from 12 patients, by 3 readers in 2 conditions; columns not used: site, notes."
    )
    kinds = ratings().assign(reader_kind=lambda rows: np.where(rows.reader == "C", "observer", "human"))
    assert "160 readings of 40 cases from 12 patients, by 2 readers and 1 model observer" in read_table(kinds).summary
    pairs = pd.DataFrame({"reader": "A", "case": range(4), "correct": 1, "present_case": list("aabb")})
    assert "4 cases from 3 images or patients" in read_table(pairs.assign(absent_case="c")).summary


@pytest.mark.parametrize("alternatives", [2, 4])
def test_our_own_export_scores_as_its_study(tmp_path, alternatives):
    conditions = {"low dose": {"noise": {"sigma": 20}}, "full": {}}
    protocol = small(task={"trials": 12, "alternatives": alternatives}, conditions=conditions)
    study = api.stimuli(protocol, tmp_path / "study", workers=1)
    api.simulate(study, readers=2)
    exported = api.score(api.export(study, "csv", tmp_path / "t.csv"))
    for condition in conditions:
        assert exported.get("dprime", condition).estimate == api.score(study).get("dprime", condition).estimate


def write_reader(path, reader, condition="low dose", cases=(1, 2)):
    path.write_text(
        "reader,condition,case,correct\n" + "".join(f"{reader},{condition},{n},1\n" for n in cases), "utf-8"
    )


@pytest.mark.parametrize("spelling", ["Zoe\u0301 B", "Zoé\u00a0B", "Zoé  B\u200b", "\ufeffZoé\u202fB"])
def test_names_that_look_alike_are_one(tmp_path, spelling):
    write_reader(tmp_path / "a.csv", "Zoé B")
    write_reader(tmp_path / "b.csv", spelling, "low\u00a0dose", (3, 4))
    assert read_table(tmp_path).summary == "4 readings of 4 cases, by 1 reader in 1 condition."
    (tmp_path / "a.csv").write_bytes((tmp_path / "a.csv").read_bytes() + (tmp_path / "b.csv").read_bytes())
    assert read_table(tmp_path / "a.csv").frame.reader.tolist() == ["Zoé B"] * 4


@pytest.mark.parametrize(("reader", "condition"), [("Zoé B.", "low dose"), ("zoe b", "low dose"), ("Ann", "Low-dose")])
def test_near_misses_between_files_name_both(tmp_path, reader, condition):
    write_reader(tmp_path / "a.csv", "Zoé B")
    write_reader(tmp_path / "b.csv", reader, condition, (3, 4))
    with pytest.raises(api.InputError, match=r"b.csv, row 2: .* in .*a.csv, row 2. Spell it one way"):
        read_table(tmp_path)


def test_a_folder_gives_every_table_and_no_litter(tmp_path):
    for name in ("a.csv", "b.Tsv", "c.CSV"):
        write_reader(tmp_path / name, name[0])
    for name, reader in (("a.xlsx", "a"), ("d.XLSX", "d")):
        pd.DataFrame({"reader": reader, "condition": "low dose", "case": [1], "correct": 1}).to_excel(
            tmp_path / "new.xlsx"
        )
        (tmp_path / "new.xlsx").rename(tmp_path / name)
    for name in ("._a.csv", "~$d.xlsx"):
        (tmp_path / name).write_bytes(b"\0\5\26\7")

    def readers(source):
        return "".join(read_table(source).frame.reader.unique())

    assert readers(tmp_path) == "abcd"
    assert readers(tmp_path / "*.csv") == "ac"
    assert readers(sorted(tmp_path.glob("*a.csv"))) == "a"
