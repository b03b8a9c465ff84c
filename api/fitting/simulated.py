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


def describe_simulated(study: Study) -> list[str]:
    """A note on how the study's simulated readers were made, with which a fit to them can be compared."""
    record = recorded_simulation(study)
    if record is None:
        return ["The simulated readers were not all made with the same known settings."]
    simulation = record.simulation
    return [
        f"The simulated readers were made from {simulation.observer or 'a Laguerre-Gauss CHO'}, with a median internal "
        f"noise of {simulation.internal_noise:g} on the decision variable, none on the channels, and a lapse rate of "
        f"{simulation.lapse:g}."
    ]
