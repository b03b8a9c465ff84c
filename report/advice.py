"""Notes are written for the terminal. Their advice on options means nothing to someone who is sent the page."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from readerlab.report.parts import Note, Part, Verbatim

_BETWEEN_SENTENCES = re.compile(r"(?<=\.) (?=[A-Z])")
_OPTION = re.compile(r" --[a-z]")


def with_advice_folded(parts: Sequence[Part]) -> Iterator[Part]:
    """A section's parts, with each note cut to its facts. Those that were cut follow in full, folded away."""
    in_full = []
    for part in parts:
        if isinstance(part, Note):
            first, *others = _BETWEEN_SENTENCES.split(part.words)
            facts = [words for words in others if not _OPTION.search(words)]
            if facts != others:
                in_full.append(part.words)
                yield Note(" ".join([first, *facts]))
                continue
        yield part
    if in_full:
        yield Verbatim("Options, for whoever writes this report again.", "\n\n".join(in_full))
