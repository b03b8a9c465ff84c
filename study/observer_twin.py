"""Where a study holds a processed condition's images as they were before.

Generated images can be made again from their seeds. Of images from files, a study keeps only what readers see, so the
unprocessed ones are there only if another condition shows them.
"""

from __future__ import annotations

from readerlab.study.folder import Study

_NOT_PART_OF_IMAGING = {"process", "noise_from", "observers", "factors", "display"}


def unprocessed_twin(study: Study, name: str) -> str | None:
    """The condition that shows the same trials as a processed one from files, with no processing."""
    conditions = study.protocol.conditions
    if not (conditions[name].process and conditions[name].uses_files):
        return None
    imaging = _imaging(study, name)
    return next(
        (other for other in conditions if not conditions[other].process and _imaging(study, other) == imaging), None
    )


def _imaging(study: Study, name: str) -> list[object]:
    """All that decides a condition's unprocessed trials: its tables, its random draws and the user's images."""
    condition = study.protocol.conditions[name]
    tables = {key: value for key, value in condition if key not in _NOT_PART_OF_IMAGING}
    origins = [batch.origins for batch in study.record.conditions[name].batches_of("main")]
    return [repr(tables), condition.noise_from or name, origins]
