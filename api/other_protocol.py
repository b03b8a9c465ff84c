"""`--protocol`: the costs and observers of another protocol, in place of a study's own."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any

from readerlab.core.errors import InputError
from readerlab.protocols.costs import Costs, ErrorCosts
from readerlab.protocols.loading import ProtocolLike, load_protocol
from readerlab.protocols.protocol import Protocol
from readerlab.study.folder import Study


def load_other_protocol(protocol: ProtocolLike) -> Protocol:
    """A protocol's image files are opened only if it can't do without them, as when they give its pixel size."""
    try:
        return load_protocol(protocol)
    except InputError:
        from readerlab.stimuli.completion import complete_protocol  # The image readers are slow to import.

        return complete_protocol(protocol)


def under_protocol(study: Study, protocol: ProtocolLike | None) -> Study:
    """The study with those of the tables `costs`, `observers` and `fit` that another protocol states.

    It keeps its own where the other is silent. Nothing on disk changes.
    """
    if protocol is None:
        return study
    other = load_other_protocol(protocol)
    changed = study.protocol
    stated: dict[str, Any] = {name: getattr(other.common, name) for name in ("costs", "fit") if name in other.table}
    if "costs" in stated:
        stated["costs"] = _restated_costs(study.protocol.common.costs, other)
    changed = replace(changed, common=changed.common.model_copy(update=stated))
    if "costs" in stated:
        lacking = set(other.task.estimate) - set(changed.task.estimate)
        if lacking:
            raise InputError(f"The readers of {study.path} were not asked for {', '.join(sorted(lacking))}.")
        changed = replace(changed, costed=other.task.estimate or changed.task.estimate)
        changed.costs.check_names(study.supports)

    _, first_condition = other.condition(None)
    for name, condition in study.protocol.conditions.items():
        observers = other.conditions.get(name, first_condition).observers
        if observers:
            changed = changed.with_conditions({name: condition.model_copy(update={"observers": observers})})
    study = copy.copy(study)
    study.protocol = changed
    return study


def _restated_costs(own: Costs, other: Protocol) -> Costs:
    """The costs that another protocol gives a study. Moving only the edges of `common_area` keeps the study's own."""
    stated = other.common.costs
    keys = stated.model_fields_set
    if keys <= {"x_max", "y_max"}:
        return own.model_copy(update={key: getattr(stated, key) for key in keys})
    if "kind" not in keys and not isinstance(own, ErrorCosts):
        raise InputError(
            "This [costs] table names no kind, and so would replace the study's costs with a constant for each "
            'outcome. State its kind, which is "error" if you mean that.'
        )
    return stated
