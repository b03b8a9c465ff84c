"""Anyone's table of trials, ratings, marks or counts, checked and brought to one form.

`files` and `opening` find the tables, `layouts` turns each into a long table, `file_names` and `truth_files` add what
stands elsewhere, `codes` and `standard` read the cells, and `structure` and `checks` look at all the rows together.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import pandas as pd

from readerlab.analysis.table import Table
from readerlab.core.columns import Columns, determines
from readerlab.core.errors import InputError, unknown
from readerlab.core.text import as_list, column_key, listed
from readerlab.core.types import PathLike
from readerlab.study.tables import cases_read, checks, choices, codes, marks, roles, structure, truth_files
from readerlab.study.tables.factors import FACTOR_PREFIX, make_conditions, read_levels
from readerlab.study.tables.file_names import files_name_readers, name_from_files
from readerlab.study.tables.files import table_paths
from readerlab.study.tables.layouts import read_layout
from readerlab.study.tables.naming import pattern_fields
from readerlab.study.tables.opening import open_file
from readerlab.study.tables.source import LongTable, Origin, TableSource, numbered
from readerlab.study.tables.standard import shape_of_table, standardise
from readerlab.study.tables.viewdex import is_viewdex_log
from readerlab.study.tables.viewdex_studies import readers_logs, settle_patients

TableLike: TypeAlias = pd.DataFrame | PathLike | Sequence[PathLike | pd.DataFrame]


def read_table(
    source: TableLike,
    columns: Mapping[str, str] | None = None,
    *,
    factors: str | Sequence[str] | None = None,
    algorithms: str | Sequence[str] | None = None,
    positive: str | Sequence[str] | None = None,
    order: Sequence[str] | None = None,
    score_columns: str | Sequence[str] | None = None,
    file_names: str | None = None,
    sheets: str | Sequence[str] | None = None,
    yes_no: bool = False,
) -> Table:
    """Read one table or many. The first of its notes is its summary. `TableOptions` describes the options."""
    chosen = {str(ours): str(theirs) for ours, theirs in (columns or {}).items()}
    alternatives = None
    if chosen.get("alternatives", "").strip().isdecimal():
        alternatives = int(chosen.pop("alternatives"))
    named_factors = _factor_headers(as_list(factors), [*as_list(score_columns), *as_list(file_names)])
    vocabulary = Columns(roles.ROLES, chosen, prefixes=roles.PREFIXES, factors=named_factors, synonyms=roles.WITH_UNITS)
    blank = TableSource("", Origin(), vocabulary, score_columns=as_list(score_columns), algorithms=as_list(algorithms))

    notes: list[str] = []
    sources = _open(source, blank, as_list(sheets), notes)
    # A list of the cases that were read is a third table, beside those of marks and of lesions.
    lists = [source for source in sources if len(sources) > 2 and cases_read.lists_cases_read(source)]
    others = [source for source in sources if source not in lists]
    tables, truth = _long_tables(others or sources, file_names, notes)
    are_marks = marks.are_marks(tables, truth, vocabulary)
    for source_of_cases in lists:
        if are_marks and truth is not None:
            cases_read.add_cases_without_lesions(source_of_cases, truth)
            tables.append(cases_read.as_unrated_rows(source_of_cases, tables))
        else:
            tables.append(read_layout(source_of_cases))  # Without marks, it is a table that lacks its scores.
    if truth is not None and not are_marks:
        notes += truth_files.add_truth(tables, truth, vocabulary, as_list(positive))
    if alternatives is not None:
        for long_table in tables:
            long_table.headers.pop("alternatives", None)
            long_table.fill("alternatives", alternatives)
    score_levels = _decode(tables, vocabulary, as_list(positive), as_list(order), notes)

    joined = checks.join([standardise(long_table, vocabulary) for long_table in tables])
    checks.check_leading_zeros(joined)
    table = _with_structure(joined, vocabulary, are_marks)
    table.notes = list(dict.fromkeys([*notes, *(note for part in joined.parts for note in part.notes), *table.notes]))
    table.score_levels = score_levels
    table.staircase = all(long_table.staircase for long_table in tables)
    if are_marks and truth is not None:
        table.frame, table.free_response = marks.free_response(joined, tables, truth, table.notes)
        table.unused = [header for header in table.unused if header not in marks.used_headers(tables)]
    elif not table.holds_totals:
        _settle_readings(table, joined, vocabulary)
    if yes_no or any("yes" in long_table.headers.get("n_correct", "") for long_table in tables):
        choices.make_yes_no(table)
    if algorithms:
        table = table.with_algorithms(as_list(algorithms))
    table.notes.insert(0, table.summary)
    return table


def _factor_headers(factors: list[str], patterns: list[str]) -> list[str]:
    """The factors that were named, and any field of a pattern that has no role of its own."""
    fields = [field for pattern in patterns for field in pattern_fields(pattern)]
    fields = [field for field in fields if field not in ("reader", "condition", "repeat")]
    return list(dict.fromkeys([*map(column_key, factors), *fields]))


def _open(source: TableLike, blank: TableSource, sheets: list[str], notes: list[str]) -> list[TableSource]:
    items = list(source) if isinstance(source, list | tuple) else [source]
    frames = [item for item in items if isinstance(item, pd.DataFrame)]
    sources = []
    for number, frame in enumerate(frames, 1):
        name = f"Table {number}" if len(items) > 1 else "The table"
        sources.append(blank.holding(numbered(_with_index_as_columns(frame)), name))
    paths = table_paths(items)
    for path in paths:
        sources += open_file(path, blank, sheets, notes, is_alone=len(paths) + len(frames) == 1)
    if not sources:
        raise InputError("A table is a file, a folder, a pattern or a DataFrame, or a list of those.")
    return readers_logs(sources, notes)


def _with_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """A named index, such as `pivot` or `groupby` leaves, holds the cases or the readers."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named) if named else frame


def _long_tables(
    sources: list[TableSource], file_names: str | None, notes: list[str]
) -> tuple[list[LongTable], LongTable | None]:
    """The tables of readings, each with its reader, and any table of truth. Adds to `notes`."""
    of_truth = [source for source in sources if len(sources) > 1 and truth_files.holds_truth(source)]
    if len(of_truth) == len(sources):
        of_truth = []  # Their errors will say that they have no scores.
    of_readings = [source for source in sources if source not in of_truth]
    origins = [source.origin for source in of_readings]
    if files_name_readers(origins, file_names):
        of_readings = [replace(source, is_one_readers=True) for source in of_readings]
    truth_headers = [name for source in of_truth for name in source.header.names]
    tables = [read_layout(truth_files.own_columns(source, truth_headers)) for source in of_readings]
    notes += name_from_files(tables, origins, file_names)

    columns = sources[0].columns
    headers = dict.fromkeys([*truth_headers, *(name for source in of_readings for name in source.header.names)])
    headers |= dict.fromkeys(header for table in tables for header in table.original.headers)
    # A misspelt name would leave the real column in use.
    if misspelt := sorted(header for header in columns.ignored if header not in headers and "." not in header):
        raise unknown("column to ignore", misspelt[0], filter(None, headers))
    of_truth = [truth_files.own_columns(source, list(headers)) for source in of_truth]
    truth = truth_files.read_truth(of_truth) if of_truth else None
    logs = [table for table, source in zip(tables, of_readings, strict=True) if is_viewdex_log(source)]
    settle_patients(logs, given_elsewhere=truth is not None and "patient" in truth.sheet)
    return tables, truth


def _decode(
    tables: list[LongTable], columns: Columns, positive: list[str], order: list[str], notes: list[str]
) -> dict[str, float]:
    """Turn the truth and the scores of ratings into numbers. Returns the number of each step that is a word."""
    ratings = [table for table in tables if "score" in table.sheet and shape_of_table(table, columns) is roles.RATINGS]
    with_truth = [table for table in ratings if "truth" in table.sheet]
    if positive and not with_truth:
        raise InputError(f"--positive needs ratings with a truth. Name it with {columns.spell('truth', 'COLUMN')}.")
    if order and not ratings:
        raise InputError("--order gives the order of ratings, and this table has none.")
    notes += codes.decode_truth(with_truth, positive)
    score_levels, on_scores = codes.decode_scores(ratings, order)
    notes += on_scores
    return score_levels


def _with_structure(joined: checks.JoinedTable, columns: Columns, are_marks: bool) -> Table:
    """Give the rows their conditions and patients, from the factors that were named and from the spare columns."""
    condition_header = joined.parts[0].headers.get("condition", "condition")
    frame, factors = make_conditions(joined.frame, condition_header)
    used, spare = frame.reset_index(drop=True), joined.spare
    if are_marks:
        found = structure.structure_of_marks(spare, used, columns)
    elif joined.shape is roles.COUNTS:
        found = structure.structure_of_totals(spare, used, columns)
    else:
        found = structure.structure_of_readings(spare, used, pd.Series(joined.origin), columns)
    if found.factors:
        cells = joined.spare_sheet(found.factors)
        levels = {FACTOR_PREFIX + header: read_levels(cells, header) for header in found.factors}
        frame, factors = make_conditions(joined.frame.assign(**levels), condition_header)
    joined.frame = frame.assign(**found.units) if found.units else frame
    unused = dict.fromkeys(header for part in joined.parts for header in part.unused if header not in found.headers)
    return Table(joined.frame, found.notes, list(unused), factors=factors)


def _settle_readings(table: Table, joined: checks.JoinedTable, columns: Columns) -> None:
    checks.check_person_is_reader(joined, columns)
    checks.check_agreement(joined, columns)
    _set_aside_unanswered(table)
    if table.holds_choices:
        choices.settle(table, compared=any(part.compared for part in joined.parts))
    if table.lacks_truth:
        spare, cases = joined.spare, joined.frame["case"].reset_index(drop=True)
        likely = (header for header in spare if spare[header].nunique() == 2 and determines(cases, spare[header]))
        table.notes.append(
            "The table has no truth, so it can't show who was right. Name the column that has it, as in "
            f"{columns.spell('truth', next(likely, 'COLUMN'))}, or also give a file with the columns case and truth."
        )


def _set_aside_unanswered(table: Table) -> None:
    frame = table.frame
    answer = next(name for name in ("correct", "score", "chosen_side") if name in frame)
    blank = frame[answer].isna()
    if blank.all():
        raise InputError(f"All {len(frame)} trials are unanswered, so there is nothing to score.")
    if blank.any():
        counts = frame.loc[blank, "reader"].value_counts()
        by_reader = listed((f"{reader}: {count}" for reader, count in counts.items() if count), 20)
        table.notes.append(f"{blank.sum()} of {len(frame)} trials are unanswered, and are not scored ({by_reader}).")
        cells = frame.loc[blank, ["condition", "reader"]].drop_duplicates()
        table.blanks = set(cells.itertuples(index=False, name=None))
        table.frame = frame[~blank]
