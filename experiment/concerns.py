"""What really happened while a study was read, in sentences: how images were shown, and what went wrong."""

from __future__ import annotations

import statistics
from collections import Counter
from collections.abc import Iterator
from textwrap import shorten

import numpy as np

from readerlab.core.names import natural_key
from readerlab.core.text import counted, listed
from readerlab.experiment.feedback import was_right, without_feedback
from readerlab.experiment.spacing import shortest_gap
from readerlab.protocols.procedure import NOMINAL_REFRESH_HZ
from readerlab.protocols.questions import plain_word
from readerlab.study.exclusions import counted_readers
from readerlab.study.folder import Study
from readerlab.study.response_tables import Response
from readerlab.study.responses import ReaderFile, reader_paths, readers_of

_TIMING_TOLERANCE = 0.1
"""How far an exposure may be from the one asked for, as a fraction, before it is mentioned."""
_LONGEST_COMMENT = 100
_SAME_RATE = 1.05
"""Refresh rates within this ratio are taken as one, since each is measured over only a few frames."""


def reading_concerns(study: Study, reader: str | None = None, pilot: bool = False) -> list[str]:
    """What may have harmed the reading of a study, or that of one reader or `pilot`. It is empty if all went well."""
    people = readers_of(study, pilot=True) if pilot else _people(study)
    concerns: list[str] = []
    for name, file in people.items():
        if reader in (None, name):
            main = file.responses("main")
            concerns += _failed_practice(study, file)
            concerns += _timing_concerns(study, name, main)
            concerns += _answers_at_limits(name, main)
            concerns += _revealed_answers(study, file, main)
            concerns += _unscrolled(name, main)
            concerns += _close_showings(study, name, main)
    concerns += _different_rates(study, people)
    if reader is None:
        concerns += _flagged_cases(study, people)
        concerns += _pilots_on_study_images(study)
        concerns += _lost_readers(study)
        concerns += _uneven_feedback(study, people)
    return concerns


def viewing_sentences(study: Study) -> list[str]:
    """For a paper's methods: how long people really saw the images, and what feedback and aids they really had."""
    procedure = study.protocol.common.procedure
    main = [response for file in _people(study).values() for response in file.responses("main")]
    exposure, times = procedure.exposure(study.protocol.task), _exposures_ms(main)
    if not exposure:
        viewing = "Viewing time was unlimited."
    elif times:
        viewing = (
            f"Images were shown for {exposure} (measured: median {statistics.median(times):.0f} ms, "
            f"range {min(times):.0f} to {max(times):.0f} ms)."
        )
    else:
        viewing = f"Images were shown for {exposure}."

    with_feedback = sum(map(_had_feedback, main)) if procedure.feedback != "none" else 0
    told = "the answer and their points" if procedure.feedback == "points" else "the answer"
    if procedure.feedback == "none":
        feedback = "There was no feedback on the scored trials."
    elif with_feedback == len(main):
        feedback = f"Readers were shown {told} after each trial."
    elif with_feedback:
        feedback = f"Readers were shown {told} after {with_feedback:,} of the {len(main):,} trials"
        if any(_count_revealed(study, file, file.responses("main")) for file in _people(study).values()):
            feedback += ", among them some cases that they saw again."
        else:
            feedback += ", but not for cases that they would see again."
    else:
        feedback = "Since cases came again, readers had no feedback on single trials, and only a score for each block."
        if any(entry.get("packed") for entry in study.log()):
            feedback += " Those who read at a packed station had no score either."
    sentences = [viewing, feedback]
    if with_feedback and study.protocol.task.estimate:
        sentences.append("That feedback gave the true values of what they had estimated, and the cost of each error.")
    if procedure.reference:
        sentences.append("A picture of a typical signal was shown beside the images.")
    if procedure.cues:
        sentences.append("The places where the signal could be were marked on the images.")
    return sentences


def _people(study: Study) -> dict[str, ReaderFile]:
    return {name: file for name, file in counted_readers(study).items() if file.kind == "human"}


def _exposures_ms(responses: list[Response]) -> list[float]:
    return [exposure["ms"] for response in responses for exposure in response.details.get("exposures", [])]


def _had_feedback(response: Response) -> bool:
    """In a study with feedback, it was given unless the response says otherwise."""
    return bool(response.details.get("feedback", True))


def _failed_practice(study: Study, file: ReaderFile) -> Iterator[str]:
    practice = study.protocol.common.procedure.practice
    if not practice or not practice.criterion:
        return
    responses = file.responses("practice")
    right = sum(was_right(study.protocol.task, response) for response in responses[-practice.trials :])
    if len(responses) == practice.most_trials and right / practice.trials < practice.criterion:
        yield (
            f"{file.reader} never reached the practice criterion of {practice.criterion:.0%}, "
            f"and got {right} of {practice.trials} right in the last round."
        )


def _timing_concerns(study: Study, reader: str, main: list[Response]) -> Iterator[str]:
    replayed = sum(response.earlier_showings > 0 for response in main)
    if replayed:
        yield (
            f"{reader} saw {replayed} of {len(main)} timed trials more than once, after a sitting was stopped. "
            "The table's `earlier_showings` marks them."
        )
    dropped = [response.dropped_frames for response in main if response.dropped_frames]
    if dropped:
        yield f"{reader}'s screen dropped frames in {len(dropped)} of {len(main)} timed trials, {sum(dropped)} in all."
    exposure, times = study.protocol.common.procedure.exposure(study.protocol.task), _exposures_ms(main)
    if exposure and exposure.unit == "ms":
        missed = [time for time in times if abs(time / exposure.amount - 1) > _TIMING_TOLERANCE]
        if missed:
            yield (
                f"For {reader}, {len(missed)} of {len(times)} exposures were more than {_TIMING_TOLERANCE:.0%} from "
                f"the {exposure} asked for. They lasted from {min(missed):.0f} to {max(missed):.0f} ms."
            )


def _answers_at_limits(reader: str, main: list[Response]) -> Iterator[str]:
    counts = Counter(name for response in main for name in response.details.get("at_limit", []))
    for name, count in counts.items():
        yield (
            f"{reader} tried to set the {plain_word(name)} past the limit of task.ranges in {count} of {len(main)} "
            "trials, and the limit was stored."
        )


def _unscrolled(reader: str, main: list[Response]) -> Iterator[str]:
    count = sum(bool(response.details.get("unscrolled")) for response in main)
    if count:
        yield (
            f"{reader} answered {count} of {len(main)} trials without scrolling through the volume. "
            "The table's `unscrolled` marks them."
        )


def _close_showings(study: Study, reader: str, main: list[Response]) -> Iterator[str]:
    least_gap = study.protocol.common.procedure.min_gap
    # A station's case numbers say nothing of which trials show one case.
    if least_gap and not study.packed and (gap := shortest_gap(study, main)) < least_gap:
        yield f"{reader} saw a case again after only {counted(int(gap), 'trial')}, though min_gap is {least_gap}."


def _flagged_cases(study: Study, people: dict[str, ReaderFile]) -> Iterator[str]:
    """The cases that readers have flagged and that are not excluded, with whatever they wrote on those trials."""
    task = study.protocol.task
    kinds = {name: question.kind_name for name, question in task.questions.items()}
    if "flag" not in kinds.values():
        return
    kept = {name: study.kept(name) for name in study.conditions}
    flags: dict[str, list[str]] = {}
    for reader, file in people.items():
        for response in file.responses("main"):
            replies = [(kinds[name], reply) for (_, name), reply in response.replies.items() if reply]
            is_kept = kept[response.condition][response.trial, list(response.shown)].all()
            if is_kept and any(kind == "flag" for kind, _ in replies):
                (case,) = task.case_names(np.array([response.trial]), np.array([response.shown]))
                where = f" in {response.condition}" if len(study.conditions) > 1 else ""
                comments = [
                    f'"{shorten(str(reply), _LONGEST_COMMENT)}"' for kind, reply in replies if kind == "comment"
                ]
                flags.setdefault(f"case {case}{where}", []).append(": ".join([reader, *comments]))
    if flags and study.packed:
        yield f"Readers flagged {counted(len(flags), 'case')}. Once this station is merged, `status` says which."
    elif flags:
        cases = [f"{case} ({'; '.join(flags[case])})" for case in sorted(flags, key=natural_key)]
        yield f"Readers flagged {listed(cases)}. `readerlab exclude --case` leaves one out, and `export` lists all."
        if any(condition.uses_files for condition in study.protocol.conditions.values()):
            yield "`readerlab export --format files` says which file a flagged case is."


def _revealed_answers(study: Study, file: ReaderFile, main: list[Response]) -> Iterator[str]:
    if study.protocol.common.procedure.feedback == "none" or study.packed:
        return
    revealed = _count_revealed(study, file, main)
    if revealed:
        yield f"{file.reader} was shown the answer in {revealed} of {len(main)} trials whose case comes twice."


def _count_revealed(study: Study, file: ReaderFile, main: list[Response]) -> int:
    hidden = without_feedback(study, file.plan())
    return sum(response.position in hidden and _had_feedback(response) for response in main)


def _uneven_feedback(study: Study, people: dict[str, ReaderFile]) -> Iterator[str]:
    """A reader who began under an earlier release may have had feedback in one condition and none in another."""
    if study.protocol.common.procedure.feedback == "none" or study.packed:
        return
    for name, file in people.items():
        main = file.responses("main")
        with_feedback = {response.condition for response in main if _had_feedback(response)}
        without = {response.condition for response in main} - with_feedback
        if _count_revealed(study, file, main) and without:
            yield (
                f"{name} had feedback in {', '.join(sorted(with_feedback))} but not in {', '.join(sorted(without))}, "
                "which may bias their comparison."
            )


def _lost_readers(study: Study) -> Iterator[str]:
    """A sitting's sheet is named after its reader's file, and outlasts it."""
    here = {path.stem for path in reader_paths(study.store)}
    with_sheets = {sheet.name.partition(".")[0] for sheet in (study.path / "sittings").glob("reader-*.csv")}
    for stem in sorted(with_sheets - here):
        yield (
            f"responses/{stem}.sqlite is missing, though sittings/ holds that reader's answers, so they are not "
            "counted. Restore the file, or move their sheets out of sittings/ if they are meant to be left out."
        )


def _different_rates(study: Study, people: dict[str, ReaderFile]) -> Iterator[str]:
    exposure = study.protocol.common.procedure.exposure(study.protocol.task)
    if not exposure or exposure.unit != "frames":
        return
    rates = [
        (sitting.get("refresh_hz") or NOMINAL_REFRESH_HZ, name)
        for name, file in people.items()
        for sitting in file.sittings()
    ]
    if not rates:
        return
    (slow, slow_reader), (fast, fast_reader) = min(rates), max(rates)
    if fast / slow > _SAME_RATE:
        yield (
            f"Screens ran at different refresh rates, so {exposure} lasted {1000 * exposure.amount / slow:.0f} ms "
            f"for {slow_reader} at {slow:.0f} Hz, and {1000 * exposure.amount / fast:.0f} ms for {fast_reader} at "
            f"{fast:.0f} Hz. With procedure.duration_ms, a study has the same times on every screen."
        )


def _pilots_on_study_images(study: Study) -> Iterator[str]:
    for name, file in readers_of(study, pilot=True).items():
        seen = sum(not response.details.get("new_images") for response in file.responses("main"))
        if seen:
            yield f"The pilot '{name}' saw {seen} of the study's own trials, so that person should not be a reader too."
