"""`readerlab status`."""

import math

from readerlab import api
from readerlab.cli.options import StudyPath
from readerlab.core.text import counted


def status(study: StudyPath) -> None:
    """Show who has read what, and what needs attention.

    It also gives the time left, and when each reader may go on.
    """
    from readerlab.cli.printing import print_notes, print_table  # pandas would slow --help.

    table = api.status(study)
    if table.empty:
        print("Nobody has read this study yet.")
    else:
        people = table[(table["kind"] == "human") & (table["state"] != "excluded")]
        if len(people):
            line = f"People have read {people['done'].sum():,} of {people['planned'].sum():,} trials."
            print(line + _time_left(people["minutes_left"].sum()), end="\n\n")
        shown = table.assign(
            minutes_left=table["minutes_left"].map(_whole_minutes, na_action="ignore"),
            working_amplitude=table["working_amplitude"].map("{:.4g}".format, na_action="ignore"),
        )
        print_table(shown.dropna(axis=1, how="all"))
    print_notes(table.attrs["notes"])


def _whole_minutes(minutes: float) -> str:
    return str(math.ceil(minutes))


def _time_left(minutes: float) -> str:
    if not minutes:
        return ""
    time = f"{minutes / 60:.1f} hours" if minutes > 90 else counted(math.ceil(minutes), "minute")
    return f" At their pace so far, the rest will take {time}, not counting breaks."
