"""Prints docs/protocol.md from the schema: python scripts/protocol_reference.py > docs/protocol.md"""

import inspect
import json
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from readerlab.protocols import (
    backgrounds,
    condition,
    costs,
    display,
    extra_questions,
    fitting,
    imports,
    noise,
    observers,
    procedure,
    processing,
    protocol,
    questions,
    signals,
    spectra,
    tasks,
)
from readerlab.protocols.priors import Prior
from readerlab.protocols.section import Family, Section

INTRODUCTION = """# Protocol reference

A protocol is a TOML file. `readerlab new` lists ready-made ones to start from. Keys and keywords take any letter
case, and an unknown key is an error. This page is generated from the schema by `scripts/protocol_reference.py`.

x is the column, y the row and z the slice, from the centre of the first pixel. Lengths are in pixel widths, or with
`image.pixel_mm` can be written as `"1.5 mm"`. Estimates and costs are always in pixels. File names start at the
protocol's own folder.

## Priors

Any parameter of a signal takes one of these.

| Form | Meaning |
|---|---|
| `3.0` | Fixed |
| `{ uniform = [2, 6] }` | Uniform |
| `{ log_uniform = [1, 8] }` | Uniform in its logarithm |
| `{ normal = [4, 1] }` | Mean and SD. Add `limits = [a, b]` to cut it. Sizes are cut at 0, and positions at the edges |
| `{ choice = [2, 4, 8] }` | One of these. Add `weights = [2, 1, 1]` to favour some |

## Conditions, factors and sweeps

A condition lists what it changes: any key of `image`, `background`, `noise`, `signal`, `absent_signal`, `images`,
`process`, `difficulty`, `display` or `observers`, and `task.trials`. A sweep makes a condition for every combination
of values, within each named condition. Without either, there is one condition, named `default`. In a noise mixture, a
change goes to the one part of its kind; a list replaces the whole mixture.

```toml
[conditions.full-dose]

[conditions.half-dose]
noise.sigma = 28.3

[sweep]
image.blur = [0, 1, 2]
```

A factor is a label, such as a dose, by which conditions are [compared](algorithms.md). Swept keys are factors. A
condition can state its own, as `factors = { recon = "fbp", dose = 25 }`. Or each factor can list its levels with what
they change, which makes a condition for every combination.

```toml
[factors.dose]
100 = { noise.sigma = 10 }
25 = { noise.sigma = 20 }

[factors.filter]
none = {}
median.process = [{ kind = "median", size = 3 }]
```

## Cost expressions

They hold numbers, `+ - * / ^`, comparisons (worth 1 or 0), `and`, `or`, `not`, `a if test else b`, `pi`, and the
functions `abs sqrt exp log sin cos min max hypot where wrap`. `wrap(a, 180)` is the angle `a` taken within ±90°. They
can't run code. A cost may use the estimates that go with its decision and the truth of its class: `estimate_phi_P` for
an "absent" decision, and `true_phi_P` for a signal-absent image.
"""
TABLES: dict[str, type[Section]] = {
    "Top-level keys": protocol.Common,
    "`[image]`": condition.ImageSettings,
    "`[background]`": backgrounds.Background,
    "`[noise]`": noise.Noise,
    "Spectra": spectra.Spectrum,
    "`[signal]` and `[absent_signal]`": signals.Signal,
    "`[images]`": imports.ImportedImages,
    "`process`": processing.Processing,
    "`[difficulty]`": observers.Difficulty,
    "`[task]`": tasks.Task,
    "`[task.labels.PARAMETER]`": questions.Label,
    "`[task.questions.NAME]`": extra_questions.ExtraQuestion,
    "`[costs]`": costs.Costs,
    "`[procedure]`": procedure.Procedure,
    "`[procedure.practice]`": procedure.Practice,
    "`[procedure.adaptive]`": procedure.Adaptive,
    "`[display]`": display.Display,
    "`[display.presets.NAME]`": display.WindowPreset,
    "`[observers.NAME]`": observers.ObserverSettings,
    "`[simulation]`": fitting.Simulation,
    "`[fit]`": fitting.Fitting,
}


def keywords(annotation: Any) -> list[str]:
    """The words that a key of this type can take."""
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [word for part in get_args(annotation) for word in keywords(part)]


def default_of(field: FieldInfo) -> str:
    """A key's default as it would be written in TOML. It is blank where leaving the key out is the default."""
    if field.is_required():
        return "required"
    value = field.default.as_toml() if isinstance(field.default, Prior) else field.default
    if value in (None, "", (), {}):
        return ""
    return f"`{json.dumps(value)}`"


def key_table(section: type[Section], inherited: set[str]) -> list[str]:
    """A Markdown table of a section's own keys, if it has any."""
    rows = []
    for name, field in section.model_fields.items():
        if name in inherited or not field.description:
            continue
        meaning = field.description
        choices = [f"`{word}`" for word in keywords(field.annotation)]
        if choices:
            meaning += f" Choices: {', '.join(choices)}."
        rows.append(f"| `{name}` | {default_of(field)} | {meaning} |")
    return ["", "| Key | Default | Meaning |", "|---|---|---|", *rows] if rows else []


def summary(section: type[Section]) -> str:
    """The first paragraph of a section's docstring. The rest is for programmers."""
    return (inspect.getdoc(section) or "").split("\n\n")[0]


def lines() -> Iterator[str]:
    """The whole page."""
    yield INTRODUCTION.rstrip()
    for heading, section in TABLES.items():
        yield from ("", f"## {heading}", "", summary(section), *key_table(section, set()))
        if not issubclass(section, Family):
            continue
        for kind, member in section.kinds().items():
            title = f'### `{member.tag} = "{kind}"`'
            if kind == member.default_kind:
                title += " (the default)"
            yield from ("", title, "", summary(member), *key_table(member, set(section.model_fields)))


if __name__ == "__main__":
    print("\n".join(lines()))
