import contextlib
import copy
import re
import tomllib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from readerlab import api
from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.protocols.catalogue import ready_path
from readerlab.protocols.costs import Costs
from readerlab.protocols.expression import Expression
from readerlab.protocols.loading import load_protocol
from readerlab.protocols.priors import parse_prior
from readerlab.protocols.signals import is_position, is_size
from support import small

SEEDED = settings(max_examples=300, derandomize=True, deadline=None)
TWO_DOSES = """
name = "two-doses"

[background]
kind = "lumpy"

[noise]
sigma = 20.0

[signal]
amplitude = 40.0
x = { uniform = [24, 104] }
y = { uniform = [24, 104] }
sigma = { uniform = [2, 6] }

[task]
estimate = ["x", "y", "sigma"]

[costs]
kind = "quadratic"
c01 = 2.0

[conditions.full-dose]

[conditions.half-dose]
noise.sigma = 28.3
"""


def test_a_file_gives_its_conditions_and_costs(tmp_path):
    (tmp_path / "p.toml").write_text(TWO_DOSES)
    protocol = load_protocol(tmp_path / "p.toml")
    noise = {name: condition.noise[0].sigma for name, condition in protocol.conditions.items()}
    assert noise == {"full-dose": 20, "half-dose": 28.3}
    assert protocol.costs.false_negative({}, {"x": 1, "y": 2, "sigma": 3}) == 28


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"signal": {"sigam": 2}}, "unknown key 'sigam'. Did you mean 'sigma'"),
        ({"backgroud": {}}, "Did you mean 'background'"),
        ({"background": {"kind": "lumpi"}}, "Did you mean 'lumpy'"),
        ({"signal": {"sigma": {"unifrom": [1, 2]}}}, "Did you mean 'uniform'"),
        ({"signal": {"sigma": {"uniform": [3, 2]}}}, "signal.sigma: .* low < high"),
        ({"signal": {"sigma": 0}}, "signal.sigma: must be above 0"),
        ({"signal": {"sigma": "2 mm"}}, "needs image.pixel_mm"),
        ({"signal": {"sigma": 2, "x": 40}}, "outside the image"),
        ({"absent_signal": {"sigma": 2, "y": 30}}, "absent_signal.y reaches .* 0 to 23"),
        ({"background": {"kind": "images"}}, "background: give either 'files' or a 'manifest'"),
        ({"noise": {"sigma": float("nan")}}, "noise.sigma"),
        ({"noise": {"sigma": True}}, "can't be true or false"),
        ({"image": {"size": 10**6}}, "past the limit"),
        ({"task": {"trials": 10**9}}, "past the limit"),
        ({"task": {"estimate": ["radius"]}}, "unknown parameter in task.estimate 'radius'"),
        ({"costs": {"kind": "localisation", "radius": 3}}, "must be listed in task.estimate"),
        (
            {"costs": {"kind": "expression", "false_positive": "true_sigma"}},
            "false_positive cost, unknown name 'true_sigma'",
        ),
        ({"costs": {"kind": "expression", "true_positive": "1+" * 600 + "1"}}, "past the limit"),
        ({"conditions": {"b": {"noise": {"sigma": -1}}}}, "in condition 'b', noise.sigma"),
        ({"conditions": {"b": {"task": -1}}}, "task: expected a table"),
        ({"conditions": {"b": {"seed": 2}}}, "holds for the whole study"),
        (
            {"sweep": {"noise.sigma": list(range(1, 50)), "signal.sigma": list(range(1, 50))}},
            "2,401 conditions are past the limit",
        ),
        ({"difficulty": {"observer": "ideal", "pc": 0.8}}, "unknown observer"),
        ({"signal": {"sigma": 2, "x": {"uniform": [4, 9]}}, "procedure": {"cues": True}}, "fixed position"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(InputError, match=message):
        load_protocol(small(**change))


def test_a_protocol_is_rebuilt_from_a_changed_table(tmp_path):
    (tmp_path / "p.toml").write_text(TWO_DOSES)
    protocol = load_protocol(tmp_path / "p.toml")
    changed = protocol.with_table(protocol.table | {"image": {"pixel_mm": 0.5, "blur": "1 mm"}})
    assert [condition.image.blur for condition in changed.conditions.values()] == [2, 2]
    assert changed.folder == tmp_path
    assert changed.text is None
    assert protocol.conditions["full-dose"].image.blur == 0


def test_a_pixel_size_in_quotes_still_converts_lengths():
    assert load_protocol(small(image={"pixel_mm": "0.5", "blur": "1 mm"})).conditions["default"].image.blur == 2


def test_numpy_values_stand_for_numbers_and_lists():
    protocol = load_protocol(small(image={"size": np.int64(20)}, sweep={"noise.sigma": np.arange(1, 3)}))
    assert list(protocol.conditions) == ["noise.sigma=1", "noise.sigma=2"]
    assert protocol.conditions["noise.sigma=2"].geometry.shape == (20, 20)


def test_positions_and_sizes_are_known_by_name():
    names = ["x", "phi_y", "sigma", "phi_radius", "amplitude", "phi_angle", "index"]
    assert [name for name in names if is_position(name)] == ["x", "phi_y"]
    assert [name for name in names if is_size(name)] == ["sigma", "phi_radius"]


@pytest.mark.parametrize(
    ("limit", "change"),
    [
        (8192, lambda n: {"image": {"size": n}}),
        (1_000_000, lambda n: {"task": {"trials": n}}),
        (9, lambda n: {"task": {"alternatives": n}}),
        (1000, lambda n: {"sweep": {"noise.sigma": list(range(n))}}),
        (100_000, lambda n: {"background": {"kind": "lumpy", "count": n}}),
        (10_000, lambda n: {"background": {"kind": "clustered-lumpy", "clusters": n}}),
        (1000, lambda n: {"costs": {"kind": "expression", "true_positive": "0.".ljust(n, "0")}}),
        (100, lambda n: {"costs": {"kind": "expression", "true_positive": "-" * n + "true_sigma"}}),
    ],
)
def test_each_documented_limit_can_be_reached_but_not_passed(limit, change):
    assert load_protocol(small(**change(limit))).conditions
    with pytest.raises(InputError, match="past the limit"):
        load_protocol(small(**change(limit + 1)))


def test_a_protocol_may_fill_its_limit_of_bytes(tmp_path):
    (tmp_path / "p.toml").write_bytes(b"seed = 4 #".ljust(limits.PROTOCOL_BYTES))
    assert load_protocol(tmp_path / "p.toml").common.seed == 4


def costs_of(table, estimate=("x", "y", "sigma"), **tables):
    return load_protocol(small(costs=table, task={"estimate": estimate}, **tables)).costs


@pytest.mark.parametrize("kind", Costs.kinds())
def test_every_kind_of_cost_is_evaluated_and_tells_readers_its_numbers(kind):
    numbers = {"c01": 2.5, "c10": 7.25, "radius": 3.5, "false_negative": 2.5, "false_positive": "7.25 * estimate_sigma"}
    stated = {key: value for key, value in numbers.items() if key in Costs.kinds()[kind].model_fields}
    costs = costs_of({"kind": kind} | stated)
    point = {"x": 0, "y": 0, "sigma": 1}
    assert [cost(point, point) for cost in costs] == [0, 2.5, 7.25, 0]
    assert "Missing a signal costs 2.5" in costs.explanation()
    assert "to have it, costs 7.25" in costs.explanation()
    assert "_" not in costs.explanation()


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"c00": 0.25, "c11": -1}, "Finding the signal costs -1. Rightly passing over an image without it costs 0.25."),
        ({"kind": "localisation", "radius": 3, "c01": 4}, "within 3 image pixels .* counts as a miss, and costs 4"),
        ({"kind": "quadratic", "c11": 3}, "3 times the sum of the squares of the error in x position, .* in size"),
        (
            {"kind": "expression", "true_positive": "2 * (Distance > true_sigma)"},
            r"2 × \(\[the mark's distance from the signal\] > \[the true size\]\), where a comparison counts as 1",
        ),
    ],
)
def test_the_cost_of_a_hit_in_words(table, words):
    assert re.search(words, costs_of(table).explanation())


def test_quadratic_costs_with_parameters_in_both_classes():
    table = {"kind": "quadratic", "c00": 2, "c01": 3, "c10": 5, "c11": 7}
    costs = costs_of(table, ["sigma", "phi_sigma"], absent_signal={"sigma": 1})
    estimate, truth = {"sigma": 1, "phi_sigma": 2}, {"sigma": 4, "phi_sigma": 7}
    assert costs.unconditional
    assert [cost(estimate, truth) for cost in costs] == [2 * 25, 3 * (4 + 16), 5 * (1 + 49), 7 * 9]
    assert "2 times the square of the error in size of the other kind of signal" in costs.explanation()


def test_distance_is_measured_over_every_axis():
    costs = Costs.kinds()["expression"](true_positive="distance").matrix(("x", "y", "z"), Geometry((9, 9, 9)))
    origin = {"x": 0, "y": 0, "z": 0}
    assert costs.true_positive({"x": 2, "y": 3, "z": 6}, origin) == pytest.approx(7)
    thick_slices = costs.on(Geometry((9, 9, 9), (1.5, 0.5, 0.5)))
    assert thick_slices.true_positive({"x": 2, "y": 3, "z": 2}, origin) == pytest.approx(7)
    assert "one slice counts as 3 pixels" in thick_slices.explanation()


def test_quadratic_costs_count_slices_by_their_thickness():
    volume = {"image": {"size": [8, 16, 16], "pixel_mm": [2, 0.5, 0.5]}, "signal": {"sigma": 2, "sigma_z": 1}}
    costs = costs_of({"kind": "quadratic"}, ["x", "z", "sigma_z"], **volume)
    estimate, truth = {"x": 3, "z": 2, "sigma_z": 1.5}, {"x": 0, "z": 1, "sigma_z": 1}
    assert costs.true_positive(estimate, truth) == 3**2 + 4**2 + 2**2
    with pytest.raises(InputError, match="x, y and z must be listed"):
        costs_of({"kind": "localisation", "radius": 3}, ["x", "y"], **volume)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_as_other_editors_save_it(tmp_path, encoding):
    text = 'Name = "Étude"\r\n[Signal]\r\nShape = "Disk"\r\nRadius = { Log-Uniform = [1, 2] }\r\n[conditions.Low]\r\n'
    (tmp_path / "p.toml").write_bytes(text.encode(encoding))
    protocol = load_protocol(tmp_path / "p.toml")
    assert (protocol.common.name, protocol.conditions["Low"].signal.radius.support) == ("Étude", (1, 2))


def test_a_condition_changes_one_part_of_a_noise_mixture():
    protocol = small(noise=[{"sigma": 5}, {"kind": "poisson"}], conditions={"b": {"noise.sigma": 20}})
    assert [noise.model_dump(exclude_defaults=True) for noise in load_protocol(protocol).conditions["b"].noise] == [
        {"kind": "gaussian", "sigma": 20},
        {"kind": "poisson"},
    ]
    with pytest.raises(InputError, match="2 gaussian parts"):
        load_protocol(protocol | {"noise": [{"sigma": 5}, {"sigma": 2, "spectrum": "band-pass"}]})


def test_conditions_sweeps_and_millimetres():
    base = small(image={"size": 32, "pixel_mm": 0.5}, signal={"amplitude": 7, "sigma": {"normal": ["1 mm", "0.1 mm"]}})
    conditions = {"a": {"signal": {"sigma": {"uniform": [1, 2]}}}, "b": {"signal": {"shape": "disk", "radius": "2 mm"}}}
    protocol = load_protocol(base | {"conditions": conditions, "sweep": {"noise": {"sigma": [1, 2]}}})
    assert list(protocol.conditions) == ["a, noise.sigma=1", "a, noise.sigma=2", "b, noise.sigma=1", "b, noise.sigma=2"]
    last = protocol.conditions["b, noise.sigma=2"]
    assert (last.signal.radius.median, last.signal.amplitude.median, last.noise[0].sigma) == (4, 7, 2)
    assert protocol.conditions["a, noise.sigma=1"].signal.sigma.support == (1, 2)
    assert load_protocol(base).conditions["default"].signal.sigma.sd == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("table", "peer"),
    [
        ({"uniform": [2, 6]}, stats.uniform(2, 4)),
        ({"log_uniform": [1, 8]}, stats.loguniform(1, 8)),
        ({"normal": [2, 0.7]}, stats.norm(2, 0.7)),
        ({"normal": [2, 1], "limits": [1, 5]}, stats.truncnorm(-1, 3, 2, 1)),
        ({"choice": [5, 1, 2], "weights": [2, 1, 1]}, stats.rv_discrete(values=([1, 2, 5], [0.25, 0.25, 0.5]))),
    ],
)
def test_priors_match_scipy(table, peer):
    prior, levels = parse_prior(table), np.linspace(0.013, 0.987, 40)
    assert prior.quantile(levels) == pytest.approx(peer.ppf(levels))
    for nodes, weights in (prior.quadrature(64), prior.cells(200), prior.lattice(50)):
        assert weights @ nodes**2 == pytest.approx(peer.moment(2), rel=2e-4)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("1 + 2^3 * x", [9, 25]),
        ("-x^2", [-1, -9]),
        ("5 if x > 2 and not x > 9 else min(x, 0.5)", [0.5, 5]),
        ("(x<2) + (x<4)", [2, 1]),
    ],
)
def test_expressions(text, answer):
    assert Expression(text)({"x": np.array([1.0, 3.0])}).tolist() == answer


@pytest.mark.parametrize(
    "text",
    ["__import__('os')", "x.real", "[1]", "'a' * 9", "lambda: 1", "open(x)", "abs(*x)", "x[0]", "-" * 900 + "1", "1j"],
)
def test_an_expression_is_arithmetic_and_nothing_else(text):
    with pytest.raises(InputError):
        Expression(text)


def test_a_cost_that_is_not_finite_says_where():
    costs = load_protocol(small(costs={"kind": "expression", "false_negative": "9^9^9^true_sigma"})).costs
    with pytest.raises(InputError, match="not finite at true_sigma = 2"):
        costs.false_negative({}, {"sigma": 2})


@SEEDED
@given(
    st.lists(
        st.sampled_from([*"x12.e+-*/^()<>=,_ ", "min", "where", " if ", " else ", " or ", "not ", "abs", "True"]),
        max_size=14,
    )
)
def test_any_expression_is_refused_or_gives_numbers(pieces):
    with contextlib.suppress(InputError):
        expression = Expression("".join(pieces))
        assert expression(dict.fromkeys(expression.names, np.ones(2))).dtype == float


def _places(table, path=()):
    for key, value in table.items():
        yield (*path, key)
        if isinstance(value, dict):
            yield from _places(value, (*path, key))


READY = [tomllib.loads(ready_path(name).read_text()) for name in api.ready_made()]
leaves = st.sampled_from([0, -1, 1.5, 1e300, 10**30, float("inf"), True, "", "x", "1 mm", "gaussian", "\0"])
anything = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["kind", "uniform", "choice", "normal", "task", "a.b", "sigma"]), inner, max_size=2
        )
    ),
    max_leaves=5,
)


@SEEDED
@given(st.sampled_from([(table, place) for table in READY for place in _places(table)]), anything)
def test_any_value_anywhere_is_accepted_or_explained(where, value):
    original, path = where
    table = inner = copy.deepcopy(original)
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = value
    with contextlib.suppress(InputError):
        assert load_protocol(table).conditions
