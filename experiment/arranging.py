"""What each condition's trials need room for, and how their images may be viewed."""

from __future__ import annotations

from collections.abc import Mapping

from readerlab.experiment.answer import Answer
from readerlab.experiment.checks import check_exact_pixels
from readerlab.experiment.fields import SAMPLE_LABEL, field_of, sampled_signal
from readerlab.experiment.pictures import ConditionPictures
from readerlab.experiment.screens import Arrangement, Example, Field, Preset
from readerlab.protocols.protocol import Protocol
from readerlab.protocols.signals import bare_name
from readerlab.stimuli.display import Window


def arrange(protocol: Protocol, sources: Mapping[str, ConditionPictures]) -> dict[str, Arrangement]:
    """Each condition's arrangement."""
    task, procedure = protocol.task, protocol.common.procedure
    signal_widths = [
        signal.shape.shape[1] * source.condition.zoom
        for source in sources.values()
        for signal in source.aids.signals.values()
    ]
    signal_width = max(signal_widths, default=0)
    asks_contrast = any(bare_name(name) == "amplitude" for name in task.asked)
    arrangements = {}
    for name, source in sources.items():
        display, geometry, aids = source.condition.display, source.condition.geometry, source.aids
        check_exact_pixels(source.condition, aids.is_resizable)
        arrangements[name] = Arrangement(
            images=task.images_shown,
            shape=list(geometry.shape),
            row_height=source.condition.row_height,
            zoom=source.condition.zoom,
            fit=aids.fit,
            tools=aids.tools,
            presets=[Preset(name=title, low=low, high=high) for title, (low, high) in aids.presets.items()],
            scroll=geometry.has_depth and display.scroll,
            cine_hz=display.cine if geometry.has_depth else None,
            start_slice=_start_slice(source),
            in_turn=task.in_turn,
            questions=_all_questions(source),
            reference_width=signal_width if procedure.reference else 0,
            sample_width=signal_width if asks_contrast else 0,
            cues=aids.places + aids.absent_places if procedure.cues else [],
        )
    return arrangements


def _start_slice(source: ConditionPictures) -> int:
    """A cine plays from the first slice. Otherwise it is the signal's, if that never changes, or the middle one."""
    if source.condition.display.cine:
        return 0
    return round(source.usual_place.get("z", 0))


def _all_questions(source: ConditionPictures) -> list[Field]:
    answer = Answer(source.task, source.condition.geometry, source.study.response_ranges, seed="")
    if source.task.asks_choice:
        answer.choose(0)
    if source.task.has_free_marks:
        answer.add_mark()
    fields = []
    for item in answer.items:
        if item.question.is_mark:
            continue
        field, signal = field_of(answer, item, source), sampled_signal(item, source)
        if signal:
            picture = source.picture("", signal.shape, Window(0, 255))
            field["sample"] = Example(picture=picture, label=SAMPLE_LABEL, outline=None)
        fields.append(field)
    return fields
