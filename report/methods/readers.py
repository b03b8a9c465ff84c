"""The methods paragraph on who read what. Its counts come from the responses, and not from the plan."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from readerlab.core.text import counted
from readerlab.experiment.concerns import viewing_sentences
from readerlab.experiment.schedule import still_to_read
from readerlab.protocols.signals import is_position, is_size
from readerlab.protocols.simulated import SimulationRecord
from readerlab.report.contents import ReportContents
from readerlab.report.methods.observers import simulated_observer_phrase
from readerlab.report.methods.procedure import procedure_sentences
from readerlab.report.methods.thresholds import count_sentences
from readerlab.report.methods.viewing import display_sentences
from readerlab.report.wording import conditions_listed, grouped_by_value, listing, sentence, span
from readerlab.study.folder import Study
from readerlab.study.responses import ReaderFile


def reader_sentences(contents: ReportContents) -> Iterator[str]:
    """The readers in the means, those left out, and how they read or were simulated."""
    if not contents.readers:
        return
    if not contents.cells:
        yield from count_sentences(contents)
        return
    yield from _trials_read(contents)
    yield from _unfinished(contents)
    others = {cell.reader for cell in contents.cells if cell.kind == "simulated"} - set(contents.readers)
    if others and contents.panel.averaged == "human":
        yield f"Beside them, {counted(len(others), 'simulated reader')} had no part in any mean or comparison."
    if not contents.study:
        return
    files = [file for name, file in contents.reader_files.items() if name in contents.readers]
    if not files:
        yield "The responses came from a table, which does not say how the images were shown."
    elif contents.panel.averaged == "simulated":
        yield from _simulations(contents.study, files)
    else:
        yield from _warm_up(files)
        yield from procedure_sentences(contents.study, files)
        yield from viewing_sentences(contents.study)
        yield from display_sentences(contents.study, files)


def _trials_read(contents: ReportContents) -> Iterator[str]:
    frame = contents.reader_rows
    by_class = ["truth"] if "truth" in frame else []
    first_readings = frame.drop_duplicates(["reader", "condition", "case", *by_class])
    per_reader = first_readings.groupby(["reader", "condition", *by_class], observed=True).size()

    readers, conditions = len(contents.readers), frame["condition"].nunique()
    who = f"each of {counted(readers, contents.reader_noun)}" if readers > 1 else f"one {contents.reader_noun}"
    words = f"{who} {_what_was_done(contents, first_readings, per_reader)}"
    if len(contents.reader_cells) < readers * conditions:
        words += ", in each condition that they read"
    elif conditions > 1:
        words += f", in each of {conditions} conditions"
    yield sentence(words)

    yield from _readers_by_condition(contents)
    if contents.study and contents.reader_files:
        yield from _other_answers(contents.study)
    read = {cell.condition for cell in contents.reader_cells}
    unread = [condition for condition in contents.conditions if condition not in read]
    if unread:
        yield f"No reader's responses in {conditions_listed(unread)} were analysed."
    yield from _division_of_cases(contents, first_readings)
    if len(frame) > len(first_readings):
        repeats = frame.groupby("reader", observed=True).size() - first_readings.groupby("reader", observed=True).size()
        yield (
            f"{'Each' if readers > 1 else 'The'} reader also made {span(repeats, ',')} repeated readings in all, "
            "and a repeat was analysed as the same case."
        )
    if not contents.study and "patient" in frame:
        yield f"The cases came from {counted(frame['patient'].nunique(), 'patient')}."


def _readers_by_condition(contents: ReportContents) -> Iterator[str]:
    """Who read which conditions, unless everyone read them all."""
    readers_in: dict[str, set[str]] = {}
    for cell in contents.reader_cells:
        readers_in.setdefault(cell.condition, set()).add(cell.reader)
    if all(len(readers) == len(contents.readers) for readers in readers_in.values()):
        return
    if len(contents.reader_cells) == len(contents.readers):
        yield "Each condition had its own group of readers."
    else:
        yield "Not every reader read every condition."
    groups = grouped_by_value({condition: len(readers) for condition, readers in readers_in.items()})
    sizes = [f"{counted(size, contents.reader_noun)} in {conditions_listed(names)}" for size, names in groups.items()]
    yield f"The means are those of {'; and of '.join(sizes)}."


def _what_was_done(contents: ReportContents, first_readings: pd.DataFrame, per_reader: pd.Series) -> str:
    if contents.study and contents.reader_files:
        task = contents.study.protocol.task
        if task.has_free_marks:
            per_reader = first_readings.groupby(["reader", "condition"], observed=True).size()
        elif any(contents.study.vacant(name).any() for name in contents.study.conditions):
            return f"rated {_of_each_class(per_reader)} images, one at a time, on {task.rating_scale}"
        return task.describe(span(per_reader, ","))
    if "truth" not in first_readings:
        count = span(per_reader, ",")
        return f"rated {count} cases" if "score" in first_readings else f"made {count} forced choices"
    return f"rated {_of_each_class(per_reader)} cases"


def _of_each_class(per_reader: pd.Series) -> str:
    truth = per_reader.index.get_level_values("truth")
    classes = [
        f"{span(per_reader[truth == value], ',')} signal-{word}"
        for value, word in ((1, "present"), (0, "absent"))
        if value in truth
    ]
    return listing(classes)


def _other_answers(study: Study) -> Iterator[str]:
    task = study.protocol.task
    if task.asks_choice and task.rated:
        yield f"They also rated each image, on {task.rating_scale}."
    if task.has_free_marks:
        others = [name for name in task.asked if not is_position(name)]
        if others:
            yield f"For each mark they estimated the signal's {listing(others)}."
    elif task.asked:
        images = "every image" if task.estimates_every_image else "the chosen image"
        unmarked = [step for step in range(1, task.rating_steps + 1) if not task.needs_estimates(step)]
        if unmarked:
            images += f" that they rated above {max(unmarked)}"
        asked = dict.fromkeys(map(_quantity, task.asked))
        yield f"They estimated the signal's {listing(asked)} on {images}."


def _quantity(parameter: str) -> str:
    if is_position(parameter):
        return "position"
    return "size" if is_size(parameter) else parameter


def _division_of_cases(contents: ReportContents, first_readings: pd.DataFrame) -> Iterator[str]:
    cases = first_readings.groupby("condition", observed=True)["case"].nunique()
    per_reader = first_readings.groupby(["condition", "reader"], observed=True)["case"].nunique()
    if (per_reader.groupby("condition", observed=True).min() == cases).all():
        return
    groups = contents.study.protocol.common.procedure.split_plot if contents.study and contents.reader_files else 1
    if groups > 1:
        yield f"In a split-plot design, the cases were divided into {groups} shares, and each reader had one of them."
    else:
        yield "Not every reader read every case."
    yield f"Together they read {span(cases, ',')} different cases in a condition."


def _unfinished(contents: ReportContents) -> Iterator[str]:
    left_out: dict[str, list[str]] = {}
    for cell in contents.cells:
        if (cell.condition, cell.reader) in contents.panel.left_out:
            left_out.setdefault(cell.reader, []).append(cell.condition)
    progress = {}
    for name, file in contents.reader_files.items():
        done, planned = file.totals()
        if contents.study and done < planned and file.kind == contents.panel.averaged:
            left = len(still_to_read(contents.study, file))  # Excluded cases are no longer planned.
            if left:
                progress[name] = f"had read {done:,} of {done + left:,} planned trials"
    for reader in dict.fromkeys([*progress, *left_out]):
        words = f"{reader} {progress.get(reader, 'read only some of the cases')}"
        if reader not in contents.readers:
            words += ", and was left out of every mean and comparison, and of the counts above"
        elif reader in left_out:
            words += f", and was left out in {conditions_listed(left_out[reader])}"
        yield f"{words}."


def _warm_up(files: list[ReaderFile]) -> Iterator[str]:
    practice = [len(file.responses("practice")) for file in files]
    if any(practice):
        trials = "trial" if set(practice) == {1} else "trials"
        yield f"Each first had {span(practice)} practice {trials} with feedback, on images that were not scored."
    adaptive = [len(file.responses("adaptive")) for file in files]
    if any(adaptive):
        yield f"Each had {span(adaptive)} trials of an adaptive search for their threshold, which were scored apart."


def _simulations(study: Study, files: list[ReaderFile]) -> Iterator[str]:
    """From each reader's own record, because the protocol may have been edited since."""
    records = {file.reader: SimulationRecord.from_sittings(file.sittings()) for file in files}
    estimated = study.protocol.task.estimate
    groups = grouped_by_value({reader: _simulation(record, estimated) for reader, record in records.items()})
    for words, readers in groups.items():
        yield f"{'The simulated readers' if len(groups) == 1 else listing(readers)} {words}."


def _simulation(record: SimulationRecord | None, estimated: tuple[str, ...]) -> str:
    if record is None:
        return "had settings that were not recorded"
    simulation = record.simulation
    observers = dict.fromkeys(simulated_observer_phrase(settings) for settings in record.observers.values())
    habits = [f"guessed on {100 * simulation.lapse:g}% of trials"]
    if any(is_position(parameter) for parameter in estimated):
        habits.append(f"placed their marks with an SD of {simulation.pointing:g} pixels")
    if not all(is_position(parameter) for parameter in estimated):
        habits.append(f"scattered other estimates with an SD of {100 * simulation.scatter:g}% of their range")
    return (
        f"imitated {listing(observers, 'or')}. Their internal noise, as a multiple of the SD that the images cause, "
        f"was log-normal over readers, with a median of {simulation.internal_noise:g} and a log SD of "
        f"{simulation.spread:g}. They {listing(habits)}"
    )
