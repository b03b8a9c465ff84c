"""`readerlab status`."""

from readerlab import api
from readerlab.cli.options import StudyPath


def status(study: StudyPath) -> None:
    """Show who has read what, and anything that went wrong in the reading."""
    from readerlab.cli.printing import print_notes, print_table  # pandas would slow --help.

    table = api.status(study)
    if table.empty:
        print("Nobody has read this study yet.")
    else:
        print_table(table.dropna(axis=1, how="all").round(3))
    print_notes(table.attrs["notes"])
