"""A station is read in the real window, from screenshots alone."""

import shutil

import pandas as pd
from managed import assert_same_scores

from desk import Desk, images_in
from readerlab import api
from support import small


def read_from_screen(desk, folder, trials):
    """Choose the image that is brighter in the middle, but on the second trial the other."""
    desk.start("run", folder, "--reader", "R1")
    shot = desk.key("space")
    for trial in range(trials):
        pictures = [shot[place][..., 0] for place in images_in(shot)]
        left, right = (picture[picture.shape[0] // 2, picture.shape[1] // 2] for picture in pictures)
        desk.key("Right" if (right > left) != (trial == 1) else "Left")
        shot = desk.key("Return")
    desk.send("key", "Escape")
    assert desk.finish()[0] == 0


def test_a_station_scores_as_its_study_does_and_growth_keeps_the_score(tmp_path):
    protocol = small(signal={"amplitude": 90, "sigma": 2}, task={"trials": 4}, procedure={"readers": ["R1"]})
    study = api.stimuli(protocol, tmp_path / "study", workers=1)
    unpacked = shutil.copytree(study, tmp_path / "unpacked")
    station = api.pack(study, tmp_path / "station")
    with Desk() as desk:
        for folder in (station, unpacked):
            read_from_screen(desk, folder, trials=4)
    api.merge(study, station)
    columns = ["case", "correct", "present_side", "chosen_side"]
    pd.testing.assert_frame_equal(api.response_table(study)[columns], api.response_table(unpacked)[columns])
    assert api.response_table(study)["correct"].tolist() == [1, 0, 1, 1]

    api.stimuli(protocol | {"task": {"trials": 6}}, study, workers=1)
    assert_same_scores(api.score(study), api.score(unpacked))
