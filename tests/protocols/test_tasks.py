import subprocess
import sys

from readerlab import api
from support import ROOT, read, small

NEW_PARADIGM = """
from typing import Literal
from readerlab import api
from readerlab.protocols.tasks import ForcedChoice
from support import read, small

class BothWays(ForcedChoice):
    kind: Literal["both-ways"] = "both-ways"

    def trials_of(self, cases, rng):
        return [(case, lineup) for case in cases for lineup in ((0, 1), (1, 0))]

study = api.stimuli(small(task={"kind": "both-ways", "trials": 3}), "study", workers=1)
read(study, "R1")
print(api.response_table(study).groupby("case").present_side.agg(sorted).tolist())
"""


def test_a_new_paradigm_is_one_class(tmp_path):
    # Defining the class adds its kind for the whole process, so it gets one of its own.
    script = f"import sys; sys.path.append({str(ROOT / 'tests')!r})\n{NEW_PARADIGM}"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output.strip() == "[[0, 1], [0, 1], [0, 1]]"


def test_a_rating_task_ignores_the_keys_of_forced_choices(tmp_path):
    task = {"kind": "rating", "trials": 2, "presentation": "intervals", "estimate_on": "chosen", "ratings": True}
    study = api.stimuli(small(task=task | {"estimate": ["amplitude"], "rating_steps": 5}), tmp_path / "study")
    assert not any(screen.get("timing") for screen in read(study, "R1"))
    table = api.response_table(study).sort_values("case")
    assert table[["case", "truth", "score"]].values.tolist() == [["a1", 0, 1], ["a2", 0, 1], ["p1", 1, 5], ["p2", 1, 5]]
    assert table.true_amplitude.isna().tolist() == [True, True, False, False]
    assert table.estimate_amplitude.notna().all()
