"""What went wrong while a study was read, in sentences."""

from readerlab.study.folder import Study
from readerlab.study.responses import readers_of


def reading_concerns(study: Study, reader: str | None = None) -> list[str]:
    """What may have harmed the reading of a study, or of one reader."""
    concerns = []
    for name, file in readers_of(study).items():
        if file.kind == "human" and reader in (None, name):
            dropped = sum(response.dropped_frames for response in file.responses("main"))
            if dropped:
                concerns.append(f"{name}'s screen dropped {dropped} frames.")
    return concerns
