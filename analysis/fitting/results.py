"""What `fit` returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from readerlab.analysis.fitting.prediction import FittedModel
from readerlab.analysis.results import Results
from readerlab.core.types import Values


@dataclass
class FitResults(Results):
    """`results` holds the best model's parameters and predictions, and every model's merits under its own name."""

    best: str | None = None
    models: dict[str, FittedModel] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    templates: dict[str, dict[str, Values]] = field(default_factory=dict)
    """By condition, then reader."""

    @property
    def verdict(self) -> str:
        """The best model, and whether the data really tell it from the others."""
        tied = self.differences.loc[~(self.differences["p"] < 0.05), "b"]
        doubt = f"but not clearly better than {', '.join(tied)}" if len(tied) else "and clearly so"
        return f"{self.best} predicts held-out choices best, {doubt}."
