"""The vocabulary of column names, and names as people type them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from readerlab.core.columns import Columns, possible_role
from readerlab.core.errors import InputError
from readerlab.core.text import clean_name, name_key, two_spellings

MANIFEST = ["file", "truth", "patient", "condition", "slice", "frame", "pair"]


def manifest(tmp_path, text, **chosen):
    (tmp_path / "m.csv").write_text(text)
    return Columns(MANIFEST, chosen, 'columns.{} = "{}"').read(tmp_path / "m.csv")


@pytest.mark.parametrize(
    ("role", "headers"),
    [
        (
            "patient",
            ["Patient ID", "PatientID", "subject_id", "MRN", "Patient No.", "patient #", "Patient.ID"],
        ),
        ("condition", ["Modality", "treatment", "condition_name"]),
        ("slice", ["z", "Slice No", "slice-index"]),
        ("file", ["File Name", "path", "image"]),
        ("pair", ["pair", "PairID"]),
        (None, ["site", "notes", "image_id", "patient_age", "dose", "group"]),
    ],
)
def test_headers_as_people_write_them(role, headers):
    assert {Columns(MANIFEST).role_of(header) for header in headers} == {role}


@pytest.mark.parametrize(
    ("role", "headers"),
    [
        ("patient", ["anon_patient", "PatientKey", "AccessionNumber", "study_id", "SeriesInstanceUID", "PID"]),
        ("condition", ["dose", "Dose (mGy)", "recon_kernel", "SliceThickness"]),
        ("slice", ["SliceLocation", "InstanceNumber", "z_mm"]),
        ("patient", ["Name", "Surname", "Initials", "NHS number", "hospital_no", "mouse", "eid", "Paciente", "group"]),
        ("condition", ["CTDIvol", "exposure", "tube current", "denoiser", "filter", "scanner", "iterations"]),
        ("pair", ["matched pair"]),
        (None, ["site", "PatientAge", "patient_sex", "study_date", "case_group", "repair", "size", "path"]),
    ],
)
def test_headers_that_may_be_structure(role, headers):
    assert {possible_role(header) for header in headers} == {role}


def test_a_doubtful_column_stops_until_it_is_mapped_or_ignored(tmp_path):
    text = "File,Label,MRN,Dose,site\na,1,01,25,x\nb,0,1,50,y\n"
    with pytest.raises(InputError, match=r'add columns.condition = "dose". If not, add columns.dose = "ignore"'):
        manifest(tmp_path, text)
    sheet, unused = manifest(tmp_path, text, condition="Dose")
    assert (list(sheet.names("condition")), list(sheet.names("patient")), unused) == (
        ["25", "50"],
        ["01", "1"],
        ["site"],
    )
    assert manifest(tmp_path, text, dose="ignore")[1] == ["dose", "site"]
    assert manifest(tmp_path, text.replace("50", "25"))[1] == ["dose", "site"]


def test_two_candidates_must_agree(tmp_path):
    text = "file,patient_id,MRN,group\na,1,x,u\nb,1,x,v\nc,2,y,u\n"
    assert manifest(tmp_path, text)[1] == ["mrn", "group"]
    with pytest.raises(InputError, match="both 'patient_id' and 'mrn' could be the patient"):
        manifest(tmp_path, text.replace("b,1,x", "b,1,y"))


@pytest.mark.parametrize(
    "pair",
    [("Dr. Lee", "dr lee"), ("CT", "CT."), ("Zoé", "Zoe"), ("low-dose", "Low dose"), ("2", "2.0"), ("R_1", "R1")],
)
def test_slips_of_typing_share_a_key(pair):
    assert two_spellings(list(pair)) == pair


@pytest.mark.parametrize(
    "pair", [("01", "1"), ("1.5", "15"), ("x=-1", "x=1"), ("1_12", "11_2"), ("AI+", "AI-"), ("a.5", "a5"), (".", ",")]
)
def test_different_names_keep_different_keys(pair):
    assert name_key(pair[0]) != name_key(pair[1])


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.text("aA01. _-,", min_size=1, max_size=4), max_size=5))
def test_the_quick_search_for_two_spellings_misses_none(typed):
    names = list({clean_name(name) for name in typed} - {""})
    assert (two_spellings(names) is None) == (len({name_key(name) for name in names}) == len(names))
