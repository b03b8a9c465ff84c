"""The key of a model observer's result: a hash of the content of everything that it depends on.

Every setting enters the key unless it is left out here by name, so a new one can't be forgotten.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np

from readerlab import __version__
from readerlab.core import limits
from readerlab.protocols.observers import ScoresSettings
from readerlab.protocols.section import DataFile, Section
from readerlab.study.folder import Study
from readerlab.study.observer_twin import unprocessed_twin

_NOT_SEEN_BY_OBSERVERS = {"name", "description", "procedure", "simulation", "fit"}
"""The study-wide settings that change no observer's result."""
_PATIENT_SOURCES = {"images", "background"}
"""A study keeps the images cut from these, which `content_id` covers, and not the files."""


def result_key(study: Study, condition: str, observer: str) -> str:
    """The key of one observer in one condition. Files count by what they hold, and never by their names."""
    protocol = study.protocol
    imaging = protocol.conditions[condition]
    settings = imaging.observers[observer]
    sources = _PATIENT_SOURCES if imaging.uses_files else set()
    parts: dict[str, Any] = {
        "version": __version__,
        "names": [condition, observer],  # They seed the internal noise.
        "images": study.content_id(condition),
        "window": asdict(study.window(condition)),
        "ranges": [study.response_ranges, study.supports],
        "study": _content(protocol.common, without={"costs", *_NOT_SEEN_BY_OBSERVERS}),
        "condition": _content(imaging, without={"observers", *sources}),
        "observer": _content(settings),
    }
    if imaging.uses_files:
        parts["folds"] = _earlier_patients(study, condition)
    if unprocessed_twin(study, condition):  # It shows what the processing does to a signal.
        parts["twin"] = True
    if imaging.uses_files or isinstance(settings, ScoresSettings):  # Nothing is learned from an excluded image.
        parts["excluded"] = np.flatnonzero(~study.kept(condition)).tolist()
    if settings.uses_costs:
        parts["costs"] = [_content(protocol.common.costs), protocol.costs.estimate]
    return _hash(json.dumps(parts, sort_keys=True).encode())


def _earlier_patients(study: Study, condition: str) -> list[str]:
    """Hashes of the patients in the conditions before this one, whose folds it keeps."""
    earlier = [study.patients(name) for name in study.conditions[: study.conditions.index(condition)]]
    return list(dict.fromkeys(_hash(patients.tobytes()) for patients in earlier if patients is not None))


def _content(section: Section, without: Collection[str] = ()) -> dict[str, Any]:
    """A table's settings as plain values, with a hash in place of each list of files."""
    content = section.model_dump(mode="json", exclude=set(without))
    for name, value in section:
        if name in without:
            continue
        if isinstance(value, Section):
            content[name] = _content(value)
        elif isinstance(value, tuple) and value and isinstance(value[0], Section):
            content[name] = [_content(part) for part in value]
        elif isinstance(value, tuple) and value and isinstance(value[0], Path):
            holds_data = get_type_hints(type(section), include_extras=True)[name] == DataFile
            content[name] = [_hash_of_file(path) for path in value] if holds_data else _hash_of_images(value)
    return content


def _hash_of_file(path: Path) -> str:
    limits.require_file(path, limits.TABLE_BYTES)
    return _hash(path.read_bytes())


def _hash_of_images(paths: tuple[Path, ...]) -> str:
    """By their pixels, since a path may be a folder, a pattern, or a header whose pixels are in another file."""
    from readerlab.stimuli.io.reading import read_stack  # Slow to import, and seldom needed.

    images = np.ascontiguousarray(read_stack(paths), float)
    return _hash(str(images.shape).encode() + images.tobytes())


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]
