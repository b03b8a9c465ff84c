"""The one error that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something the user gave can't be used. The message names the cause."""


class DamagedStudy(InputError):
    """A study's stored file is missing, changed or another study's. No result may be given past it."""


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """An error for a wrong name, which offers the nearest right one."""
    options = list(known)
    nearest = get_close_matches(str(name).lower(), options, n=1, cutoff=0.5)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    listing = ", ".join(options[:30]) + (", ..." if len(options) > 30 else "") or "none"
    return InputError(f"unknown {what} '{name}'.{hint} The choices are: {listing}.")
