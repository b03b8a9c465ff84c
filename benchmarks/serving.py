"""The part of `run.py` for reading in a browser, which `browser.py` measures."""

from browser import chromium, main, many_readers
from timing import Bench


def browser(bench: Bench) -> None:
    """Readers of a served study, over a network with 100 ms round trips. These are wall times."""
    for readers in bench.chosen(2, 10, 30):
        if readers == 30:
            main(readers)  # This also scrolls volumes and windows mammograms.
        else:
            with chromium() as program:
                many_readers(program, readers, pages=readers)
