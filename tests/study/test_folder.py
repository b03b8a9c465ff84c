"""The study folder: nothing overwritten, nothing stale, and damage named."""

import resource
import shutil
import subprocess
import time

import h5py
import numpy as np
import pandas as pd
import pytest
import tomli_w
from scipy.io import loadmat

from readerlab import api
from readerlab.stimuli.io.reading import read_stack
from readerlab.study.responses import readers_of
from support import READERLAB, command, read, small


@pytest.fixture
def study(tmp_path):
    return api.stimuli(small(observers={"cho": {"kind": "cho"}}), tmp_path / "study")


def test_peoples_responses_are_never_orphaned(study):
    read(study, "R1", trials=3)
    before = study.images()
    for replace in (False, True):
        with pytest.raises(api.InputError, match="holds responses from R1"):
            api.stimuli(small(seed=9), study.path, replace=replace)
    updated = api.stimuli(small(costs={"c01": 3}, procedure={"instructions": "Look."}), study.path)
    assert updated.protocol.costs.false_negative({}, {}) == 3
    np.testing.assert_array_equal(updated.images(), before)
    assert len(api.response_table(updated)) == 3
    with pytest.raises(api.InputError, match="keeps its own files"):
        api.export(updated, "csv", readers_of(updated)["R1"].path)


def test_simulated_responses_go_only_when_asked_and_other_folders_never(study, tmp_path):
    api.simulate(study, 1)
    with pytest.raises(api.InputError, match="--replace"):
        api.stimuli(small(seed=9), study.path)
    assert not readers_of(api.stimuli(small(seed=9), study.path, replace=True))
    with pytest.raises(api.InputError, match="is not a study"):
        api.stimuli(small(), tmp_path, replace=True)


def test_stale_observer_results_are_not_reported(study):
    api.simulate(study, 2)
    before = api.observe(study).get("pc", reader="cho").estimate
    changed = api.stimuli(small(observers={"cho": {"kind": "cho", "internal_noise": 3}}), study.path)
    results = api.score(changed)
    assert "cho" not in set(results.results.reader)
    assert any("readerlab observe" in note for note in results.notes)
    assert api.observe(changed).get("pc", reader="cho").estimate < before


def images_file(path):
    return next((path / "images").glob("*.h5"))


def flip_a_pixel(path):
    with h5py.File(images_file(path), "r+") as file:
        file["images"][4, 0, 0, 0] += 1


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: (path / "protocol.toml").write_text("seed = 5"), "protocol.toml has changed"),
        (lambda path: (path / "study.json").write_text('{"format": 3}'), "format 3, newer"),
        (lambda path: (path / "study.json").write_text('{"form'), "study.json is damaged"),
        (
            lambda path: images_file(path).write_bytes(images_file(path).read_bytes()[:5000]),
            ".h5 is missing or damaged",
        ),
        (flip_a_pixel, "damaged at case 5"),
        (lambda path: (path / "responses/reader-R1.sqlite").write_bytes(b"x" * 5000), "reader-R1.sqlite is damaged"),
        (
            lambda path: shutil.copy(path / "responses/reader-R1.sqlite", path / "responses/copy.sqlite"),
            "both belong to reader 'R1'",
        ),
    ],
)
def test_damage_is_named(study, damage, message):
    read(study, "R1")
    damage(study.path)
    with pytest.raises(api.InputError, match=message):
        api.report(study.path)


def test_stations_merge_without_losing_a_response(study, tmp_path):
    read(study, "Ann", trials=3)
    station, fork = (api.Study(shutil.copytree(study.path, tmp_path / name)) for name in ("station", "fork"))
    read(station, "Ann", trials=8)
    read(station, "../Bo", trials=2)
    read(fork, "Ann", trials=5, right=False)
    assert api.merge(study, station.path) == {"../Bo": "added", "Ann": "updated"}
    assert api.merge(study, station.path) == {"../Bo": "already here", "Ann": "already here"}
    with pytest.raises(api.InputError, match="merging them would lose some"):
        api.merge(study, fork.path)
    other = api.stimuli(small(seed=8), tmp_path / "other")
    read(other, "Cy", trials=1)
    with pytest.raises(api.InputError, match="another study"):
        api.merge(study, other.path)
    assert api.status(study).set_index("reader").done.to_dict() == {"../Bo": 2, "Ann": 8}


def test_a_killed_build_is_no_study_and_is_finished_to_the_same_images(tmp_path):
    protocol = small(image={"size": 64}, background={"kind": "clustered-lumpy", "clusters": 10}, task={"trials": 700})
    (tmp_path / "p.toml").write_text(tomli_w.dumps(protocol))
    build = subprocess.Popen([*READERLAB, "stimuli", "p.toml", "--out", "s", "--workers", "1"], cwd=tmp_path)
    while not list((tmp_path / "s").glob(".readerlab-unfinished/*.h5")):
        assert build.poll() is None
        time.sleep(0.01)
    time.sleep(0.4)
    build.kill()
    build.wait()
    assert "unfinished" in command("status", tmp_path / "s", check=False).stderr
    np.testing.assert_array_equal(
        api.stimuli(tmp_path / "p.toml", tmp_path / "s").images(), api.generate(protocol).images
    )


@pytest.mark.parametrize("name", ["stimuli", "simulate", "observe", "report", "export"])
def test_a_full_disk_leaves_the_study_usable(study, tmp_path, name):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (600, 600))

    (tmp_path / "p.toml").write_text(tomli_w.dumps(small(seed=9)))
    before = study.images()
    others = {"stimuli": ["p.toml", "--out", study.path], "export": [study.path, "--format", "npz", "--out", "x.npz"]}
    done = command(name, *others.get(name, [study.path]), check=False, preexec_fn=fill_disk, cwd=tmp_path)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("Error:")
    assert not (tmp_path / "x.npz").exists()
    np.testing.assert_array_equal(api.Study(study.path).images(), before)
    api.simulate(study.path, 1)
    assert api.observe(study.path).get("pc", reader="cho").estimate > 0.5


def test_a_moved_study_needs_none_of_its_source_files(tmp_path):
    (source := tmp_path / "source").mkdir()
    np.save(source / "lesion.npy", np.outer(np.hanning(7), np.hanning(7)))
    protocol = small(
        signal={"shape": "image", "files": source / "lesion.npy", "amplitude": 9}, observers={"ideal": "ideal"}
    )
    api.stimuli(protocol, source / "study")
    shutil.move(source / "study", tmp_path / "moved")
    shutil.rmtree(source)
    assert api.observe(tmp_path / "moved").get("snr", reader="ideal").estimate == pytest.approx(
        0.9 * np.sum(np.hanning(7) ** 2), rel=0.01
    )


@pytest.mark.parametrize("format", ["png", "tiff", "dicom"])
def test_exported_pictures_give_the_values_back(tmp_path, format):
    study = api.stimuli(small(conditions={"../x": {}, "b": {}}, task={"trials": 3}), tmp_path / "study")
    manifest = pd.read_csv(api.export(study, format, tmp_path / "out") / "manifest.csv")
    assert len(manifest) == 12
    for name in study.conditions:
        again = api.generate({"images": {"manifest": tmp_path / "out/manifest.csv"}}, name).images
        np.testing.assert_allclose(again, study.images(name), atol=0.01)
    for row in manifest.itertuples():
        assert (tmp_path / "out" / row.file).resolve().is_relative_to(tmp_path / "out")
        (pixels,) = read_stack([tmp_path / "out" / row.file])
        values = pixels if format == "dicom" else row.slope * pixels.astype(float) + row.intercept
        tolerance = 0 if format == "tiff" else 0.51 * row.slope
        np.testing.assert_allclose(
            values, study.images(row.condition)[row.case - 1, 1 - row.truth], rtol=0, atol=tolerance
        )
        assert (row.sigma == 2) == row.truth


def test_exported_arrays_and_tables(study, tmp_path):
    with np.load(api.export(study, "npz", tmp_path / "a.npz")) as arrays:
        np.testing.assert_array_equal(
            np.stack([arrays["default/present"], arrays["default/absent"]], 1), study.images()
        )
        assert arrays["default/case"].tolist() == list(range(1, 13))
    np.testing.assert_array_equal(
        loadmat(api.export(study, "mat", tmp_path / "a.mat"), simplify_cells=True)["default"]["absent"][..., 4],
        study.images()[4, 1],
    )
    api.simulate(study, 3)
    own = api.score(study).get("pc")
    for format, measure in (("csv", "pc"), ("imrmc", "auc")):
        again = api.score(api.export(study, format, tmp_path / f"a.{format}"), method="delong").get(measure)
        assert [again.estimate, again.se] == pytest.approx([own.estimate, own.se])
