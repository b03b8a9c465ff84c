"""Dataclasses that hold arrays, as NumPy archives: observers' results, and stations' plans and keys."""

from __future__ import annotations

import json
import zipfile
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import ConfigDict, TypeAdapter

from readerlab.core.disk import replacing
from readerlab.core.types import Array

Kind = TypeVar("Kind")


def save_dataclass(path: Path, value: Any) -> None:
    """Store a dataclass, such as an `ObserverResult`, as JSON with its arrays beside it. Nothing is pickled."""
    arrays: dict[str, Any] = {}

    def set_aside(array: Array) -> dict[str, str]:
        name = str(len(arrays))
        arrays[name] = array
        return {"$array": name}

    text = json.dumps(asdict(value), default=set_aside)
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, record=text, **arrays)


def load_dataclass(path: Path, kind: type[Kind]) -> Kind | None:
    """What `save_dataclass` stored. None for a file that is missing or damaged."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:

            def put_back(fields: dict[str, Any]) -> Any:
                return stored[fields["$array"]][()] if "$array" in fields else fields

            fields = json.loads(stored["record"].item(), object_hook=put_back)
        optional: Any = kind | None
        return _validator(optional).validate_python(fields)
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None


@cache
def _validator(kind: Any) -> TypeAdapter[Any]:
    """`kind` is a union, since Pydantic takes no configuration for a bare dataclass."""
    return TypeAdapter(kind, config=ConfigDict(arbitrary_types_allowed=True))
