"""What every table of a protocol shares: strict keys, kinds, units and file names."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
    model_serializer,
    model_validator,
)

from readerlab.core.errors import InputError, unknown
from readerlab.protocols.priors import Prior, parse_prior

FileRole = Literal["private", "images", "copy"]
"""How a study keeps a named file: not at all, as bare pixels, or whole."""


@dataclass
class Context:
    """What validation needs from outside a table, and the files that it met."""

    folder: Path = field(default_factory=Path)
    pixel_mm: Any = None
    files: dict[str, FileRole] = field(default_factory=dict)


def spelled(word: Any) -> Any:
    """A keyword in its one spelling: lower case, with hyphens."""
    return re.sub(r"[_ ]", "-", word.strip().lower()) if isinstance(word, str) else word


def _allows(annotation: Any, wanted: Any) -> bool:
    return wanted in (annotation, get_origin(annotation)) or any(_allows(part, wanted) for part in get_args(annotation))


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        checked = {}
        for key, value in table.items():
            if key not in cls.model_fields:
                raise unknown("key", key, cls.model_fields)
            annotation = cls.model_fields[key].annotation
            if isinstance(value, bool) and not _allows(annotation, bool):
                raise InputError(f"'{key}' can't be true or false.")
            checked[key] = spelled(value) if _allows(annotation, Literal) else value
        return checked


class Family(Section):
    """A table whose `kind` picks one subclass. Defining the subclass is all it takes to add a kind."""

    tag: ClassVar[str] = "kind"
    default_kind: ClassVar[str | None] = None

    @model_serializer(mode="wrap")
    def _always_tagged(self, serialise: Any) -> Any:
        return {self.tag: getattr(self, self.tag)} | serialise(self)

    @classmethod
    def members(cls) -> Iterator[tuple[str, type[Family]]]:
        for member in cls.__subclasses__():
            if cls.tag in member.model_fields:
                yield member.model_fields[cls.tag].default, member
            yield from member.members()

    @classmethod
    def pick(cls, table: Any, info: ValidationInfo) -> Any:
        if isinstance(table, str):
            table = {cls.tag: table}
        if not isinstance(table, dict):
            return table
        members = dict(cls.members())
        kind = spelled(table.get(cls.tag, cls.default_kind))
        if kind is None:
            raise InputError(f"'{cls.tag}' is missing. The choices are: {', '.join(members)}.")
        if not isinstance(kind, str) or kind not in members:
            raise unknown(cls.tag, kind, members)
        return members[kind].model_validate(table, context=info.context)


def _in_pixels(value: Any, info: ValidationInfo) -> Any:
    """Turn every "1.5 mm" within a value into pixels."""
    if isinstance(value, dict):
        return {key: _in_pixels(item, info) for key, item in value.items()}
    if isinstance(value, list):
        return [_in_pixels(item, info) for item in value]
    if isinstance(value, str) and (length := re.fullmatch(r"\s*(-?\d*\.?\d+)\s*mm\s*", value, re.IGNORECASE)):
        pixel_mm = info.context.pixel_mm if info.context else None
        if not isinstance(pixel_mm, int | float) or not pixel_mm > 0:
            raise InputError(f"'{value}' needs image.pixel_mm, above 0.")
        return float(length[1]) / pixel_mm
    return value


def _paths(role: FileRole, value: Any, info: ValidationInfo) -> tuple[Path, ...]:
    names = value if isinstance(value, list | tuple) else [value]
    if not names or not all(isinstance(name, str | Path) and str(name) and "\0" not in str(name) for name in names):
        raise InputError("expected the name of a file, a folder or a pattern, or a list of them.")
    context = info.context or Context()
    context.files.update(dict.fromkeys(map(str, names), role))
    return tuple(context.folder / str(name).replace("\\", "/") for name in names)


_as_toml = PlainSerializer(lambda prior: prior.as_toml())
_as_names = PlainSerializer(lambda paths: [path.name for path in paths])
_millimetres = BeforeValidator(_in_pixels)

Positive = Annotated[float, Field(gt=0, lt=1e15)]
NonNegative = Annotated[float, Field(ge=0, lt=1e15)]
Length = Annotated[float, Field(gt=0, le=1e4), _millimetres]
Distance = Annotated[float, Field(ge=0, le=1e4), _millimetres]
Parameter = Annotated[Prior, PlainValidator(lambda value: parse_prior(value)), _as_toml]
PositiveParameter = Annotated[Prior, PlainValidator(lambda value: parse_prior(value, positive=True)), _as_toml]
PositionParameter = Annotated[Parameter, _millimetres]
SizeParameter = Annotated[PositiveParameter, _millimetres]
PatientFiles = Annotated[tuple[Path, ...], PlainValidator(partial(_paths, "private")), _as_names]
ImageFiles = Annotated[tuple[Path, ...], PlainValidator(partial(_paths, "images")), _as_names]
DataFile = Annotated[tuple[Path, ...], PlainValidator(partial(_paths, "copy")), _as_names]


def about(description: str, default: Any = ..., **rules: Any) -> Any:
    """A field with the line that the protocol reference prints for it."""
    return Field(default, description=description, **rules)
