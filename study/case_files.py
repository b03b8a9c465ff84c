"""Which of the user's files each case was made from. A study doesn't know, so the files are read and matched again."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from readerlab.core.errors import InputError
from readerlab.core.types import Array
from readerlab.protocols.protocol import Protocol
from readerlab.stimuli.io.pool import Pool
from readerlab.stimuli.sources import sources_of
from readerlab.study.exclusions import kept_images
from readerlab.study.folder import Study
from readerlab.study.freezing import withholds_images
from readerlab.study.origins import MISSING, find_by_origin, load_origins, places_by_pixels


def file_table(study: Study, protocol: Protocol) -> pd.DataFrame:
    """A row for each of a study's images that came from a file. The file is blank if `protocol` no longer gives it."""
    names = [name for name in study.conditions if study.protocol.conditions[name].uses_files]
    if not names:
        raise InputError(f"The images of {study.path} were generated, and came from no files.")
    if withholds_images(protocol):
        raise InputError("A study's own protocol doesn't name its files. Give the one that it was made from.")
    sources = sources_of(protocol, allows_misfits=True)
    rows: list[dict[str, Any]] = []
    for name in names:
        pool = sources[name].pool if name in sources else None
        if pool is None:
            raise InputError(f"This protocol has no files for '{name}'. Give the one that {study.path} was made from.")
        for part in dict.fromkeys(batch.part for batch in study.record.conditions[name].batches):
            rows += _rows(study, name, part, pool)
    table = pd.DataFrame(rows)
    if "file" not in table:
        raise InputError(f"This protocol's files hold none of the images of {study.path}.")
    columns = ["condition", "part", "case", "image", "excluded", "file", "frame", "patient"]
    return table[columns].astype({"frame": "Int64"})


def _rows(study: Study, condition: str, part: str, pool: Pool) -> Iterator[dict[str, Any]]:
    places = _places(study, condition, part, pool)
    kept = kept_images(study, condition) if part == "main" else np.ones(places.shape, bool)
    trials, alternatives = np.nonzero(~study.vacant(condition) if part == "main" else kept)
    cases = study.protocol.task.case_names(trials, alternatives[:, None])
    for trial, alternative, case in zip(trials, alternatives, cases.tolist(), strict=True):
        row = {
            "condition": condition,
            "part": part,
            # Practice has no case that could be named in an exclusion.
            "case": case if part == "main" else None,
            "image": int(alternative) + 1,
            "excluded": "no" if kept[trial, alternative] else "yes",
        }
        if places[trial, alternative] != MISSING:
            origin = pool.frame_origins[pool.frame_indices[places[trial, alternative]]]
            patient = (origin.row and origin.row.patient_as_written) or origin.patient
            row |= {"file": origin.file, "frame": origin.frame if origin.in_stack else None, "patient": patient}
        yield row


def _places(study: Study, condition: str, part: str, pool: Pool) -> Array:
    stored = study.record.conditions[condition]
    origins = load_origins(study.store, stored.batches_of(part))
    if origins is not None:
        return find_by_origin(pool, origins)
    places = places_by_pixels(pool, study.path, stored, part)
    if places is None:
        raise InputError(
            f"{study.path} has no record of the files of '{condition}'. "
            "Run `readerlab stimuli` on it with the original protocol, and then try again."
        )
    return places
