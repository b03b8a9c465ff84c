"""What `score`, `observe` and `fit` print: the answer first, and one table."""

import numpy as np
import pandas as pd
import pytest

from readerlab import api
from readerlab.analysis.results import Results
from readerlab.report.text_table import table_lines
from readerlab.report.wording import ShownEstimate, ratio_sentence
from support import small


def choices(rights, cases=200, readers="ABCD"):
    """In each condition, about that many of the cases are right."""
    frames = []
    for condition, right in rights.items():
        for shift, reader in enumerate(readers):
            correct = np.random.default_rng([right, shift]).permutation(cases) < right + shift
            frames.append(
                pd.DataFrame({"reader": reader, "condition": condition, "case": range(cases), "correct": correct})
            )
    return pd.concat(frames)


def answer(results):
    return " ".join(api.summary(results).split("\n\n")[0].split())


@pytest.mark.parametrize("order", [("old", "new"), ("new", "old")])
def test_the_winner_of_two_is_named_whichever_comes_first(order):
    rights = {"old": 130, "new": 170}
    said = answer(api.score(choices({name: rights[name] for name in order})))
    assert said.startswith("For the 4 readers, by proportion correct, new was better than old, by 0.20 (0.1")


def test_no_effect_has_no_winner():
    said = answer(api.score(choices({"old": 150, "new": 151})))
    assert "did not clearly differ" in said
    assert "better" not in said
    assert "new was ahead by 0.0" in said


def test_the_best_of_several_is_told_from_those_that_it_did_not_beat():
    said = answer(api.score(choices({"a": 110, "b": 180, "c": 179, "d": 120})))
    assert "the best of 4 conditions was b, at 0.9" in said
    assert said.endswith("It was clearly better than 2 of the others, though not clearly better than c.")


def test_a_factor_is_judged_over_the_settings_of_the_others():
    table = choices({"fbp 1": 110, "dl 1": 170, "fbp 2": 150, "dl 2": 151})
    table[["recon", "dose"]] = table.pop("condition").str.split(expand=True)
    said = answer(api.score(table, factors=["recon", "dose"], compare="recon"))
    assert said.endswith("recon dl was clearly better than recon fbp in 1 of 2 settings, and worse in none.")


def test_less_cost_wins(tmp_path):
    protocol = small(
        signal={"amplitude": {"uniform": [3, 6]}, "sigma": 2},
        task={"trials": 150, "estimate": ["amplitude"]},
        costs={"kind": "quadratic"},
        conditions={"noisy": {"noise": {"sigma": 15}}, "clean": {"noise": {"sigma": 3}}},
        observers={"ideal": "ideal"},
    )
    results = api.observe(api.stimuli(protocol, tmp_path / "s"))
    assert results.get("common_area", "clean", "ideal").estimate < results.get("common_area", "noisy", "ideal").estimate
    assert "by common area, clean was better than noisy" in answer(results)


def test_plain_detection_fits_a_screen_and_has_no_costs(tmp_path):
    study = api.stimuli(small(task={"trials": 100}, observers={"ideal": "ideal", "cho": "cho"}), tmp_path / "s")
    api.simulate(study, 30)
    api.observe(study)
    scores = api.score(study)
    table = api.summary(scores).split("\n\n")[1]
    assert table.split("\n")[0].split() == ["proportion", "correct", "d′", "efficiency"]
    assert len(api.summary(scores).splitlines()) < 15
    assert not any("common_area" in note for note in scores.notes)
    assert "simulated-30" in api.summary(api.score(study, measure="pc"), everything=True)

    fits = api.fit(study, save=False)
    printed = api.summary(fits)
    assert answer(fits).startswith("With cho as the model, the simulated readers' pooled internal noise was")
    assert printed.index("observed") < printed.index("predicted") < printed.index("Brackets")
    assert len(printed.splitlines()) < 24


def test_decimal_points_line_up():
    rows = [
        {"measure": "bias", "estimate": estimate, "low": estimate - error, "high": estimate + error}
        for estimate, error in [(-12.345, 0.3), (0.5, 0.2), (3.14159, 0.4), (0.01234, 0.002)]
    ]
    lines = table_lines(pd.DataFrame({"bias": ShownEstimate.of_each(rows)}))[1:]
    assert [line.split()[0] for line in lines] == ["-12.35", "0.50", "3.14", "0.0123"]
    assert len({line.index(".") for line in lines}) == 1


def test_long_names_keep_to_the_line_and_a_model_of_one_condition_names_no_winner(tmp_path):
    smoothed = {"noise": {"sigma": 30}, "process": [{"kind": "gaussian", "sigma": 1}]}
    conditions = {
        "Filtered back-projection, sharp kernel, full dose": {},
        "Iterative, at quarter dose": smoothed,
    }
    study = api.stimuli(small(conditions=conditions, observers={"ideal": "ideal", "npw": "npw"}), tmp_path / "s")
    results = api.observe(study)
    lines = api.summary(results).splitlines()
    assert max(map(len, lines)) <= 100
    assert all(f"  {name}" in lines for name in conditions)
    assert "ideal (unprocessed)" in set(results.results["reader"])
    assert "unprocessed" not in answer(results)
    assert "penalty" not in api.summary(results)


def test_the_noise_of_a_few_readers_is_not_given_as_everyones(tmp_path):
    protocol = small(task={"trials": 40}, observers={"cho": "cho"}, simulation={"internal_noise": 0.5})
    study = api.stimuli(protocol, tmp_path / "s")
    api.simulate(study, 8)
    fits = api.fit(study, save=False)
    assert fits.get("internal_noise").readers < 8
    pooled = fits.results[(fits.results.measure == "internal_noise_by_model") & (fits.results.reader == "cho")]
    assert f"pooled internal noise was {ShownEstimate.of(pooled.iloc[0])} times" in answer(fits)


def test_a_plan_from_a_protocol_asks_for_no_observers():
    plan = api.plan(small(conditions={"a": {}, "b": {"noise": {"sigma": 30}}}, observers={"npw": "npw"}))
    assert any("simulated" in note for note in plan.notes)
    assert not any("readerlab observe" in note for note in plan.notes)


@pytest.mark.parametrize(
    ("tests", "ending"),
    [
        ({"p_parallel": 0.3, "p_same_ratio": np.nan}, "for the same d′."),
        ({"p_parallel": 0.01}, "on average, though the curves are not parallel."),
        ({"p_parallel": 0.3, "p_same_ratio": 0.01}, "on average, though the ratio differs between settings."),
    ],
)
def test_a_ratio_that_does_not_hold_throughout_says_so(tests, ending):
    row = {"factor": "recon", "a": "dl", "b": "fbp", "along": "dose", "reader": "cho"}
    assert ratio_sentence(row | {"estimate": 1.5, "low": 1.3, "high": 2.0} | tests).endswith(ending)


def test_an_error_opens_in_the_units_of_its_table():
    table = pd.DataFrame({"reader": "A", "case": range(40), "correct": 1, "true_sigma": 4.0})
    table["present_sigma"] = 4 + np.resize([1.5, -2.5], 40)
    protocol = small(image={"size": 32, "pixel_mm": 0.1}, signal={"sigma": {"uniform": [1, 4]}})
    said = answer(api.score(table, protocol=protocol | {"task": {"estimate": ["sigma"]}}, measure="rmse"))
    assert "mm" in said
    assert f"was {0.1 * np.sqrt((1.5**2 + 2.5**2) / 2):.3f}" in said


def areas(**by_model):
    """Results of one condition, from each model's lower end, estimate and any bound."""
    rows = [
        {"measure": "auc", "condition": "c", "reader": name, "kind": "observer", "bound": bound}
        | {"low": low, "estimate": estimate, "high": 0.99}
        for name, (low, estimate, bound) in by_model.items()
    ]
    results = Results.of(rows, [], [])
    results.headline = ["auc"]
    return results


def test_an_upper_bound_is_not_named_as_the_best_model():
    said = answer(areas(cho=(0.6, 0.7, None), ideal=(0.7, 0.8, "lower"), told=(0.9, 0.95, "upper")))
    assert said.startswith("Of the 2 models that are not upper bounds, ideal had the highest")


def test_a_winner_among_models_at_chance_is_said_to_be_so():
    assert answer(areas(cho=(0.3, 0.5, None), npw=(0.44, 0.62, None))).endswith("above 0.5, which guessing gives.")
    assert "guessing" not in answer(areas(cho=(0.3, 0.5, None), npw=(0.54, 0.62, None)))


def test_a_condition_with_no_estimate_is_named_in_the_answer():
    counts = {"condition": np.repeat(["easy", "hard"], 4), "level": [1, 2, 3, 4] * 2, "n_trials": 100}
    said = answer(
        api.score(pd.DataFrame(counts | {"n_correct": [52, 65, 88, 98, 5, 6, 30, 60]}).assign(alternatives=2))
    )
    assert said.endswith("That is in easy, and leaves out hard, where the threshold could not be estimated.")


def test_a_ratio_with_a_far_upper_end_keeps_its_digits():
    row = {"measure": "equivalent_ratio", "estimate": 2.19, "low": 0.92, "high": 42.0}
    assert str(ShownEstimate.of(row)) == "2.2 (0.9 to 42.0)"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["auc"], "one of: cho, npw"), (["pc"], "measure 'pc'"), (["auc", "c", "chi"], "Did you mean 'cho'")],
)
def test_a_missing_row_is_explained(arguments, message):
    with pytest.raises(KeyError, match=message):
        areas(cho=(0.3, 0.5, None), npw=(0.44, 0.62, None)).get(*arguments)


def test_fitted_parameters_of_simulated_readers_are_called_simulated(tmp_path):
    study = api.stimuli(small(task={"trials": 200}, observers={"npw": "npw"}), tmp_path / "s")
    api.simulate(study, 2)
    printed = api.summary(api.fit(study, measure="internal_noise", save=False), everything=True)
    assert "  simulated readers' mean  " in printed
    assert "  pooled (simulated)  " in printed


def test_a_comparison_of_two_long_names_is_wrapped_and_keeps_every_word():
    first, second = "Filtered back projection with a sharp kernel", "Deep learning reconstruction at a quarter dose"
    printed = api.summary(api.score(choices({first: 170, second: 140}), measure="pc"), everything=True)
    lines = printed.partition("Differences\n")[2].splitlines()
    assert max(map(len, lines)) <= 100
    assert all(word in " ".join(lines) for word in f"{first} {second}".split())


def test_plain_detection_has_no_note_on_a_missing_cost_area(tmp_path):
    signal = {"amplitude": {"choice": [3, 5, 8]}, "sigma": 2}
    results = api.observe(api.stimuli(small(signal=signal, observers={"ideal": "ideal"}), tmp_path / "s"))
    assert not [note for note in results.notes if "penalty" in note]
