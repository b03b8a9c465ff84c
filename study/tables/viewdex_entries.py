"""The lines of a ViewDEX log, as an entry for each time that a case was answered.

    **Logfile started on: Mon Mar 02 09:12:11 CET 2026; User:ted; Version:ViewDEX 2.57;
    ImageName:a.dcm; ImageNo:1; PatID:X0; Result(localized):(120,80)1,4;
    CaseNo:1; ImageDbPath:./imagedb/liver; PatID:X0; Result(not localized):1,4|2,3;

`1,4` is the fourth answer to the first question. A stack has its own `StackPath`. Single images have an `ImageDbPath`,
which is the folder of them all, and only the line above names the image.
"""

import re
from dataclasses import dataclass

Cells = dict[str, object]

DEMO, EDIT = "demo", "edit"
"""What ViewDEX adds to a user's name for training, and for corrections. It lets no user's own name have them."""

_FIELD = re.compile(r"([\w/() ]+):([^;]*)")
_MARK = re.compile(r"\((-?\d+), ?(-?\d+)\)([^;]*)")


@dataclass
class LogEntry:
    """One user's answers on one case. Questions are `question_1` on, and a mark's are `mark_1` on."""

    row: int
    user: str
    path: str
    patient: str
    answers: Cells
    marks: list[Cells]


def parse_entries(text: str) -> list[LogEntry]:
    """In the order in which they were written."""
    entries = []
    user = image = ""
    marks: list[Cells] = []
    for number, line in enumerate(text.split("\n"), 1):
        fields = {name.strip().lower(): value.strip() for name, value in _FIELD.findall(line)}
        image = fields.get("imagename", image)
        if "logfile started on" in fields:
            user, image, marks = fields.get("user", ""), "", []
        elif "result(localized)" in fields:
            for x, y, answers in _MARK.findall(line.partition("Result(localized):")[2]):
                place: Cells = {"x": int(x), "y": int(y)}
                if fields.get("imageno", "").isdecimal():
                    place["z"] = int(fields["imageno"]) - 1
                marks.append(place | _answers(answers, "mark_"))
        elif "result(not localized)" in fields:
            path = fields.get("stackpath") or "/".join(filter(None, [fields.get("imagedbpath"), image]))
            of_case = _answers(fields["result(not localized)"], "question_")
            entries.append(LogEntry(number, user, path, fields.get("patid", ""), of_case, marks))
            image, marks = "", []
    return entries


def _answers(result: str, prefix: str) -> Cells:
    """The number of the answer to each question. A lone number answers the first."""
    answers: Cells = {}
    for answer in filter(None, re.sub(r"\([^)]*\)", "", result).split("|")):
        question, _, item = answer.strip().rpartition(",")
        answers[prefix + (question or "1")] = item
    return answers
