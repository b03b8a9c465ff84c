import numpy as np
import pytest

from readerlab import api
from readerlab.experiment.calibration import Photometry, gsdf_index, gsdf_luminance
from support import command, expected, small

LEVELS = np.arange(0, 256, 15)
LUMINANCE = np.round(0.6 + 350 * (LEVELS / 255) ** 2.2, 3)


def meter(tmp_path, luminance=LUMINANCE, header="level,luminance", line="{},{}"):
    path = tmp_path / "meter.csv"
    rows = "\n".join(line.format(level, value) for level, value in zip(LEVELS, luminance, strict=True))
    if ";" in line:
        rows = rows.replace(".", ",")
    path.write_text(f"{header}\n{rows}")
    return path


def test_gsdf_matches_the_standard():
    answers = expected("reference/gsdf.json")
    for index, luminance in answers["formula_luminance"].items():
        assert gsdf_luminance(int(index)) == pytest.approx(luminance, rel=1e-12)
    assert gsdf_index(12) == pytest.approx(answers["j_of_12"], rel=1e-12)


def test_calibrated_levels_are_equally_many_noticeable_differences_apart(tmp_path):
    lookup = Photometry.read(meter(tmp_path)).lookup("gsdf")
    wanted = gsdf_luminance(np.linspace(gsdf_index(0.6), gsdf_index(350.6), 256))
    exact = 255 * (np.maximum(wanted - 0.6, 0) / 350) ** (1 / 2.2)
    # Half a level is rounding. The rest allows for interpolating between 18 readings.
    assert np.abs(lookup - exact)[LEVELS[1:]].max() < 0.6
    found = api.conformance(meter(tmp_path), tmp_path / "plot.png")
    assert found.calibrated < 0.1 < found.as_measured


def test_readings_as_a_spreadsheet_saves_them(tmp_path):
    clean = Photometry.read(meter(tmp_path)).luminance
    saved = meter(tmp_path, header="Monitor 2, March\n\nDDL;Luminance (cd/m²)", line="{};{}")
    np.testing.assert_array_equal(Photometry.read(saved).luminance, clean)
    assert "outside the 10%" in command("display", "--photometer", saved, "--out", tmp_path / "plot.png").stdout


def test_a_falling_reading_names_its_row(tmp_path):
    with pytest.raises(api.InputError, match=r"row 7: .* lower"):
        Photometry.read(meter(tmp_path, np.where(LEVELS == 75, 1.0, LUMINANCE)))


def test_a_protocol_s_readings_are_checked_by_stimuli(tmp_path):
    display = {"calibration": "gsdf", "photometer": meter(tmp_path)}
    study = api.stimuli(small(display=display), tmp_path / "good")
    api.stimuli(small(display=display, costs={"c01": 2}), study.path)
    meter(tmp_path, LUMINANCE[::-1])
    with pytest.raises(api.InputError, match="white brighter than black"):
        api.stimuli(small(display=display), tmp_path / "bad")
