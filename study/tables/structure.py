"""Patients and conditions in columns that the user didn't name.

Pooling either gives confident but wrong figures, yet most spare columns are harmless and must not stop a table. So a
column is put to use if its header says what it is, or if the answers clearly depend on it. A note says which, with
the option that undoes it. Any other column changes nothing.
"""

import re
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from readerlab.core.columns import (
    IGNORE,
    Columns,
    determines,
    has_fractions,
    possible_role,
    surely_names_conditions,
    surely_names_patients,
    without_dots,
)
from readerlab.core.sheets import Sheet, is_blank
from readerlab.core.text import listed
from readerlab.study.tables import spare_columns
from readerlab.study.tables.spare_columns import combined, names_a_trait

_FEWEST_PATIENTS = 8
"""Fewer groups than this are more likely sites or kinds of case."""
_MOST_LEVELS = 12
_P_OF_PATIENTS = 0.01
_P_OF_CONDITIONS = 0.001
"""Stricter, since a false patient only widens the intervals, but a false condition splits the results."""
_IMAGE_WORDS = re.compile(r"image|img|file|stim|target|foil|signal|noise|background|distract")


@dataclass
class FoundStructure:
    """What the spare columns showed.

    Attributes
    ----------
    units : dict of str to Categorical
        The new columns among `patient`, `present_case` and `absent_case`.
    factors : list of str
        The headers of the columns that divide the conditions.
    headers : list of str
        Every header that is now in use.
    notes : list of str
        What was done, and how to undo it.
    """

    units: dict[str, pd.Categorical] = field(default_factory=dict)
    factors: list[str] = field(default_factory=list)
    headers: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def structure_of_totals(spare: pd.DataFrame, used: pd.DataFrame, columns: Columns) -> FoundStructure:
    """The factors among the spare columns of a table of totals. Both frames have one index."""
    found = FoundStructure()
    for header in spare:
        is_setting = surely_names_conditions(header) and _adds_conditions(spare[header], used)
        if is_setting or (not names_a_trait(header) and spare_columns.divides_curves(spare[header], used)):
            _add_factor(found, header, spare, "It divides the totals", columns)
    return found


def structure_of_marks(spare: pd.DataFrame, used: pd.DataFrame, columns: Columns) -> FoundStructure:
    """The factors among the spare columns of a table of marks, in which a case's marks differ in anything else."""
    found = FoundStructure()
    for header in spare:
        if possible_role(header) != "condition" or not _adds_conditions(spare[header], used):
            continue
        if surely_names_conditions(header) or not determines(used["case"], spare[header]):
            _add_factor(found, header, spare, "Its header suggests that", columns)
    return found


def structure_of_readings(
    spare: pd.DataFrame, used: pd.DataFrame, files: pd.Series, columns: Columns
) -> FoundStructure:
    """The patients, images and factors among the spare columns. `files` numbers each row's file."""
    found = FoundStructure()
    if spare.columns.empty:
        return found
    rows = spare_columns.sample_of_cases(used)
    sample = _Sample(spare.iloc[rows], used.iloc[rows], files.iloc[rows])
    grouping = [header for header in spare if spare_columns.groups_cases(sample.spare[header], sample.used)]
    if not {"patient", "present_case", "absent_case"} & set(used):
        _find_units(found, sample, grouping, spare, used, columns)
    sample.used = sample.used.assign(**{role: names[rows] for role, names in found.units.items()})
    for header in spare:
        if header in found.headers:
            continue
        reason = sample.why_a_condition(header, header in grouping)
        if reason and (spare[header].notna().all() or spare[header].nunique() == 1):
            _add_factor(found, header, spare, reason, columns)
    if "patient" not in sample.used and (slices := [header for header in spare if possible_role(header) == "slice"]):
        found.notes.append(
            f"The column '{slices[0]}' suggests that the cases are slices, and slices of one scan are not independent. "
            f"If scans recur, name them with {columns.spell('patient', 'COLUMN')}."
        )
    pooled = [header for header in grouping if header not in found.headers and not names_a_trait(header)]
    if pooled and "patient" not in sample.used:
        found.notes.append(
            f"Several cases share each value of {listed(map(repr, pooled))}, and are taken as independent. If they "
            f"share a patient, add {columns.spell('patient', pooled[0])}. For conditions, add --factor {pooled[0]}."
        )
    return found


@dataclass
class _Sample:
    """The rows by which a table's spare columns are judged."""

    spare: pd.DataFrame
    used: pd.DataFrame
    files: pd.Series

    @cached_property
    def _merits(self) -> pd.Series:
        return spare_columns.reading_merits(self.used)

    def p_value(self, header: str) -> float:
        """Against all of a column's groups being read equally well."""
        units = combined(self.used, ["patient" if "patient" in self.used else "case"])
        return spare_columns.p_of_equal_groups(self.spare[header], self._merits, units)

    def why_a_unit(self, header: str) -> str | None:
        """Why a column that groups the cases is taken for patients or images, if it is."""
        column = self.spare[header]
        has_many = column.nunique() >= _FEWEST_PATIENTS
        if surely_names_patients(header) or "pair" in header or (possible_role(header) == "patient" and has_many):
            return "Its header suggests that"
        names_images = _IMAGE_WORDS.search(header) and not pd.api.types.is_numeric_dtype(column)
        if "correct" in self.used and names_images and column.nunique() > 4 and not names_a_trait(header):
            return "Its header suggests that"
        is_unexplained = has_many and not possible_role(header) and not names_a_trait(header)
        if is_unexplained and self.p_value(header) < _P_OF_PATIENTS and not self._measures_cases(column):
            return "The cases that share a value were read alike"
        return None

    def _measures_cases(self, column: pd.Series) -> bool:
        """Cases with the same score from an algorithm are read alike too, though they share no patient."""
        has_trend = spare_columns.p_of_no_trend(column, self._merits, self.used) < _P_OF_PATIENTS
        return has_trend or has_fractions(column)

    def why_a_condition(self, header: str, groups_cases: bool) -> str | None:
        """Why a column is taken to divide the conditions, if it is."""
        column, used = self.spare[header], self.used
        if not _adds_conditions(column, used):
            return None
        if not determines(combined(used, ["condition", "case"]), column):
            if possible_role(header) == "condition" and (surely_names_conditions(header) or not names_a_trait(header)):
                return "Its header suggests that"
            # Otherwise one reader's runs under two settings would pass for repeated readings.
            is_of_files = "repeat" in used and determines(self.files, column) and not names_a_trait(header)
            if is_of_files and not determines(combined(used, ["reader", "condition"]), column):
                return "It differs between one reader's files"
            return None
        if surely_names_conditions(header) and used["condition"].nunique() == 1:
            return "Its header suggests that"
        # Planned conditions are of about one size, unlike the groups made by what a reader thought.
        sizes = column.value_counts(dropna=False)
        may_be_planned = groups_cases and not names_a_trait(header) and 2 * sizes.min() >= sizes.max()
        if may_be_planned and self.p_value(header) < _P_OF_CONDITIONS:
            return "Its groups of cases were clearly not read equally well"
        return None


def _adds_conditions(column: pd.Series, used: pd.DataFrame) -> bool:
    """Whether a column has a few levels that the conditions don't already give, and that could each be scored."""
    if not 1 < column.nunique(dropna=False) <= _MOST_LEVELS or determines(used["condition"], column):
        return False
    if "level" in used and determines(column, used["level"]):
        return False
    if "truth" in used:
        return bool((used["truth"].groupby(column, dropna=False).nunique() == used["truth"].nunique()).all())
    return True


def _add_factor(found: FoundStructure, header: str, spare: pd.DataFrame, reason: str, columns: Columns) -> None:
    if not any(determines(spare[earlier], spare[header]) for earlier in found.factors):
        found.factors.append(header)
        _note(found, [header], "divide the conditions", reason, columns)


def _note(found: FoundStructure, headers: list[str], use: str, reason: str, columns: Columns) -> None:
    found.headers += headers
    subject = f"column '{headers[0]}' is" if len(headers) == 1 else f"columns {listed(map(repr, headers))} are"
    options = " ".join(columns.spell(without_dots(header), IGNORE) for header in headers)
    found.notes.append(f"The {subject} taken to {use}. {reason}. If that is wrong, add {options}.")


def _find_units(
    found: FoundStructure,
    sample: _Sample,
    grouping: list[str],
    spare: pd.DataFrame,
    used: pd.DataFrame,
    columns: Columns,
) -> None:
    """Find the patients or, in forced choices, the images that recur in other pairs."""
    reasons = {header: reason for header in grouping if (reason := sample.why_a_unit(header))}
    # A patient holds several scans or images, so the column with the fewest names comes first.
    headers = sorted(reasons, key=lambda header: (not surely_names_patients(header), sample.spare[header].nunique()))
    images = spare_columns.shuffled_images(sample.spare, sample.used) if "correct" in used else []
    if "correct" in used and headers and not surely_names_patients(headers[0]):
        crossed = [header for header in headers if not determines(sample.spare[header], sample.spare[headers[0]])]
        images = images or ([headers[0], crossed[0]] if crossed else [])
    if len(images) == 2:
        # Inference treats a pair's two images alike, so it doesn't matter which is which.
        names = np.sort(np.column_stack([_names(spare[header], used) for header in images]), axis=1)
        found.units = {"present_case": pd.Categorical(names[:, 0]), "absent_case": pd.Categorical(names[:, 1])}
        _note(found, images, "name each pair's images", "The same names recur in other pairs", columns)
    elif headers:
        # They are numbered as a named column's are, so that sums round the same way.
        found.units = {"patient": pd.Categorical.from_codes(*pd.factorize(_names(spare[headers[0]], used)))}
        _note(found, headers[:1], "name patients, whose cases are not independent", reasons[headers[0]], columns)
    elif images:
        found.notes.append(
            f"The columns {listed(map(repr, images))} seem to name images that recur in other trials, which makes the "
            f"intervals too narrow. Name each trial's signal-present image with {columns.spell('patient', 'COLUMN')}."
        )


def _names(column: pd.Series, used: pd.DataFrame) -> pd.Series:
    """A spare column as names. A case with none stands alone."""
    names = pd.Series(Sheet("", column.to_frame()).unchecked_text(str(column.name)).astype(object), column.index)
    is_unnamed = names.isna() | names.isin(list(filter(is_blank, names.dropna().unique())))
    return names.mask(is_unnamed, "case " + used["case"].astype(str)) if is_unnamed.any() else names
