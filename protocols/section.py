"""What every table of a protocol shares: strict keys, kinds, units, file names and plain error messages."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    model_serializer,
    model_validator,
)

from readerlab.core.errors import InputError, unknown
from readerlab.core.geometry import AXES
from readerlab.protocols.priors import Prior, parse_prior

FileRole = Literal["private", "images", "copy"]
"""How a study keeps a named file: not at all, as bare pixels, or whole."""

_MILLIMETRES = re.compile(r"\s*(-?\d*\.?\d+)\s*mm\s*", re.IGNORECASE)


@dataclass
class LoadingContext:
    """What validation needs from outside a table, and the files that it met."""

    folder: Path = field(default_factory=Path)
    pixel_mm: float | tuple[float, ...] | None = None
    files: dict[str, FileRole] = field(default_factory=dict)


def spelled(word: Any) -> Any:
    """A keyword in its one spelling: lower case, with hyphens. Anything but text is left for validation to refuse."""
    if not isinstance(word, str):
        return word
    return re.sub(r"[_ ]", "-", word.strip().lower())


def about(description: str, default: Any = ..., **rules: Any) -> Any:
    """A field with the line that the protocol reference prints for it."""
    return Field(default, description=description, **rules)


class Section(BaseModel):
    """A table of a protocol. It refuses unknown keys, and can't be changed."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        checked = {}
        for key, value in table.items():
            if key == "process" and key not in cls.model_fields:
                # In TOML, a line at the end of a file belongs to the last table.
                raise InputError("'process' goes at the top of the protocol, above every [table], or in a condition.")
            if key not in cls.model_fields:
                raise unknown("key", key, cls.model_fields)
            annotation = cls.model_fields[key].annotation
            # pydantic would take `true` for the number 1.
            if isinstance(value, bool) and not _allows(annotation, bool):
                raise InputError(f"'{key}' can't be true or false.")
            checked[key] = spelled(value) if _allows(annotation, Literal) else value
        return checked


def _allows(annotation: Any, wanted: Any) -> bool:
    """Whether a type annotation mentions `wanted` at any depth."""
    if wanted in (annotation, get_origin(annotation)):
        return True
    return any(_allows(part, wanted) for part in get_args(annotation))


class Family(Section):
    """A table whose `kind` picks one subclass. Defining the subclass is all it takes to add a kind."""

    tag: ClassVar[str] = "kind"
    """The key that names the kind."""
    default_kind: ClassVar[str | None] = None

    @property
    def kind_name(self) -> str:
        """The kind, as a protocol names it."""
        return getattr(self, self.tag)

    @model_serializer(mode="wrap")
    def _always_tagged(self, serialise: Callable[[Self], dict[str, Any]]) -> Any:
        """Each subclass's kind is its default, which `exclude_defaults` would otherwise drop."""
        return {self.tag: self.kind_name} | serialise(self)

    @classmethod
    def kinds(cls) -> dict[str, type[Self]]:
        """The subclasses that a protocol can name, by that name."""
        kinds = {}
        for subclass in cls.__subclasses__():
            if cls.tag in subclass.model_fields:
                kinds[subclass.model_fields[cls.tag].default] = subclass
            kinds.update(subclass.kinds())
        return kinds

    @classmethod
    def pick(cls, table: Any, info: ValidationInfo) -> Any:
        """Validate a table as the kind that it names. A bare word stands for that kind with its defaults."""
        if isinstance(table, str):
            table = {cls.tag: table}
        if not isinstance(table, dict):
            return table
        kinds = cls.kinds()
        kind = spelled(table.get(cls.tag, cls.default_kind))
        if kind is None:
            raise InputError(f"'{cls.tag}' is missing. The choices are: {', '.join(kinds)}.")
        if not isinstance(kind, str) or kind not in kinds:
            raise unknown(cls.tag, kind, kinds)
        return kinds[kind].model_validate(table, context=info.context)


AnySection = TypeVar("AnySection", bound=Section)


def validate(section: type[AnySection], table: Any, context: LoadingContext | None = None) -> AnySection:
    """A table as a section, or an `InputError` that names its first mistake."""
    try:
        return section.model_validate(table, context=context)
    except ValidationError as error:
        raise InputError(_first_mistake(error)) from None


def _first_mistake(error: ValidationError) -> str:
    mistake = error.errors()[0]
    if mistake["type"] == "value_error":
        cause = str(mistake["ctx"]["error"])
    elif mistake["type"] == "missing":
        cause = "a value is missing."
    elif mistake["type"] in ("model_type", "dict_type"):
        cause = f"expected a table, not {str(mistake['input'])[:60]!r}."
    else:
        rule = mistake["msg"].replace("Input should", "should").replace("tuple", "list")
        cause = f"{rule}, not {repr(mistake['input'])[:60]}."
        if mistake["type"] in ("less_than_equal", "too_long", "string_too_long"):
            cause += " That is past the limit."
    key = ".".join(part for part in mistake["loc"] if isinstance(part, str))
    return f"{key}: {cause}" if key else cause


def millimetres_in(value: Any) -> float | None:
    """The number in a length such as "1.5 mm". None for any other value."""
    length = _MILLIMETRES.fullmatch(value) if isinstance(value, str) else None
    return float(length[1]) if length else None


def _in_pixels(axis: str, value: Any, info: ValidationInfo) -> Any:
    """Turn every "1.5 mm" within a value into pixels along an axis."""
    if isinstance(value, dict):
        return {key: _in_pixels(axis, item, info) for key, item in value.items()}
    if isinstance(value, list):
        return [_in_pixels(axis, item, info) for item in value]
    length = millimetres_in(value)
    if length is None:
        return value
    pixel_mm = info.context.pixel_mm if info.context else None
    if pixel_mm is None:
        raise InputError(f"'{value}' needs image.pixel_mm, above 0.")
    if not isinstance(pixel_mm, tuple):
        return length / pixel_mm
    sides = dict(zip(reversed(AXES), reversed(pixel_mm), strict=False))
    if axis not in sides:
        raise InputError(f"'{value}' needs the distance between slices, as the first of three in image.pixel_mm.")
    return length / sides[axis]


def _paths(role: FileRole, value: Any, info: ValidationInfo) -> tuple[Path, ...]:
    """One name or a list of them, as paths from the protocol's folder. The context notes each one's role."""
    names = value if isinstance(value, list | tuple) else [value]
    if not names or not all(_is_file_name(name) for name in names):
        raise InputError("expected the name of a file, a folder or a pattern, or a list of them.")
    context = info.context or LoadingContext()
    for name in names:
        context.files[str(name)] = role
    return tuple(context.folder / str(name).replace("\\", "/") for name in names)


def _is_file_name(name: Any) -> bool:
    return isinstance(name, str | Path) and str(name) != "" and "\0" not in str(name)


_as_toml = PlainSerializer(lambda prior: prior.as_toml())
_as_names = PlainSerializer(lambda paths: [path.name for path in paths])
_millimetres = BeforeValidator(partial(_in_pixels, "x"))
_millimetres_along_y = BeforeValidator(partial(_in_pixels, "y"))
_millimetres_along_z = BeforeValidator(partial(_in_pixels, "z"))

# The types of a table's keys.
Positive = Annotated[float, Field(gt=0, lt=1e15)]
NonNegative = Annotated[float, Field(ge=0, lt=1e15)]
Length = Annotated[float, Field(gt=0, le=1e4), _millimetres]
Distance = Annotated[float, Field(ge=0, le=1e4), _millimetres]
Parameter = Annotated[Prior, PlainValidator(lambda value: parse_prior(value)), _as_toml]
PositiveParameter = Annotated[Prior, PlainValidator(lambda value: parse_prior(value, positive=True)), _as_toml]
ColumnParameter = Annotated[Parameter, _millimetres]
RowParameter = Annotated[Parameter, _millimetres_along_y]
SliceParameter = Annotated[Parameter, _millimetres_along_z]
SizeParameter = Annotated[PositiveParameter, _millimetres]
DepthParameter = Annotated[PositiveParameter, _millimetres_along_z]
PatientFiles = Annotated[tuple[Path, ...], PlainValidator(partial(_paths, "private")), _as_names]
ImageFiles = Annotated[tuple[Path, ...], PlainValidator(partial(_paths, "images")), _as_names]
DataFile = Annotated[tuple[Path, ...], PlainValidator(partial(_paths, "copy")), _as_names]
