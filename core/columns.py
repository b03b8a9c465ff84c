"""One vocabulary of column names, for tables of responses and for manifests of images.

A role is what a column holds, such as the patient. A header that surely names a role is used without asking. One that
only may name a patient, condition, slice or pair is doubtful, since leaving it out would give confident but wrong
figures. A manifest stops at it, and a table of responses weighs it against the answers.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from readerlab.core.errors import InputError, unknown
from readerlab.core.sheets import Sheet, read_sheet
from readerlab.core.text import column_key

IGNORE = "ignore"
"""Mapping a column to this word leaves it out, as in `--column site=ignore`."""

# Headers that surely name a role, in letters alone. Each may end in a word for an identifier, as `Patient No.` does.
_IDENTIFIED = {
    "reader": ("reader", "observer", "rater", "radiologist"),
    "case": ("case",),
    "present_case": ("presentcase", "presentpatient", "presentimage"),
    "absent_case": ("absentcase", "absentpatient", "absentimage"),
    "patient": ("patient", "pat", "pt", "mrn", "medicalrecord"),
    "condition": ("condition", "modality", "treatment"),
    "slice": ("slice", "z"),
    "frame": ("frame",),
    "pair": ("pair",),
}
_IDENTIFIER = re.compile(r"(uid|id|number|num|no|nr|name|code|index|idx)$")
# Headers that name a role only as they stand: `rating_id` is no rating.
_SYNONYMS = {
    "file": ("filename", "path", "filepath"),
    "score": ("rating",),
    "localized": ("localised",),
    "truth": ("groundtruth", "goldstandard", "referencestandard", "truthstate"),
    "n_correct": ("nyes",),
}
# A manifest's loose words for a role, which give way to any other.
_LOOSE_SYNONYMS = {"image": "file", "image_name": "file", "image_path": "file", "label": "truth"}
# The reader in a psychophysics file, but the patient where another column names the reader.
_PERSON = ("participant", "subject", "subj")

# Words that make a header doubtful, wherever in it they stand.
_DOUBTFUL_WORDS = {
    "patient": {*_IDENTIFIED["patient"], *_PERSON, "pid", "person", "accession", "animal", "donor", "cluster"}
    | {"volunteer", "mouse", "rat", "surname", "nhs", "patienten", "paciente", "paziente", "proband"},
    "condition": {*_IDENTIFIED["condition"], "cond", "arm", "dose", "recon", "reconstruction", "kernel", "algorithm"}
    | {"ctdi", "ctdivol", "dosis", "denoiser", "denoising", "aided", "assisted"},
    "slice": {"slice"},
    "pair": {"pair", "pairing"},
}
# Words that are doubtful only as the whole header: `study_id` may be a patient, but `study_date` is not.
_DOUBTFUL_HEADERS = {
    "patient": {"study", "exam", "scan", "series", "volume", "stack", "phantom", "specimen", "group", "case", "sub"}
    | {"studyinstance", "seriesinstance", "anon", "id", "eid", "name", "initials", "sample", "record"}
    | {"lastname", "familyname", "fullname", "hospitalno", "hospitalnumber"},
    "condition": {"method", "mode", "protocol", "sequence", "technique", "processing", "mas", "kvp", "slicethickness"}
    | {"exposure", "tubecurrent", "filter", "scanner", "iterations"},
    "slice": {"instance", "plane", "z", "zpos", "zposition", "zmm", "centerz", "centrez", "coordz"},
    "pair": {"trial", "match"},
}
# `patient_age` describes a patient, and doesn't name one.
_ATTRIBUTES = ("age", "sex", "gender", "weight", "height", "bmi", "race", "ethnicity", "count")
_REMARKS = ("note", "notes", "comment", "comments", "remark", "remarks")

_NAME_ROLES = {*_IDENTIFIED, "reader_kind", "file", "repeat", "repeat_of"} - {"slice", "frame"}
# A column with one of these names keeps that role when it is given another too, as in `patient=case`.
_SHAREABLE_ROLES = ("case", "reader", "file", "level", "size")


def _letters(header: str) -> str:
    return re.sub(r"[\W_]+", "", header)


def _stem(header: str) -> str:
    """A header's letters without a last word for an identifier: `patient_id` gives `patient`."""
    return _IDENTIFIER.sub("", _letters(header)) or _letters(header)


def without_dots(header: str) -> str:
    """A header as it can be a key in a protocol, where a dot would start a table."""
    return re.sub(r"_*\._*", "_", header)


def names_a_person(header: str) -> bool:
    """Whether a header, such as `subject`, could as well mean the reader as the patient."""
    return _stem(header) in _PERSON


def is_descriptive(header: str) -> bool:
    """Whether a header says that its column holds remarks, or an attribute such as age or sex."""
    words = set(re.findall(r"[^\W\d_]+", column_key(header)))
    # Counts describe a patient in a table of responses, but a dose in a list of images.
    return bool((words - {"count"}) & {*_ATTRIBUTES, *_REMARKS})


def possible_role(header: str) -> str | None:
    """Which of patient, condition, slice and pair a header may name, if any.

    >>> possible_role("Anon. patient"), possible_role("recon_kernel"), possible_role("patient_age")
    ('patient', 'condition', None)
    """
    key = column_key(header)
    stem = _stem(key)
    for role in _DOUBTFUL_HEADERS:
        if _is_doubtful_as_a_whole(key, role):
            return role
    words = set(re.findall(r"[^\W\d_]+", key))
    words |= {_stem(word) for word in words}
    # `PatientKey` has lost its capitals, so a long word is also split from what stands beside it.
    for long_word in ("patient", "subject", "participant", "condition", "modality", "accession", "slice"):
        if long_word in stem:
            words.update(stem.partition(long_word))
    if words.intersection(_ATTRIBUTES):
        return None
    for role, doubtful in _DOUBTFUL_WORDS.items():
        if words & doubtful:
            return role
    return None


def surely_names_patients(header: str) -> bool:
    """Whether a header has a word for a patient, as `accession` does, and not only one that might be, as `group`."""
    return possible_role(header) == "patient" and not _is_doubtful_as_a_whole(header, "patient")


def surely_names_conditions(header: str) -> bool:
    """Whether a header has a word for a condition, as `dose` does, and not only one that might be, as `scanner`."""
    return possible_role(header) == "condition" and not _is_doubtful_as_a_whole(header, "condition")


def _is_doubtful_as_a_whole(header: str, role: str) -> bool:
    key = column_key(header)
    return _stem(key) in _DOUBTFUL_HEADERS[role] or _letters(key) in _DOUBTFUL_HEADERS[role]


def determines(first: pd.Series, second: pd.Series) -> bool:
    """Whether rows that are alike in the first column are always alike in the second."""
    first_codes, first_values = pd.factorize(first, use_na_sentinel=False)
    second_codes, second_values = pd.factorize(second, use_na_sentinel=False)
    return len(pd.unique(first_codes * len(second_values) + second_codes)) == len(first_values)


def has_fractions(column: pd.Series) -> bool:
    """Whether some of a column's numbers are not whole, which those that name patients always are."""
    return bool(pd.api.types.is_float_dtype(column) and (column % 1 > 0).any())


@dataclass
class Columns:
    """The roles that one kind of table can use, and what the user has said about its columns.

    Attributes
    ----------
    roles : collection of str
        The roles that the caller reads.
    chosen : mapping of str to str
        The user's choices: `{"patient": "MRN"}` maps a column, and `{"site": "ignore"}` leaves one out.
    option : str
        How a message spells one such choice, with `{}` for its two sides.
    prefixes : tuple of str
        Any name that begins with one of these is a role too.
    factors : collection of str
        The headers of the columns that make the conditions.
    synonyms : mapping of str to str
        More headers that surely name a role in this kind of table, each with its role.
    mapped : dict of str to str
        The header that the user chose for each role.
    ignored : set of str
        The headers that the user left out.
    """

    roles: Collection[str]
    chosen: Mapping[str, str] = field(default_factory=dict)
    option: str = "--column {}={}"
    prefixes: tuple[str, ...] = ()
    factors: Collection[str] = ()
    synonyms: Mapping[str, str] = field(default_factory=dict)
    mapped: dict[str, str] = field(init=False, default_factory=dict)
    ignored: set[str] = field(init=False, default_factory=set)

    def __post_init__(self) -> None:
        self._by_letters = {_letters(role): role for role in self.roles}
        self._by_letters |= {_letters(header): role for header, role in self.synonyms.items()}
        self._by_stem: dict[str, str] = {}
        for role in self.roles:
            self._by_letters |= dict.fromkeys(_SYNONYMS.get(role, ()), role)
            self._by_stem |= dict.fromkeys(_IDENTIFIED.get(role, ()), role)
        self._by_stem |= dict.fromkeys(_PERSON, "reader" if "reader" in self.roles else "patient")
        for ours, theirs in self.chosen.items():
            if column_key(theirs) == IGNORE:
                self.ignored.add(column_key(ours))
            elif chosen_role := self.role_of(ours):
                self.mapped[chosen_role] = column_key(theirs)
            else:
                raise unknown("column role", ours, self.roles)

    def role_of(self, header: str) -> str | None:
        """The role that a header surely names, if it is one of these roles.

        >>> Columns(["file", "patient"]).role_of("Patient ID")
        'patient'
        """
        key = column_key(header)
        if role := self._by_letters.get(_letters(key)) or self._by_stem.get(_stem(key)):
            return role
        if key.startswith(self.prefixes):
            return key
        return _LOOSE_SYNONYMS.get(key) if "file" in self.roles else None

    def recognises(self, header: str) -> bool:
        """Whether a cell is a sign that its row is the header."""
        return header in self.mapped.values() or header in self.factors or self.role_of(header) is not None

    def holds_names(self, header: str) -> bool:
        """Whether a column must be read as text, so that `01` is not `1`."""
        roles = [role for role, mapped in self.mapped.items() if mapped == header]
        return any(role in _NAME_ROLES for role in (*roles, self.role_of(header)))

    def spell(self, ours: str, theirs: str) -> str:
        """One choice as the user would type it."""
        return self.option.format(ours, theirs)

    def read(self, path: Path) -> tuple[Sheet, list[str]]:
        """A file's table with each column named for its role, and the headers of the columns that are not used."""
        sheet = read_sheet(path, self.recognises, self.holds_names)
        headers = self.assign(sheet)
        unused = [header for header in sheet.headers if header not in headers.values()]
        named = sheet.with_columns(headers)
        self.refuse_doubtful(sheet.source, sheet.frame[unused], named.frame)
        return named, unused

    def assign(self, sheet: Sheet) -> dict[str, str]:
        """The header of the column that fills each role."""
        for header in self.mapped.values():
            sheet.column(header)  # Refuses a column that isn't there.
        self.ignored |= {header for header in sheet.headers if without_dots(header) in self.ignored}
        candidates: dict[str, list[str]] = {}
        for header in sheet.headers:
            role = self.role_of(header)
            given_away = header in self.mapped.values() and header not in _SHAREABLE_ROLES
            if role and header not in self.ignored and not given_away:
                candidates.setdefault(role, []).append(header)
        self._separate_patients_from_readers(sheet, candidates)
        headers = dict(self.mapped)
        for role, found in candidates.items():
            if found and role not in headers:
                headers[role] = self._choose(sheet, role, found)
        return headers

    def _separate_patients_from_readers(self, sheet: Sheet, candidates: dict[str, list[str]]) -> None:
        people = [header for header in candidates.get("reader", []) if names_a_person(header)]
        readers = [header for header in candidates.get("reader", []) if header not in people]
        if not readers and "reader" not in self.mapped:
            return
        reader = self.mapped.get("reader") or readers[0]
        candidates["reader"] = readers
        for header in people:
            # With one value for each reader, it is only another name for the reader.
            if not determines(sheet.frame[reader], sheet.frame[header]):
                candidates.setdefault("patient", []).append(header)

    def _choose(self, sheet: Sheet, role: str, found: list[str]) -> str:
        """One of the columns that name a role, provided that the choice makes no difference."""
        found = [header for header in found if header not in _LOOSE_SYNONYMS] or found
        best = role if role in found else found[0]
        for other in found:
            if other != best and not _agree(role, sheet.frame[best], sheet.frame[other]):
                raise InputError(
                    f"{sheet.source}: both '{best}' and '{other}' could be the {role}, and they disagree. "
                    f"Choose with {self.spell(role, best)} or {self.spell(role, other)}."
                )
        return best

    def refuse_doubtful(self, source: str, unused: pd.DataFrame, used: pd.DataFrame) -> None:
        """Stop at an unused column that may be a patient, condition, slice or pair, unless it can change nothing."""
        for header in unused:
            role = possible_role(header)
            if role is None or role not in self.roles or header in self.ignored:
                continue
            if not _adds_nothing(role, unused[header], used):
                raise InputError(
                    f"{source}: the column '{header}' may name the {role}, and leaving that out would make the "
                    f"figures wrong. If it does, add {self.spell(role, header)}. "
                    f"If not, add {self.spell(without_dots(header), IGNORE)}."
                )


def _agree(role: str, best: pd.Series, other: pd.Series) -> bool:
    if role not in _NAME_ROLES or role == "file":
        return bool(best.equals(other))
    # A column with one value, such as a modality of CT beside the conditions, divides nothing.
    return determines(best, other) and (other.nunique() <= 1 or determines(other, best))


def _adds_nothing(role: str, column: pd.Series, used: pd.DataFrame) -> bool:
    """Whether using a doubtful column for a role would leave the structure as it is."""
    if column.nunique() <= 1:
        return True
    if role == "condition":
        return "condition" in used and determines(used["condition"], column)
    if role == "slice":
        return "slice" in used or "frame" in used
    return role in used or bool(column.is_unique)
