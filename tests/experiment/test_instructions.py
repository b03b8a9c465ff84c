"""What readers are told before they start."""

import numpy as np

from readerlab import api
from readerlab.experiment.instructions import instructions
from support import small

ELLIPSE = {"shape": "ellipse", "amplitude": 1000, "radius": 9, "aspect": 0.2}


def told(**changes):
    return instructions(api.load_protocol(small(**changes)), [], hides_feedback=False)


def test_readers_are_told_the_way_in_which_angles_really_turn():
    image = api.generate(small(signal=ELLIPSE | {"angle": 45}), stop=1).present[0]
    rows, columns = np.nonzero(image > 500)
    assert np.corrcoef(rows, columns)[0, 1] > 0.8  # The first row is drawn at the top.

    angle, task = {"angle": {"uniform": [0, 180]}}, {"estimate": ["angle"]}
    assert "45 degrees points down and to the right" in told(signal=ELLIPSE | angle, task=task)
    assert "Angles" not in told(signal=ELLIPSE | angle)


def test_readers_are_warned_that_images_are_timed():
    assert "only a set time" in told(procedure={"duration_ms": 300})
    assert "only a set time" not in told()
