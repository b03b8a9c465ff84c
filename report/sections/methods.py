"""The methods text, and under it every setting, for those who want to repeat the study."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd
import tomli_w

from readerlab.report.contents import ReportContents
from readerlab.report.methods.images import image_sentences
from readerlab.report.methods.observers import fit_sentences, observer_sentences
from readerlab.report.methods.readers import reader_sentences
from readerlab.report.methods.statistics import measure_sentences, statistics_paragraphs
from readerlab.report.parts import Note, Paragraph, Part, ReportTable, Subheading, Verbatim
from readerlab.report.section import METHODS, section
from readerlab.report.wording import BLANK
from readerlab.study.changes import change_sentences
from readerlab.study.folder import Study


def _paragraphs(title: str, *paragraphs: Iterable[str]) -> Iterator[Part]:
    """Those that have any sentences, under a title."""
    texts = [words for sentences in paragraphs if (words := " ".join(sentences))]
    if texts:
        yield Subheading(title)
        yield from map(Paragraph, texts)


@section(METHODS, position=110)
def on_images(contents: ReportContents) -> Iterator[Part]:
    """The paragraph on conditions and images."""
    if contents.study:
        yield from _paragraphs("Images", image_sentences(contents.study))


@section(METHODS, position=111)
def on_readers(contents: ReportContents) -> Iterator[Part]:
    """The paragraphs on readers, and on what was added, withdrawn and excluded while the study ran."""
    changes = change_sentences(contents.study) if contents.study else []
    yield from _paragraphs("Reading", reader_sentences(contents), changes)
    if contents.readers and contents.panel.averaged == "human":
        yield Note(
            "Add what only you know: who the readers were and their experience, how any real images and their truth "
            "were obtained, the display and the room's light, and any ethical approval."
        )


@section(METHODS, position=112)
def on_observers(contents: ReportContents) -> Iterator[Part]:
    """The paragraphs on model observers and fits."""
    fits = fit_sentences(contents.fits.method) if contents.fits and contents.fits.method else ()
    heading = "Model observers" if contents.dataset.table.reference is None else "Outside the readers' mean"
    yield from _paragraphs(heading, observer_sentences(contents), fits)


@section(METHODS, position=112)
def on_measures(contents: ReportContents) -> Iterator[Part]:
    """The paragraph on measures and costs."""
    yield from _paragraphs("Figures of merit", measure_sentences(contents))


@section(METHODS, position=114)
def on_statistics(contents: ReportContents) -> Iterator[Part]:
    """The paragraphs on tests, intervals and software."""
    yield from _paragraphs("Statistical analysis", *statistics_paragraphs(contents))


@section("Settings", position=120)
def records(contents: ReportContents) -> Iterator[Part]:
    """Folded away: the settings, the sittings and the protocol."""
    study = contents.study
    if not study:
        return
    settings = _settings(contents, study)
    caption = "Every setting, defaults included."
    if len(study.conditions) > 1:
        caption += f" Other conditions list only where they differ from {study.conditions[0]}."
    yield ReportTable("settings", _by_table(settings), settings, f"{caption} The CSV has a row for each.", folded=True)

    rows = []
    for reader, file in contents.reader_files.items():
        if file.kind == "human":
            for details in file.sittings():
                rows.append({"reader": reader} | {key: _text(details[key]) for key in details if key != "lookup"})
    if rows:
        sittings = pd.DataFrame(rows).fillna(BLANK)
        yield ReportTable("sittings", sittings, sittings, "Each sitting's display and software.", folded=True)
    log = _log(study)
    yield ReportTable("log", log, log, "What was done to the study, with times in UTC.", folded=True)
    yield Verbatim("The protocol, as the study keeps it.", tomli_w.dumps(study.protocol.table))


def _log(study: Study) -> pd.DataFrame:
    rows = []
    for entry in study.log():
        details = {key: value for key, value in entry.items() if key not in ("time", "action", "readerlab") and value}
        rows.append((entry["time"][:16].replace("T", " "), entry["action"], _text(details)))
    return pd.DataFrame(rows, columns=["time", "action", "details"])


def _settings(contents: ReportContents, study: Study) -> pd.DataFrame:
    common = study.protocol.common.model_dump(exclude_none=True)
    common |= {"response_range": study.response_ranges, "made_with": study.record.versions, "id": study.record.id}
    rows = [("study", key, value) for key, value in _dotted(common).items()]
    by_condition = {name: _condition_settings(contents, study, name) for name in study.conditions}
    first = study.conditions[0]
    for name, settings in by_condition.items():
        for key, value in settings.items():
            if name == first or value != by_condition[first].get(key):
                rows.append((name, key, value))
    return pd.DataFrame(rows, columns=["applies to", "setting", "value"])


def _by_table(settings: pd.DataFrame) -> pd.DataFrame:
    """A row for each of the protocol's tables, since a row for each setting would fill pages."""
    grouped: dict[tuple[str, str], list[str]] = {}
    for owner, setting, value in settings.itertuples(index=False):
        table, _, key = setting.rpartition(".")
        grouped.setdefault((owner, table), []).append(f"{key} = {value}")
    rows = []
    for (owner, table), pairs in grouped.items():
        heading = f"[{table}] " if table else ""
        rows.append((owner, heading + "; ".join(pairs)))
    return pd.DataFrame(rows, columns=["applies to", "settings"])


def _condition_settings(contents: ReportContents, study: Study, name: str) -> dict[str, str]:
    """What the protocol says, and what was settled where it is silent."""
    condition, window = study.protocol.conditions[name], study.window(name)
    settings = condition.model_dump(exclude_none=True)
    settings["noise"] = dict(enumerate(settings["noise"]))
    settings["display"] |= {"zoom": condition.zoom, "black_and_white": (window.low, window.high)}
    settings["task"]["trials"] = study.trials(name)
    for (condition_name, observer), observation in contents.dataset.observations.items():
        if condition_name == name:
            settings["observers"].setdefault(observer, {}).update(observation.method.as_dict())
    return _dotted(settings)


def _dotted(table: Mapping[Any, Any], prefix: str = "") -> dict[str, str]:
    """Nested tables as text under dotted keys, as a protocol can write them."""
    flat = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat.update(_dotted(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = _text(value)
    return flat


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_text(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return f"[{', '.join(_text(item) for item in value)}]"
    return f"{value:.6g}" if isinstance(value, float) else str(value)
