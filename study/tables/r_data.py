"""R's data files, which hold data frames or RJafroc's datasets. The library `rdata` reads them, and runs no R code."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.sheets import Sheet
from readerlab.core.text import listed
from readerlab.core.types import Array
from readerlab.study.tables.jafroc import JafrocStudy, study_sources
from readerlab.study.tables.source import TableSource, numbered

SUFFIXES = (".rdata", ".rda", ".rds")


def read_objects(path: Path, notes: list[str]) -> dict[str, Any]:
    """A file's data frames and RJafroc datasets, by their names in R. Adds to `notes`."""
    limits.require_file(path, limits.TABLE_BYTES // 10)
    try:
        with warnings.catch_warnings(action="ignore"):  # It warns of every class that it reads as a plainer one.
            content, unreadable = _read_lists(path)
    except MemoryError:
        raise
    except Exception as error:  # A damaged file can raise almost anything in it.
        raise InputError(
            f"{path} can't be read as an R data file ({str(error) or type(error).__name__}). It is damaged, or holds "
            "something that only R can read, such as a fitted model. Save the table alone, with saveRDS or write.csv."
        ) from None
    is_one_object = not isinstance(content, dict) or is_rjafroc_dataset(content)
    objects = {}
    for name, value in ({path.stem: content} if is_one_object else content).items():
        if isinstance(value, pd.DataFrame):
            objects[str(name)] = numbered(value)
        elif is_rjafroc_dataset(value):
            objects[str(name)] = value
    if not objects and unreadable:
        raise InputError(f"{path}: {listed(unreadable)} can't be read outside R. Save the table with write.csv.")
    if not objects:
        raise InputError(f"{path} holds no data frame. Save one with a row for each reading.")
    if unreadable:
        notes.append(f"Objects of {path} that can't be read outside R, and are not used: {listed(unreadable)}.")
    return objects


def _read_lists(path: Path) -> tuple[Any, list[str]]:
    """A file's one object, or a workspace's lists by name, which data frames are. Also those that can't be read."""
    # It brings in xarray, which is slow to import.
    from rdata.conversion import convert
    from rdata.parser import RObjectType, parse_file

    file = parse_file(path)
    if file.object.info.type is not RObjectType.LIST:
        return convert(file), []
    # One at a time, since the library fails on functions, and so on the fitted models that hold some.
    lists, unreadable = {}, []
    for tag, value in _pairs(file.object):
        if value.info.type is RObjectType.VEC:
            name = str(convert(replace(file, object=tag)))
            try:
                lists[name] = convert(replace(file, object=value))
            except (AssertionError, NotImplementedError, TypeError, ValueError):
                unreadable.append(name)
    return lists, unreadable


def _pairs(link: Any) -> Iterator[tuple[Any, Any]]:
    """A workspace is a chain, in which each link has a name, an object and the next link."""
    while link.tag is not None:
        yield link.tag, link.value[0]
        link = link.value[1]


def is_rjafroc_dataset(value: object) -> bool:
    """By the three lists that each has."""
    return isinstance(value, dict) and {"ratings", "lesions", "descriptions"} <= value.keys()


def rjafroc_sources(file: TableSource, dataset: dict[str, Any], notes: list[str]) -> list[TableSource]:
    """An RJafroc dataset's readings and truth as plain tables. Adds to `notes`."""
    try:
        study = _rjafroc_study(file.name, dataset)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(
            f"{file.name} holds an RJafroc dataset that can't be read ({error}). Save it with DfWriteExcelDataFile."
        ) from None
    return study_sources(file, study, notes)


def _rjafroc_study(name: str, dataset: dict[str, Any]) -> JafrocStudy:
    """Ratings are arrays of (condition, reader, case, mark), with −∞ for no mark. Cases without lesions come first."""
    ratings, about = dataset["ratings"], dataset["descriptions"]
    paradigm = str(about["type"][0])
    if paradigm not in ("ROC", "LROC", "FROC"):
        raise ValueError(f"its type is {paradigm}")
    if "modalityID" in about:
        conditions = _texts(about["modalityID"])
    else:
        conditions = [f"{a}, {b}" for a in _texts(about["modalityID1"]) for b in _texts(about["modalityID2"])]
    readers = _texts(about["readerID"])
    false, true = (_by_condition(ratings[kind]) for kind in ("NL", "LL"))
    lesion_free = false.shape[2] - true.shape[2]
    if paradigm == "LROC":
        # A case has a rating in both arrays, and the one that the reader didn't give is the lower.
        misplaced = _by_condition(ratings["LL_IL"])
        false[:, :, lesion_free:] = np.where(misplaced >= true, misplaced, -np.inf)
        true = np.where(true > misplaced, true, -np.inf)

    counts = np.asarray(dataset["lesions"]["perCase"], int)
    weights = np.asarray(dataset["lesions"]["weights"], float).reshape(len(counts), -1)
    lesions = [(str(case + 1), "0", 0.0) for case in range(lesion_free)]
    for case, count in enumerate(counts):
        lesions += [(str(lesion_free + case + 1), str(lesion + 1), weights[case, lesion]) for lesion in range(count)]

    def marks(scores: Array, first_case: int) -> pd.DataFrame:
        condition, reader, case, place = np.nonzero(np.isfinite(scores))
        names = {"reader": np.array(readers)[reader], "condition": np.array(conditions)[condition]}
        numbers = {"case": (case + first_case).astype(str), "lesion": (place + 1).astype(str)}
        return numbered(pd.DataFrame(names | numbers | {"score": scores[np.isfinite(scores)]}))

    return JafrocStudy(
        Sheet(f"{name}, lesions", numbered(pd.DataFrame(lesions, columns=["case", "lesion", "weight"]))),
        Sheet(f"{name}, LL", marks(true, lesion_free + 1)),
        Sheet(f"{name}, NL", marks(false, 1).drop(columns="lesion")),
        paradigm,
    )


def _texts(values: Any) -> list[str]:
    return [str(value) for value in np.asarray(values).ravel()]


def _by_condition(ratings: Any) -> Array:
    """With two crossed factors, the first two axes together are the condition."""
    scores = np.array(np.ma.filled(ratings, -np.inf), float)
    return scores.reshape(-1, *scores.shape[-3:])
