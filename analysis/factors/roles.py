"""Which factors are a dose, a size or a contrast, as far as their names say."""

from __future__ import annotations

from readerlab.analysis.factors.design import FactorDesign
from readerlab.core.text import column_key

_SIZES = ("size", "diameter", "radius", "sigma")
_CONTRASTS = ("contrast", "amplitude")


def dose_factor(design: FactorDesign) -> str | None:
    """The one named `dose`, if it has ratios."""
    named = [name for name in design.varying if column_key(name) == "dose"]
    return next((name for name in named if design.without_unit(name).is_quantity(name)), None)


def size_factor(design: FactorDesign) -> str | None:
    """One such as `signal.radius` or `diameter_mm`. A bare `sigma` could as well be the noise's."""
    for name in design.varying:
        key = column_key(name).removesuffix("_mm")
        if key != "sigma" and key.removeprefix("signal.") in _SIZES and design.is_quantity(name):
            return name
    return None


def contrast_factor(design: FactorDesign) -> str | None:
    """One such as `signal.amplitude` or `contrast`."""
    for name in design.varying:
        if column_key(name).removeprefix("signal.") in _CONTRASTS and not isinstance(design.levels(name)[0], str):
            return name
    return None


def factors_that_may_save_dose(design: FactorDesign, dose: str) -> list[str]:
    """Those that say how images were made, rather than what signal is in them."""
    ruled_out = {dose, *design.describes(dose)}
    for of_signal in filter(None, (size_factor(design), contrast_factor(design))):
        ruled_out.update(design.describes(of_signal))
    others = [name for name in design.varying if name not in ruled_out and not name.startswith("signal.")]
    return [name for name in others if column_key(name) not in ("insert", "region", "lesion")]
