"""One vocabulary of column names, for tables of responses and for manifests of images.

A role is what a column holds, such as the patient. A header that surely names a role is used without asking. One that
only may name a patient, condition, slice or pair stops the command, since leaving it out would give confident but
wrong figures.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from readerlab.core.errors import InputError, unknown
from readerlab.core.sheets import Sheet, column_key, read_sheet

IGNORE = "ignore"
"""Mapping a column to this word leaves it out, as in `--column site=ignore`."""

NAME_ROLES = (
    "reader",
    "reader_kind",
    "condition",
    "case",
    "present_case",
    "absent_case",
    "patient",
    "pair",
    "file",
    "repeat",
    "repeat_of",
)
"""The roles whose cells are names, so that `01` is not `1`."""

# Headers that surely name a role, in letters alone. Each may end in a word for an identifier, as `Patient No.` does.
_SYNONYMS = {
    "reader": ("reader", "observer", "rater", "radiologist"),
    "case": ("case",),
    "patient": ("patient", "pat", "pt", "mrn", "medicalrecord"),
    "condition": ("condition", "modality", "treatment"),
    "slice": ("slice", "z"),
    "frame": ("frame",),
    "pair": ("pair",),
    "file": ("file", "path", "filepath", "image", "imagefile", "imagepath"),
    "score": ("rating",),
    "localized": ("localised",),
}
_MANIFEST_SYNONYMS = {"label": "truth", "group": "patient"}
_PERSON = ("participant", "subject", "subj")
"""The reader in a psychophysics file, but the patient where another column names the reader."""
_IDENTIFIER = re.compile(r"(uid|id|number|num|no|nr|name|code|index|idx)$")

# Words that make a header doubtful, wherever in it they stand.
_DOUBTFUL_WORDS = {
    "patient": {*_SYNONYMS["patient"], *_PERSON, "pid", "person", "accession", "animal", "donor", "cluster"},
    "condition": {
        *_SYNONYMS["condition"],
        *("cond", "arm", "dose", "recon", "reconstruction", "kernel", "algorithm", "technique", "thickness"),
    },
    "slice": {"slice"},
    "pair": {"pair", "paired", "pairing"},
}
# Words that are doubtful only as the whole header: `study_id` may be a patient, but `study_date` is not.
_DOUBTFUL_HEADERS = {
    "patient": {"study", "exam", "scan", "series", "volume", "stack", "phantom", "specimen", "group", "case", "sub"}
    | {"studyinstance", "seriesinstance", "anon", "id"},
    "condition": {"method", "mode", "protocol", "sequence", "processing", "algo", "mas", "kvp"},
    "slice": {"instance", "plane", "zpos", "zposition", "zmm", "centerz", "centrez", "coordz"},
    "pair": {"trial", "match"},
}
_ATTRIBUTES = {"age", "sex", "gender", "weight", "height", "bmi", "race", "ethnicity", "count", "started", "stopped"}
"""`patient_age` describes a patient, and doesn't name one."""


def _stem(header: str) -> str:
    """A header's letters and digits, without a last word for an identifier: `Patient ID` gives `patient`."""
    letters = re.sub(r"[\W_]+", "", column_key(header))
    return _IDENTIFIER.sub("", letters) or letters


def possible_role(header: str) -> str | None:
    """Which of patient, condition, slice and pair a header may name, if any.

    >>> possible_role("Anon. patient"), possible_role("recon_kernel"), possible_role("patient_age")
    ('patient', 'condition', None)
    """
    words = set(re.findall(r"[^\W\d_]+", column_key(header)))
    words |= {_stem(word) for word in words}
    if words & _ATTRIBUTES:
        return None
    for role, doubtful in _DOUBTFUL_WORDS.items():
        # `PatientKey` has lost its capitals, so a long word also counts inside another.
        inside = any(len(word) > 6 and word in _stem(header) for word in doubtful)
        attribute = any(_stem(header).endswith(word) for word in _ATTRIBUTES)
        if words & doubtful or (inside and not attribute) or _stem(header) in _DOUBTFUL_HEADERS[role]:
            return role
    return None


def determines(first: pd.Series, second: pd.Series) -> bool:
    """Whether rows that are alike in the first column are always alike in the second."""
    first_codes, first_values = pd.factorize(first, use_na_sentinel=False)
    second_codes, second_values = pd.factorize(second, use_na_sentinel=False)
    return len(pd.unique(first_codes * len(second_values) + second_codes)) == len(first_values)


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
    """

    roles: Collection[str]
    chosen: Mapping[str, str] = field(default_factory=dict)
    option: str = "--column {}={}"
    prefixes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.mapped: dict[str, str] = {}
        self.ignored: set[str] = set()
        for ours, theirs in self.chosen.items():
            if column_key(theirs) == IGNORE:
                self.ignored.add(column_key(ours))
            elif role := self.role_of(ours):
                self.mapped[role] = column_key(theirs)
            else:
                raise unknown("column role", ours, self.roles)

    def role_of(self, header: str) -> str | None:
        """The role that a header surely names, if it is one of these roles.

        >>> Columns(["file", "patient"]).role_of("Patient ID")
        'patient'
        """
        key, stem = column_key(header), _stem(header)
        if key in self.roles or key.startswith(self.prefixes):
            return key
        if stem in _PERSON:
            return "reader" if "reader" in self.roles else "patient"
        if "file" in self.roles and stem in _MANIFEST_SYNONYMS:
            return _MANIFEST_SYNONYMS[stem]
        for role in self.roles:
            if stem in _SYNONYMS.get(role, ()) or re.sub(r"[\W_]+", "", key) == role.replace("_", ""):
                return role
        return None

    def recognises(self, header: str) -> bool:
        """Whether a cell is a sign that its row is the header."""
        return header in self.mapped.values() or self.role_of(header) is not None

    def holds_names(self, header: str) -> bool:
        """Whether a column must be read as text."""
        roles = [role for role, mapped in self.mapped.items() if mapped == header]
        return any(role in NAME_ROLES for role in (*roles, self.role_of(header)))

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
            sheet.column(header)
        candidates: dict[str, list[str]] = {}
        for header in sheet.headers:
            role = self.role_of(header)
            given_away = header in self.mapped.values() and header != role
            if role and header not in self.ignored and not given_away:
                candidates.setdefault(role, []).append(header)
        self._separate_patients_from_readers(sheet, candidates)
        headers = dict(self.mapped)
        for role, found in candidates.items():
            if found and role not in headers:
                headers[role] = self._choose(sheet, role, found)
        return headers

    def _separate_patients_from_readers(self, sheet: Sheet, candidates: dict[str, list[str]]) -> None:
        people = [header for header in candidates.get("reader", []) if _stem(header) in _PERSON]
        readers = [header for header in candidates.get("reader", []) if header not in people]
        reader = self.mapped.get("reader", readers[0] if readers else None)
        if reader is None:
            return
        candidates["reader"] = readers
        for header in people:
            # With one value for each reader, it is only another name for the reader.
            if not determines(sheet.frame[reader], sheet.frame[header]):
                candidates.setdefault("patient", []).append(header)

    def _choose(self, sheet: Sheet, role: str, found: list[str]) -> str:
        """One of the columns that name a role, provided that the choice makes no difference."""
        best = role if role in found else found[0]
        for other in found:
            if other != best and not _agree(sheet, role, best, other):
                raise InputError(
                    f"{sheet.source}: both '{best}' and '{other}' could be the {role}, and they disagree. "
                    f"Choose with {self.spell(role, best)} or {self.spell(role, other)}."
                )
        return best

    def refuse_doubtful(self, source: str, unused: pd.DataFrame, used: pd.DataFrame) -> None:
        """Stop at an unused column that may be a patient, condition, slice or pair, unless it can change nothing."""
        for header in unused:
            role = possible_role(header)
            if role is None or header in self.ignored or role in self.mapped:
                continue
            if role in self.roles and not _adds_nothing(role, unused[header], used):
                raise InputError(
                    f"{source}: the column '{header}' may name the {role}, and leaving that out would make the "
                    f"figures wrong. If it does, add {self.spell(role, header)}. "
                    f"If not, add {self.spell(header, IGNORE)}."
                )

    def spell(self, ours: str, theirs: str) -> str:
        """One choice as the user would type it."""
        return self.option.format(ours, theirs)


def _agree(sheet: Sheet, role: str, best: str, other: str) -> bool:
    first, second = sheet.frame[best], sheet.frame[other]
    if role not in NAME_ROLES or role == "file":
        return first.equals(second)
    # A column with one value, such as a modality of CT beside the conditions, divides nothing.
    return determines(first, second) and (second.nunique() <= 1 or determines(second, first))


def _adds_nothing(role: str, column: pd.Series, used: pd.DataFrame) -> bool:
    """Whether using a doubtful column for a role would leave the structure as it is."""
    if column.nunique() <= 1:
        return True
    if role == "condition":
        return "condition" in used and determines(used["condition"], column)
    if role in used or (role == "slice" and "frame" in used):
        return True
    if role == "slice":
        return False
    if "case" in used:
        return determines(column, used["case"]) or ("reader" in used and determines(used["reader"], column))
    return column.is_unique
