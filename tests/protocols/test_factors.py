import pytest

from readerlab.core.errors import InputError
from readerlab.protocols.loading import load_protocol
from readerlab.protocols.tables import merged
from readerlab.study.design import condition_design
from readerlab.study.freezing import freeze
from support import small

INSERTS = [
    {"name": "small", "x": 160, "y": 94, "radius": 2, "amplitude": 14},
    {"name": "large", "x": 95, "y": 95, "radius": 7, "amplitude": 3, "observers": {"cho": {"width": 9}}},
]


def factors(**changes):
    return load_protocol(small(**changes)).factors


def test_a_protocol_without_factors_has_none():
    assert factors(conditions={"a": {}, "b": {"noise.sigma": 3}}) == {}


def test_stated_factors_are_labels_and_not_design():
    conditions = {"a": {"factors": {"Recon": "fbp", "dose": 25}}, "b": {"factors.Recon": "DL", "factors.shape": True}}
    protocol = load_protocol(small(factors={"dose": 100, "shape": False}, conditions=conditions))
    assert protocol.factors == {
        "a": {"dose": 25, "shape": "no", "Recon": "fbp"},
        "b": {"dose": 100, "shape": "yes", "Recon": "DL"},
    }
    assert condition_design(protocol.conditions["a"]) == condition_design(load_protocol(small()).conditions["default"])


def test_swept_keys_are_factors_and_so_are_names_that_no_factor_tells_apart():
    sweep = {"noise.sigma": [1, 2]}
    assert factors(conditions={"a": {}, "b": {}}, sweep=sweep)["b, noise.sigma=2"] == {
        "conditions": "b",
        "noise.sigma": 2,
    }
    labelled = {"a": {"factors.recon": "fbp"}, "b": {"factors.recon": "dl"}}
    assert factors(conditions=labelled, sweep=sweep)["b, noise.sigma=1"] == {"recon": "dl", "noise.sigma": 1}


def test_swept_tables_and_lengths_have_short_levels():
    sweep = {"background": [{"kind": "lumpy"}, {"kind": "flat"}], "signal.sigma": ["1 mm", "1.5 mm"]}
    found = factors(image={"size": 32, "pixel_mm": 0.5}, sweep=sweep)
    assert found["background=#2, signal.sigma=1.5 mm"] == {"background": "flat", "signal.sigma_mm": 1.5}


def test_the_levels_of_factors_are_crossed():
    dose = {"100": {"noise.sigma": 10}, "12.5": {"noise.sigma": 28}}
    protocol = load_protocol(small(factors={"dose": dose, "Optics": {"Sharp": {}, "soft": {"image.blur": 2}}}))
    assert len(protocol.conditions) == 4
    assert protocol.factors["dose=12.5, Optics=soft"] == {"dose": 12.5, "Optics": "soft"}
    last = protocol.conditions["dose=12.5, Optics=soft"]
    assert (last.noise[0].sigma, last.image.blur) == (28, 2)


def test_a_factor_has_numbers_or_text_but_not_both():
    conditions = {name: {"factors": {"dose": dose, "version": version}} for name, dose, version in
                  [("a", 25, "1.1"), ("b", "full", "1.10")]}  # fmt: skip
    assert factors(conditions=conditions) == {
        "a": {"dose": "25", "version": "1.1"},
        "b": {"dose": "full", "version": "1.10"},
    }


def test_each_region_is_a_condition_with_its_own_signal_and_observers():
    images = {"present": "p.npy", "absent": "a.npy", "regions": INSERTS, "region_factor": "insert"}
    protocol = load_protocol(
        {"image": {"size": 32}, "images": images, "signal": {"shape": "disk"}, "observers": {"cho": {"kind": "cho"}}}
    )
    assert protocol.factors["insert=large"] == {"insert": "large", "signal.radius": 7, "signal.amplitude": 3}
    large = protocol.conditions["insert=large"]
    assert large.images.regions == ({"x": 95, "y": 95},)
    assert (large.signal.radius.median, large.observers["cho"].width) == (7, 9)
    assert protocol.conditions["insert=small"].observers["cho"].width != 9


def test_a_change_to_processing_goes_to_the_step_that_states_it():
    steps = [{"kind": "median", "size": 3}, {"kind": "gaussian", "sigma": 1}]
    assert merged({"process": steps}, {"process": {"sigma": 2}})["process"] == [steps[0], steps[1] | {"sigma": 2}]
    assert merged({"process": steps}, {"process": {"kind": "median"}})["process"] == {"kind": "median"}
    with pytest.raises(InputError, match="0 steps state weight"):
        merged({"process": steps}, {"process": {"weight": 2}})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"conditions": {"a": {"factors.dose": 1}, "b": {}}}, "'b' has no level of the factor 'dose'"),
        ({"conditions": {"a": {"factors.dose": [1, 2]}}}, "in condition 'a', factors.dose: expected one number"),
        ({"conditions": {"a": {"factors": "fbp"}}}, "factors: expected a table"),
        ({"factors": {"dose": float("nan")}}, "expected one number"),
        ({"factors": {"file": "a"}}, "can't name a factor"),
        ({"factors": {"dose": {"50": 14}}}, "give each level its changes"),
        ({"factors": {"dose": {"12": {"5": {}}}}}, "in quotes"),
        ({"factors": {"dose": {"50": {"seed": 1}}}}, "holds for the whole study"),
        ({"images": {"region_factor": "insert"}}, "needs a list of regions"),
    ],
)
def test_mistakes_in_factors_are_named(change, message):
    with pytest.raises(InputError, match=message):
        load_protocol(small(**change))


def test_doses_are_crossed_with_processing_that_sees_the_same_noise():
    denoise = {"Kind": "plugin", "name": "denoise", "H": 2, "file": "weights.pt"}
    dose = {"100": {"noise.sigma": 10}, "50": {"noise.sigma": 14}}
    protocol = load_protocol(small(factors={"dose": dose}, sweep={"process": [[], [denoise]]}))
    assert protocol.factors["dose=50, process=denoise"] == {"dose": 50, "process": "denoise"}
    denoised = freeze(protocol).protocol.conditions["dose=50, process=denoise"]
    assert denoised.noise_from == "dose=50, process=none"
    assert denoised.process[0].options == {"H": 2, "file": "weights.pt"}
