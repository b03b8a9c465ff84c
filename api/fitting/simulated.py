"""What a study's simulated readers recorded of the settings that made them."""

from __future__ import annotations

from readerlab.protocols.simulated import SimulationRecord
from readerlab.study.folder import Study
from readerlab.study.responses import readers_of


def simulation_records(study: Study) -> dict[str, SimulationRecord | None]:
    """Each simulated reader's record, or None for one that has none."""
    files = [file for file in readers_of(study).values() if file.kind == "simulated"]
    return {file.reader: SimulationRecord.from_sittings(file.sittings()) for file in files}


def recorded_simulation(study: Study) -> SimulationRecord | None:
    """The settings that made the study's simulated readers. None if it has none, or they are not known to be alike."""
    records = list(simulation_records(study).values())
    if records and all(record == records[0] for record in records):
        return records[0]
    return None
