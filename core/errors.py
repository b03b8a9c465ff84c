"""The errors that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_CHOICES_LISTED = 30


class InputError(ValueError):
    """Something that the user gave can't be used. The message names the cause.

    Examples
    --------
    >>> from readerlab import api
    >>> try:
    ...     api.score("none.csv")
    ... except api.InputError as error:
    ...     print(error)
    none.csv does not exist.
    """


class DamagedStudy(InputError):
    """A study's stored file is missing, changed or another study's. No result may be given past it."""


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """An error for a wrong name, which offers the nearest right one."""
    choices = list(known)
    message = f"unknown {what} '{name}'."
    nearest = get_close_matches(str(name).lower(), choices, n=1, cutoff=0.5)
    if nearest:
        message += f" Did you mean '{nearest[0]}'?"
    listed = choices[:_MOST_CHOICES_LISTED]
    if len(choices) > len(listed):
        listed.append("...")
    return InputError(f"{message} The choices are: {', '.join(listed) or 'none'}.")
