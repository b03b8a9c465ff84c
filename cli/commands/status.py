"""`readerlab status`."""

from readerlab import api
from readerlab.cli.options import StudyPath


def status(study: StudyPath) -> None:
    """Show who has read what."""
    from readerlab.cli.printing import print_table

    table = api.status(study).dropna(axis=1, how="all")
    if table.empty:
        print("Nobody has read this study yet.")
    else:
        print_table(table.round(3))
