"""The plain layout, with a row for each reading."""

import re

from readerlab.core.columns import is_descriptive, names_a_person
from readerlab.core.errors import InputError
from readerlab.core.sheets import Sheet
from readerlab.core.text import column_key, listed
from readerlab.study.tables import naming, roles
from readerlab.study.tables.source import LongTable, TableSource
from readerlab.study.tables.spare_columns import names_a_trait

CASE_STAND_IN = re.compile(
    r"(image|img|file|filename|stimulus|item|exam|accession|study|scan|slide|sample)_?(id|no|nr|num|number|name)?|id"
)
"""Headers that name the case in a table with no column `case`."""

_NUMBERED_CASE = re.compile(r"(case|image|img|patient|pt|exam|scan|slide)_?\d+")
_FEWEST_NUMBERED_CASES = 3
_FEWEST_NAMED_CASES = 8
"""Fewer columns beside a row for each reader could as well be conditions."""
_STATED_ABOVE = re.compile(r"^[#%\s]*([^\W\d][\w ]*?)\s*[:=][ \t,;]*([^\t,;\r\n]+)[\t,; \r]*$", re.MULTILINE)


def read_long(source: TableSource) -> LongTable:
    """A table whose headers name its columns' roles."""
    sheet = source.sheet
    table = LongTable.of(sheet, source.columns.assign(sheet))
    is_of_features = any(role.startswith("feature_") for role in table.headers)
    if table.headers.keys().isdisjoint(roles.ANSWERS) and not is_of_features:
        raise _unknown_layout(source, table)
    _add_names_stated_above(source, table)
    if table.headers.keys() & {"score", "correct", "response"}:
        find_case(source, table)
    return table


def find_case(source: TableSource, table: LongTable) -> None:
    """Where no column is called `case`, use one that names the images or the patients."""
    if "case" in table.sheet:
        return
    sheet, headers = table.original, table.headers
    unused = [header for header in sheet.headers if header not in {*headers.values(), *source.columns.ignored}]
    found = [header for header in unused if CASE_STAND_IN.fullmatch(header)]
    if "patient" in headers:
        found.append(headers["patient"])
    readers = headers.get("reader")
    if readers and _subjects_are_cases(source, sheet, headers):
        found.append(headers.pop("reader"))
        table.sheet.frame = table.sheet.frame.drop(columns="reader")
    elif readers and sheet.frame[readers].nunique() > 1:
        # A number for each row would make it seem that the readers share no cases.
        found = [header for header in found if not sheet.frame[header].is_unique]
    if found:
        headers["case"] = max(found, key=lambda header: sheet.frame[header].nunique())
        table.fill("case", sheet.frame[headers["case"]])
        table.notes.append(f"The column '{headers['case']}' is taken to name the cases.")


def _subjects_are_cases(source: TableSource, sheet: Sheet, headers: dict[str, str]) -> bool:
    """Whether `subject` names patients, as it does where each has one rating in each condition."""
    if "reader" in source.columns.mapped or not names_a_person(headers["reader"]) or "correct" in headers:
        return False
    return not sheet.frame.duplicated([headers[role] for role in ("reader", "condition") if role in headers]).any()


def _add_names_stated_above(source: TableSource, table: LongTable) -> None:
    """A line such as `# reader: Lee` above the header stands for a column."""
    above = "\n".join(source.text[:100_000].split("\n")[: source.header.line])
    for name, value in _STATED_ABOVE.findall(above):
        role = source.columns.role_of(name)
        if role in ("reader", "condition") and role not in table.sheet:
            table.fill(role, value.strip())


def _columns_of_cases(source: TableSource, table: LongTable) -> list[str]:
    """The headers that seem to be cases, in a table that lies on its side."""
    sheet = table.original
    others = [header for header in sheet.headers if header not in table.headers.values()]
    # A row that begins with `truth` passes for the header, so the real one may be the first line.
    titles = [*others, *re.split(r"[,;\t]", source.text[:10_000].partition("\n")[0])]
    numbered = [key for key in dict.fromkeys(map(column_key, titles)) if _NUMBERED_CASE.fullmatch(key)]
    if len(numbered) >= _FEWEST_NUMBERED_CASES:
        return numbered
    keys = [table.headers[role] for role in ("reader", "condition") if role in table.headers]
    names_cases = "case" in table.headers or any(map(CASE_STAND_IN.fullmatch, others))
    is_by_reader = "reader" in table.headers and not names_a_person(keys[0]) and not sheet.frame.duplicated(keys).any()
    return others if is_by_reader and not names_cases and len(others) >= _FEWEST_NAMED_CASES else []


def _unknown_layout(source: TableSource, table: LongTable) -> InputError:
    """What was found, what is needed, and the options that may bridge the two."""
    sheet, spell = table.original, source.columns.spell
    needed = (
        "readerlab needs one row for each reading, with the columns reader, case, truth and score for ratings, "
        "or reader, case and correct for forced choices."
    )
    if of_cases := _columns_of_cases(source, table):
        return InputError(
            f"{source.name} seems to have a column for each case ({listed(of_cases, 3)}) and a row for each reader. "
            "Transpose it, as with Paste Special in a spreadsheet or `.T` in pandas, so that each row is a case. "
            "It then needs the columns case and truth, and one for each reader, with headers such as R1 and R2."
        )
    if not table.headers and not any(CASE_STAND_IN.fullmatch(header) for header in sheet.headers):
        return InputError(
            f"{source.name} has no header that readerlab knows. Its fullest row reads: "
            f"{listed(filter(None, source.header.titles))}. {needed} Map other names, as in {spell('score', 'COLUMN')}."
        )
    others = [header for header in sheet.headers if header not in table.headers.values()]
    others = [header for header in others if not CASE_STAND_IN.fullmatch(header)]
    message = (
        f"{source.name} has no column 'score' or 'correct'. Its columns are: {listed(sheet.headers, 40)}. {needed} "
        f"Name yours, as in {spell('score', others[0] if len(others) == 1 else 'COLUMN')}."
    )
    if "truth" not in table.headers and "reader" not in table.headers:
        message += f" If this file gives the cases' truth, add {spell('truth', 'COLUMN')}."
    likely = [header for header in others if not is_descriptive(header) and not names_a_trait(header)]
    if "reader" not in table.headers and not source.is_one_readers and len(likely) > 1 and naming.is_grid(likely):
        message += (
            " If each column is one reader's in one condition, add --score-columns '{reader}_{condition}' or "
            "--score-columns '{condition}_{reader}'."
        )
    elif len(likely) > 1:
        option = f"--score-columns {','.join(likely[:12])}"
        each = "condition" if "reader" in table.headers or source.is_one_readers else "reader"
        own_name = source.origin.sheet or source.origin.file.rpartition("/")[2]
        if each == "reader" and (named := naming.split_reader(own_name)) and not named[1]:
            each, option = f"of {named[0]}'s conditions", option + " --file-names '{reader}'"
        message += f" If each {each} has a column, list those, as in {option}."
        if each == "reader" and source.origin.file:
            message += " If those are one reader's conditions, also add --file-names '{reader}'."
    return InputError(message)
