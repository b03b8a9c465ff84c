"""Signals inserted in public CT and MR volumes, from the files to a report."""

import numpy as np
import pytest

from readerlab import api
from support import shared


def spheres_in(file, amplitude):
    background = {"kind": "images", "files": shared(f"data/volumes/{file}"), "tile": True, "group": "region"}
    signal = {"shape": "sphere", "radius": "6 mm", "amplitude": amplitude}
    return {"image": {"size": [9, 15, 15]}, "background": background, "signal": signal}


@pytest.mark.parametrize("file", ["abdomen_ct.nii.gz", "abdomen_mr.nii.gz", "mercury_uniform.npz"])
def test_an_inserted_sphere_has_its_volume_in_cubic_mm(file):
    protocol = spheres_in(file, 100) | {"image": {"size": [11, 21, 21]}}
    added = (
        api.generate(protocol).images
        - api.generate(protocol | {"signal": protocol["signal"] | {"amplitude": 0}}).images
    )
    sides = np.load(protocol["background"]["files"])["spacing_mm"] if file.endswith(".npz") else (3, 3, 3)
    assert added[:, 0].sum(axis=(1, 2, 3)) * np.prod(sides) / 100 == pytest.approx(4 / 3 * np.pi * 6**3, rel=0.01)
    assert not added[:, 1].any()


def test_spheres_in_a_ct_scan_go_through_to_a_report(tmp_path):
    protocol = spheres_in("abdomen_ct.nii.gz", 600) | {"observers": {"cho": "cho"}}
    study = api.stimuli(protocol, tmp_path / "study")
    assert api.observe(study).get("pc", reader="cho").estimate > 0.8
    api.simulate(study, 2)
    page = api.report(study, workers=1).read_text()
    assert "cuts across the slices" in page
    assert "volumes of 9 slices 3 mm apart" in page
