"""Prints docs/protocol.md from the schema: python scripts/protocol_reference.py > docs/protocol.md"""

import inspect
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from readerlab.protocols import (
    backgrounds,
    costs,
    display,
    fitting,
    imports,
    observers,
    procedure,
    protocol,
    signals,
    tasks,
)
from readerlab.protocols.priors import Prior
from readerlab.protocols.section import Family, Section

INTRODUCTION = """# Protocol reference

A protocol is a TOML file. `readerlab new` lists ready-made ones to start from. Keys and keywords take any letter
case, and an unknown key is an error. This page is generated from the schema by `scripts/protocol_reference.py`.

x is the column and y the row, from the centre of the top-left pixel. Lengths are in pixels, or with `image.pixel_mm`
can be written as `"1.5 mm"`. Estimates, costs and results are always in pixels. File names start at the protocol's
own folder.

## Priors

Any parameter of a signal takes one of these.

| Form | Meaning |
|---|---|
| `3.0` | Fixed |
| `{ uniform = [2, 6] }` | Uniform |
| `{ log_uniform = [1, 8] }` | Uniform in its logarithm |
| `{ normal = [4, 1] }` | Mean and SD. Add `limits = [a, b]` to cut it. Sizes are cut at 0, and positions at the edges |
| `{ choice = [2, 4, 8] }` | One of these. Add `weights = [2, 1, 1]` to favour some |

## Conditions and sweeps

A condition lists what it changes: any key of `image`, `background`, `noise`, `signal`, `absent_signal`, `images`,
`difficulty`, `display` or `observers`, and `task.trials`. A sweep makes a condition for every combination of values,
within each named condition. Without either, there is one condition, named `default`. In a noise mixture, a
change goes to the one part of its kind; a list replaces the whole mixture.

```toml
[conditions.full-dose]

[conditions.half-dose]
noise.sigma = 28.3

[sweep]
image.blur = [0, 1, 2]
```

## Cost expressions

They hold numbers, `+ - * / ^`, comparisons (worth 1 or 0), `and`, `or`, `not`, `a if test else b`, `pi`, and the
functions `abs sqrt exp log sin cos min max hypot where`. They can't run code. A cost may use the estimates that go
with its decision and the truth of its class: `estimate_phi_P` for an "absent" decision, and `true_phi_P` for a
signal-absent image.
"""
TABLES: dict[str, type[Section]] = {
    "Top-level keys": protocol.Common,
    "`[image]`": protocol.Image,
    "`[background]`": backgrounds.Background,
    "`[noise]`": backgrounds.Noise,
    "Spectra": backgrounds.Spectrum,
    "`[signal]` and `[absent_signal]`": signals.Signal,
    "`[images]`": imports.ImportedImages,
    "`[difficulty]`": observers.Difficulty,
    "`[task]`": tasks.Task,
    "`[costs]`": costs.Costs,
    "`[procedure]`": procedure.Procedure,
    "`[procedure.practice]`": procedure.Practice,
    "`[procedure.adaptive]`": procedure.Adaptive,
    "`[display]`": display.Display,
    "`[observers.NAME]`": observers.ObserverSettings,
    "`[simulation]`": fitting.Simulation,
    "`[fit]`": fitting.Fitting,
}


def keywords(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [word for part in get_args(annotation) for word in keywords(part)]


def default_of(field: FieldInfo) -> str:
    value = field.default.as_toml() if isinstance(field.default, Prior) else field.default
    if field.is_required() or value in (None, "", (), {}):
        return "required" * field.is_required()
    text = repr(list(value) if isinstance(value, tuple) else value).replace("'", '"')
    return f"`{text.lower()}`"


def key_table(section: type[Section], without: set[str]) -> Iterator[str]:
    fields = {name: field for name, field in section.model_fields.items() if field.description and name not in without}
    yield from ("", "| Key | Default | Meaning |", "|---|---|---|") if fields else ()
    for name, field in fields.items():
        choices = ", ".join(f"`{word}`" for word in keywords(field.annotation))
        yield f"| `{name}` | {default_of(field)} | {field.description}{f' Choices: {choices}.' * bool(choices)} |"


def lines() -> Iterator[str]:
    yield INTRODUCTION.rstrip()
    for heading, section in TABLES.items():
        yield from ("", f"## {heading}", "", inspect.getdoc(section) or "", *key_table(section, set()))
        for kind, member in section.members() if issubclass(section, Family) else ():
            title = f'### `{member.tag} = "{kind}"`' + " (the default)" * (kind == member.default_kind)
            yield from ("", title, "", inspect.getdoc(member) or "", *key_table(member, set(section.model_fields)))


if __name__ == "__main__":
    print("\n".join(lines()))
