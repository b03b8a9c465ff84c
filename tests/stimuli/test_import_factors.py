import itertools

import numpy as np
import pytest
from scipy import ndimage

from image_files import write_manifest
from readerlab import api
from readerlab.core.errors import InputError
from readerlab.stimuli.completion import complete_protocol
from readerlab.stimuli.io.patterns import filled

INSERTS = [
    {"name": "left", "x": 8, "y": 12, "radius": 2, "amplitude": 9},
    {"x": 16, "y": 12, "radius": 3, "amplitude": 4},
]


@pytest.fixture
def scans(tmp_path):
    """Six images of each class, for two reconstructions and three doses."""
    rng = np.random.default_rng(0)
    stacks = {}
    for recon, dose, key in itertools.product(["fbp", "dl"], ["010", "025", "100"], ["present", "absent"]):
        folder = tmp_path / "secret" / recon / f"dose_{dose}" / key
        folder.mkdir(parents=True)
        stacks[recon, int(dose), key] = rng.normal(size=(6, 24, 24)).astype(np.float32)
        np.save(folder / "a.npy", stacks[recon, int(dose), key])
    (tmp_path / "secret" / "notes").mkdir()
    return stacks


def by_pattern(tmp_path, **images):
    patterns = {key: tmp_path / "secret" / "{recon}" / "dose_{dose}" / key / "*.npy" for key in ("present", "absent")}
    return {"images": patterns | images}


def same_images(first, second):
    return sorted(first[:, 0, 0]) == sorted(second[:, 0, 0])


def test_a_pattern_makes_every_condition_and_the_study_keeps_no_path(tmp_path, scans):
    api.stimuli(by_pattern(tmp_path), tmp_path / "s")
    (tmp_path / "secret").rename(tmp_path / "gone")
    study = api.Study(tmp_path / "s")
    assert study.conditions[:4] == [f"recon=dl, dose={dose}" for dose in (10, 25, 100)] + ["recon=fbp, dose=10"]
    for name, levels in study.protocol.factors.items():
        assert same_images(study.images(name)[:, 1], scans[levels["recon"], levels["dose"], "absent"])
    assert not any(b"secret" in path.read_bytes() for path in study.path.rglob("*") if path.is_file())
    assert api.stimuli(study.path / "protocol.toml", study.path).conditions == study.conditions


def test_stated_levels_choose_among_the_files(tmp_path, scans):
    assert list(complete_protocol(by_pattern(tmp_path, select={"dose": 25})).factors.values()) == [
        {"recon": "dl"},
        {"recon": "fbp"},
    ]
    named = by_pattern(tmp_path) | {"conditions": {"new": {"factors": {"recon": "dl", "dose": 10}}}}
    assert same_images(api.generate(named, "new").present, scans["dl", 10, "present"])
    swept = by_pattern(tmp_path) | {"sweep": {"factors.dose": [10, 100]}}
    assert same_images(api.generate(swept, "recon=fbp, dose=100").present, scans["fbp", 100, "present"])
    assert len(complete_protocol(swept).conditions) == 4


def test_levels_need_not_be_crossed_but_each_needs_both_classes(tmp_path, scans):
    (tmp_path / "secret/dl/dose_025/absent/a.npy").unlink()
    with pytest.raises(InputError, match=r"files with recon = dl, dose = 025, but none of them at .*absent"):
        complete_protocol(by_pattern(tmp_path))
    (tmp_path / "secret/dl/dose_025/present/a.npy").unlink()
    assert len(complete_protocol(by_pattern(tmp_path)).conditions) == 5


def test_a_manifest_makes_every_condition(tmp_path, scans):
    rows = [(f"secret/{recon}/dose_{dose:03}/{key}", key, recon, dose, dose / 10) for recon, dose, key in scans]
    manifest = write_manifest(tmp_path / "m.csv", rows, ["file", "truth", "Recon", "Dose", "CTDI"])
    with pytest.raises(InputError, match=r'factors = \["recon", ...\]'):
        complete_protocol({"images": {"manifest": manifest}})
    conditions = {"plain": {}, "smooth": {"process": {"kind": "gaussian", "sigma": 1}}}
    protocol = {"images": {"manifest": manifest, "factors": ["Recon", "dose"]}, "conditions": conditions}
    study = api.stimuli(protocol, tmp_path / "s")
    assert study.protocol.factors["smooth, Recon=dl, dose=25"] == {"conditions": "smooth", "Recon": "dl", "dose": 25}
    assert study.protocol.conditions["smooth, Recon=dl, dose=25"].noise_from == "plain, Recon=dl, dose=25"
    assert same_images(study.images("plain, Recon=dl, dose=25")[:, 0], scans["dl", 25, "present"])


def test_a_placeholder_for_patients_groups_images_and_is_not_kept(tmp_path):
    for number, name in enumerate(itertools.product(["soft", "sharp"], ["Ada", "Bob", "Cy"], ["p", "a"])):
        np.save(tmp_path / f"{'_'.join(name)}.npy", np.eye(8) + number)
    images = {"present": tmp_path / "{kernel}_{patient}_p.npy", "absent": tmp_path / "{kernel}_{patient}_a.npy"}
    study = api.stimuli({"images": images}, tmp_path / "s")
    assert study.conditions == ["kernel=sharp", "kernel=soft"]
    assert np.array_equal(study.patients("kernel=sharp"), study.patients("kernel=soft"))
    assert len(np.unique(study.patients())) == 3
    assert "Bob" not in (study.path / "study.json").read_text() + (study.path / "protocol.toml").read_text()


def test_cases_pair_across_inserts_and_processing_and_stated_scans_but_not_doses(tmp_path, scans):
    def study_of(name, **images):
        protocol = by_pattern(tmp_path, regions=INSERTS, region_factor="insert", group="image", **images)
        protocol |= {"image": {"size": 9}, "signal": {"shape": "disk"}, "sweep": {"process": [[], ["median"]]}}
        return api.stimuli(protocol, tmp_path / name)

    study = study_of("s")
    first = study.patients("recon=dl, dose=10, process=none, insert=left")
    assert np.array_equal(first, study.patients("recon=dl, dose=10, process=median, insert=2"))
    assert not np.isin(first, study.patients("recon=fbp, dose=10, process=none, insert=left")).any()
    assert "Cases are the same across process, insert." in study.record.understood

    study = study_of("same", same_scans="recon")
    first = study.patients("recon=dl, dose=10, process=none, insert=left")
    assert np.array_equal(first, study.patients("recon=fbp, dose=10, process=median, insert=2"))
    assert not np.isin(first, study.patients("recon=dl, dose=25, process=none, insert=left")).any()
    places = [
        [scans[recon, 10, "present"][:, 8, 4].tolist().index(value) for value in study.images(name)[:, 0, 0, 0]]
        for recon, name in [(recon, f"recon={recon}, dose=10, process=none, insert=left") for recon in ("dl", "fbp")]
    ]
    assert places[0] == places[1]

    np.save(tmp_path / "secret/fbp/dose_010/present/a.npy", scans["fbp", 10, "present"][1:])
    with pytest.raises(InputError, match="don't match one for one"):
        study_of("short", same_scans=["recon"])


def test_processing_sees_each_whole_image_once_and_levelling_comes_after_the_cut(tmp_path, scans):
    seen = []

    def smooth(images):
        seen.extend(image.tobytes() for image in images)
        return ndimage.uniform_filter(images, (1, 5, 5))

    images = {"regions": INSERTS, "region_factor": "insert", "pairing": "order", "subtract_mean": True}
    protocol = by_pattern(tmp_path, select={"recon": "dl", "dose": 10}, **images)
    protocol |= {"image": {"size": 9}, "process": {"kind": "plugin", "name": "smooth"}}
    cut = api.generate(protocol, "insert=2", plugins={"smooth": smooth}).present
    assert len(set(seen)) == 12
    assert len(seen) < 2 * 12  # A plug-in is first tried on a few.
    expected = smooth(scans["dl", 10, "present"])[:, 8:17, 12:21]
    assert cut == pytest.approx(expected - expected.mean(axis=(1, 2), keepdims=True), abs=1e-6)


def test_one_stray_word_among_numbers_makes_no_condition_but_a_repeated_one_does(tmp_path):
    def conditions(doses):
        for number in range(len(doses)):
            np.save(tmp_path / f"{number}.npy", np.random.default_rng(number).random((2, 8, 8)))
        rows = [(f"{number}.npy", dose) for number, dose in enumerate(doses)]
        background = {"kind": "images", "manifest": write_manifest(tmp_path / "m.csv", rows, ["file", "dose"])}
        protocol = complete_protocol({"background": background | {"factors": ["dose"]}, "signal": {"sigma": 1}})
        return set(protocol.conditions)

    assert conditions([25, 25, "full", "full"]) == {"dose=25", "dose=full"}
    with pytest.raises(InputError, match="row 4: dose is 'about 25', but other rows have numbers"):
        conditions([25, 25, "about 25", 50, 50])


@pytest.mark.parametrize(
    ("pattern", "names", "levels"),
    [
        ("{recon}_{dose}mGy", ["dl_high_0.5mGy", "fbp_2mGy"], [("dl_high", "0.5"), ("fbp", "2")]),
        ("{recon}_{dose}", ["asir_50_25", "fbp_25"], [("asir_50", "25"), ("fbp", "25")]),
        ("{dose}_{recon}", ["25_asir_50", "25_fbp"], [("25", "asir_50"), ("25", "fbp")]),
        ("{recon}{dose}", ["fbp12.5", "fbp25"], [("fbp", "12.5"), ("fbp", "25")]),
        ("*{dose}", ["scan25", "scan105"], [("25",), ("105",)]),
        ("{recon}_{dose}", ["fbp_25", "fbp_full"], [("fbp", "25"), ("fbp", "full")]),
    ],
)
def test_a_number_in_a_name_is_taken_whole_and_alone(tmp_path, pattern, names, levels):
    for name in names:
        (tmp_path / f"{name}.npy").touch()
    assert [tuple(one.words.values()) for one in filled(tmp_path / f"{pattern}.npy", {})] == levels
