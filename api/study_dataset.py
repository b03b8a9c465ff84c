"""A study's readers and model observers as one dataset, with notes on what it holds."""

from __future__ import annotations

import copy
from collections.abc import Mapping

import numpy as np
import pandas as pd

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.free_response import FreeResponse
from readerlab.analysis.observations import Observation
from readerlab.analysis.table import NAMES, Table
from readerlab.core.errors import InputError
from readerlab.core.text import counted
from readerlab.experiment.concerns import reading_concerns
from readerlab.experiment.schedule import still_to_read
from readerlab.protocols import tasks
from readerlab.protocols.protocol import Protocol
from readerlab.study.changes import exclusion_notes
from readerlab.study.exclusions import counted_readers, kept_rows
from readerlab.study.folder import Study
from readerlab.study.observer_cache import current_observations
from readerlab.study.owed_results import owed_results
from readerlab.study.reading_tables import lesion_table, mark_table, observer_marks
from readerlab.study.response_tables import Planned
from readerlab.study.responses import ReaderFile
from readerlab.study.rows import observer_rows, response_table


def study_dataset(study: Study, readers: bool = True, responses: Table | None = None) -> Dataset:
    """A study's model observers and, with `readers`, its readers.

    `responses` is a table of trials on the study's images, which takes the place of the study's own readers. It must
    name each case's truth, patients and kind of reader as the study's own rows do.
    """
    if owed_results(study.store):
        from readerlab.api.observer_runs import run_owed_observers  # scikit-learn is slow to import.

        run_owed_observers(study)
    observations, notes = current_observations(study)
    notes += study.cautions + exclusion_notes(study)
    frames = []
    for (condition, name), observation in observations.items():
        rows = observer_rows(study, name, condition, observation.ratings, observation.estimates, observation.correct)
        frames.append(kept_rows(study, rows))

    read = pd.DataFrame()
    unfinished = None
    if responses is not None:
        read = kept_rows(study, responses.frame)
        notes += responses.notes
    elif readers:
        read = response_table(study)
        unfinished, progress_notes = _unfinished_readers(study)
        notes += progress_notes + reading_concerns(study)
    if len(read):
        clashes = set(read["reader"].unique()) & {name for _, name in observations}
        if clashes:
            raise InputError(f"'{min(clashes)}' names both a reader and an observer. Rename the observer.")
        frames.insert(0, read)
    if not frames:
        if readers:
            notes.append(
                f"{study.path} has nothing to score yet. "
                "Use `readerlab run`, `readerlab simulate` or `readerlab observe`."
            )
        raise InputError(" ".join(notes))

    frame = pd.concat(frames, ignore_index=True)
    frame = frame.astype({name: "category" for name in NAMES if name in frame and name != "repeat"})
    table = Table(frame, notes, blanks=set() if responses is None else responses.blanks)
    if study.protocol.task.has_free_marks:
        table.free_response = _free_response(study, observations, readers, responses)
    table.notes.insert(0, _what_is_scored(study, table))
    ranges = study.supports | study.response_ranges
    protocol = study.protocol
    return Dataset(
        table,
        protocol.costs,
        ranges,
        study.conditions,
        observations,
        unfinished,
        factors=protocol.factors,
        geometries={name: condition.geometry for name, condition in protocol.conditions.items()},
        kept={name: kept for name in study.conditions if not (kept := study.kept(name)).all()},
        unmarked_up_to=unmarked_up_to(protocol),
    )


def unmarked_up_to(protocol: Protocol) -> float:
    """The highest rating for which an image needs no estimates."""
    return protocol.task.unmarked_up_to if isinstance(protocol.task, tasks.Rating) else -np.inf


def _free_response(
    study: Study, observations: Mapping[tuple[str, str], Observation], readers: bool, responses: Table | None
) -> FreeResponse:
    """A study's lesions, with the marks of those whom `study_dataset` was asked for."""
    task = study.protocol.task
    assert isinstance(task, tasks.FreeResponse)
    marks = []
    if responses is not None and responses.free_response:
        marks.append(responses.free_response.marks)
    elif readers:
        marks.append(mark_table(study))
    for (condition, name), observation in observations.items():
        if observation.marks:
            marks.append(observer_marks(name, condition, observation.marks))
    return FreeResponse(kept_rows(study, pd.concat(marks, ignore_index=True)), lesion_table(study), task.match_radius)


def _unfinished_readers(study: Study) -> tuple[list[str], list[str]]:
    """The readers who stopped part of the way, and a note on each reader who has trials left.

    One who had finished when the study grew counts as finished until they go on, so that growth changes no mean. So
    does one who lacks only excluded cases, even in the results with nothing excluded.
    """
    as_read = copy.copy(study)
    as_read.honours_exclusions = True
    stopped = []
    notes = []
    for name, file in counted_readers(study).items():
        to_read = still_to_read(as_read, file)
        if to_read:
            done, planned = file.totals()
            notes.append(f"{name} has read {done} of {done + len(to_read)} trials so far.")
            if to_read[0].position < planned and not _begins_addition(study, file, to_read[0]):
                stopped.append(name)
    return stopped, notes


def _begins_addition(study: Study, file: ReaderFile, trial: Planned) -> bool:
    """Whether a trial joined the study later than all that a reader has answered."""
    before = [stage for stage in study.stages if trial.trial >= stage.get(trial.condition, 0)]
    return bool(before) and all(each.trial < before[-1].get(each.condition, 0) for each in file.responses("main"))


def _what_is_scored(study: Study, table: Table) -> str:
    """Sentences by which a user can check that the study's structure is what they meant."""
    counts = table.counts
    kinds = table.frame.drop_duplicates("reader")["reader_kind"].value_counts()
    labels = {"human": "reader", "simulated": "simulated reader", "observer": "model observer"}
    *first, last = [counted(kinds[kind], label) for kind, label in labels.items() if kinds.get(kind)]
    who = f"{', '.join(first)} and {last}" if first else last
    scored = f"Scored {who} on {counted(counts.cases or 0, 'case')}, in {counted(counts.conditions, 'condition')}."
    cases_of_anyone = table.frame["case"].nunique()
    if counts.models and counts.readers and cases_of_anyone > (counts.cases or 0):
        scored += f" The models' own scores are from {counted(cases_of_anyone, 'case')}."
    return " ".join([scored, *_on_patients(study, list(table.frame["condition"].unique()))])


def _on_patients(study: Study, conditions: list[str]) -> list[str]:
    """A sentence on the patients behind imported images. Generated images need none."""
    by_condition = []
    some_have_several_images = False
    for condition in conditions:
        patients, images = study.patients(condition), study.image_numbers(condition)
        if patients is not None:
            by_condition.append(patients)
            image_count = patients.size if images is None else len(np.unique(images))
            some_have_several_images |= len(np.unique(patients)) < image_count
    if not by_condition:
        return []
    if not some_have_several_images:
        return ["Each image is taken as independent of the others."]
    patients = np.concatenate(by_condition)
    count = len(np.unique(patients))
    if count == 1:
        return ["All the images are one patient's, so the results say nothing about other patients."]
    within = np.mean(patients[:, 0] == patients[:, 1])
    return [f"The images come from {count:,} patients, and in {within:.0%} of the pairs both are one patient's."]
