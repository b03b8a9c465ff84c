"""Notes are written for the terminal, with commands and keys in backticks. The page sets those as code."""

import re
from collections.abc import Collection, Iterator

_CODE = r"`(?P<code>[^`\n]+)`"
_QUOTED = r'"[^"\n]*"'
"""Such as a reader's comment."""


def code_spans(note: str, users_texts: Collection[str]) -> Iterator[tuple[str, bool]]:
    """A note's pieces, each with whether it is code. Backticks within quotes or `users_texts` are left as they are."""
    with_backticks = sorted((text for text in users_texts if "`" in text), key=len, reverse=True)
    start = 0
    for match in re.finditer("|".join([*map(re.escape, with_backticks), _QUOTED, _CODE]), note):
        if match["code"]:
            yield note[start : match.start()], False
            yield match["code"], True
            start = match.end()
    yield note[start:], False
