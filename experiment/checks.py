"""What would stop a study from being read. `stimuli` asks before anyone reads, and `run` asks again."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Collection, Mapping

import numpy as np

from readerlab.core.errors import InputError, unknown
from readerlab.core.text import clean_name, name_key
from readerlab.core.types import Values
from readerlab.experiment.calibration import check_calibration
from readerlab.experiment.screens import UNEVEN_ROWS_FROM
from readerlab.protocols.condition import Condition
from readerlab.protocols.priors import Choice
from readerlab.protocols.procedure import Procedure
from readerlab.protocols.protocol import Protocol
from readerlab.protocols.tables import check_name
from readerlab.study.exclusions import counted_readers, exclusions_in_force
from readerlab.study.folder import Study
from readerlab.study.responses import SIMULATED, readers_of
from readerlab.study.sharing import sharing_cases


def check_readable(protocol: Protocol, trials: Mapping[str, int], truths: Mapping[str, Values]) -> None:
    """Refuse a protocol that nobody could read, given each condition's number of main trials and their truth."""
    procedure = protocol.common.procedure
    for name, condition in protocol.conditions.items():
        check_groups(procedure, trials[name])
        check_aids(procedure, condition, truths[name])
        _check_viewing(procedure, condition)
        _check_gap(protocol, name, trials[name])
    check_calibration(protocol)
    if procedure.readers and len(procedure.readers) < procedure.split_plot:
        raise InputError(
            f"procedure.split_plot makes {procedure.split_plot} groups, but procedure.readers lists only "
            f"{len(procedure.readers)}, so some cases would never be read. Use fewer groups, or list more readers."
        )
    for place, reader in enumerate(procedure.readers):
        _check_id(protocol, reader)
        twin = _look_alike(reader, procedure.readers[:place])
        if twin:
            raise InputError(
                f"procedure.readers has both '{twin}' and '{reader}', which are easily mistaken for each other. "
                "List each reader once, with a clearly different ID."
            )


def check_groups(procedure: Procedure, trials: int) -> None:
    """Refuse a split plot in which a group would have nothing to read."""
    if procedure.split_plot > trials:
        raise InputError(
            f"procedure.split_plot makes {procedure.split_plot} groups from only {trials} trials. "
            "Use fewer groups or more trials."
        )


def _check_viewing(procedure: Procedure, condition: Condition) -> None:
    display, geometry = condition.display, condition.geometry
    if display.cine and not geometry.is_volume:
        raise InputError("display.cine plays the slices of a volume, but these images have none. Leave it out.")
    if not procedure.exposure(condition.task):
        return
    if geometry.has_depth:
        raise InputError(
            "Volumes can't be timed or shown in intervals. To set the pace at which their slices are seen, "
            "use display.cine with scroll = false."
        )
    if display.tools or display.presets:
        raise InputError("Timed images go before they could be adjusted. Leave out display.tools and display.presets.")
    if procedure.go_back:
        raise InputError("procedure.go_back would show timed images twice. Leave out one or the other.")


def _check_gap(protocol: Protocol, name: str, trials: int) -> None:
    procedure, condition = protocol.common.procedure, protocol.conditions[name]
    is_read_in_halves = condition.uses_files and condition.task.images_shown == 1
    comes_twice = procedure.repeats or is_read_in_halves or sharing_cases(protocol, name)
    cases = trials // procedure.split_plot
    if condition.task.images_shown == 1 and not condition.uses_files:
        cases *= 2
    if comes_twice and procedure.min_gap >= cases:
        raise InputError(
            f"procedure.min_gap is {procedure.min_gap}, but a reader has only {cases} cases in a condition. "
            f"Use a gap of at most {cases - 1}, or more trials."
        )


def check_aids(procedure: Procedure, condition: Condition, truth: Values) -> None:
    """Refuse a reference picture or cues that a condition has no signal for."""
    if procedure.reference and not condition.signal:
        raise InputError("procedure.reference needs a [signal] to draw. Describe the signal, or leave out `reference`.")
    if procedure.cues and not possible_places(condition, truth):
        raise InputError(
            "procedure.cues needs a signal that is in the same place in every image. "
            "Give its x and y, or leave out `cues`."
        )


def check_exact_pixels(condition: Condition, is_resizable: bool) -> None:
    """Refuse a fixed zoom at which oblong pixels could keep their proportions only by being interpolated."""
    row = condition.zoom * condition.row_height
    if is_resizable or row >= UNEVEN_ROWS_FROM or math.isclose(row, round(row)):
        return
    raise InputError(
        f"These pixels aren't square, and at zoom {condition.zoom} a row would take {row:.3g} screen pixels, so "
        "they can't be shown both exactly and in proportion. For exact pixels, set display.zoom to "
        f"{math.ceil(UNEVEN_ROWS_FROM / condition.row_height)} or more. For interpolated ones, set display.fit = true."
    )


def possible_places(condition: Condition, truth: Values, prefix: str = "") -> list[dict[str, float]]:
    """Where the signal can be. It is empty unless the places are few, and so tell nothing about any one trial.

    The prefix `phi_` asks this of the absent class's signal.
    """
    axes = condition.geometry.axes
    along_axes: list[Collection[float]] = []
    for axis in axes:
        if condition.images:
            values = np.unique(truth.get(prefix + axis, [])).tolist()
            along_axes.append(values if len(values) == 1 else [])
        else:
            prior = condition.priors().get(prefix + axis)
            along_axes.append(prior.values if isinstance(prior, Choice) else [])
    return [dict(zip(axes, place, strict=True)) for place in itertools.product(*along_axes)]


def stored_id(protocol: Protocol, typed: str, started: Collection[str], pilot: bool = False) -> str:
    """The ID under which a reader's answers go, given the IDs that have `started` reading.

    Differences that nobody can see are ignored. An ID is refused if it is reserved, is not listed in the protocol, or
    is easily mistaken for another.
    """
    listed = protocol.common.procedure.readers
    known = [*started, *listed]
    same = [other for other in known if clean_name(other) == clean_name(typed)]
    reader = typed if typed in known else next(iter(same), clean_name(typed))
    if reader not in started:
        _check_id(protocol, reader)
    if listed and not pilot and reader not in listed:
        raise unknown("reader", reader, listed)
    twin = _look_alike(reader, started)
    if twin and reader not in known:
        raise InputError(
            f"This study has a reader '{twin}'. Use that ID to go on, or a clearly different one for a new reader."
        )
    return reader


def refuse_excluded(study: Study, reader: str) -> None:
    """Raise if a reader is excluded, since their time would go on answers that count nowhere."""
    if any(exclusion.reader == reader for exclusion in exclusions_in_force(study)):
        raise InputError(
            f"Reader '{reader}' is excluded from this study. To let them go on, "
            f"run `readerlab exclude {study.path} --reader {reader} --undo`."
        )


def taken_places(study: Study, pilot: bool) -> set[int]:
    """The places in the counterbalancing that people hold. An excluded reader's is free, to restore the balance."""
    files = readers_of(study, pilot) if pilot else counted_readers(study)
    return {file.number for file in files.values() if file.kind != "simulated"}


def _check_id(protocol: Protocol, reader: str) -> None:
    check_name("reader", reader)
    observers = [name for condition in protocol.conditions.values() for name in condition.observers]
    if reader.casefold().startswith(SIMULATED) or name_key(reader) in map(name_key, (*observers, "pooled")):
        raise InputError(f"The reader ID '{reader}' is kept for a model or a simulated reader. Choose another.")


def _look_alike(reader: str, others: Collection[str]) -> str | None:
    return next((other for other in others if _likeness(other) == _likeness(reader)), None)


def _likeness(reader: str) -> str:
    """The same for IDs that differ only in letter case, accents, spaces, punctuation or leading zeros."""
    return re.sub(r"[\W_]|(?<!\d)0+(?=\d)", "", name_key(reader)) or reader
