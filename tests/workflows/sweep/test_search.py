from statistics import fmean

import pytest

from manyway.spec.recipe import Recipe
from manyway.workflows.exam import Exam, Questions
from manyway.workflows.sweep import population
from manyway.workflows.sweep.halving import Halving
from manyway.workflows.sweep.search import next_point
from manyway.workflows.sweep.space import Space
from manyway.workflows.sweep.standings import pareto_front
from manyway.workflows.sweep.trials import Judging, Trial

T = "mixture.temperature"


def setting(*keys):
    recipe = Recipe.from_arguments(["run_dir=x", "data.train=y", *keys])
    return recipe.tune, Space.of(recipe)


def search(*keys, score=lambda trial: 0):
    (spec, space), trials = setting(*keys), []
    while point := next_point(spec, space, trials, score):
        trial = Trial(point=point, values=space.values_at(point), status="finished")
        trials.append(Trial.model_validate_json(trial.model_dump_json()))
    return [trial.values for trial in trials]


@pytest.mark.parametrize("kind", ["grid", "random", "optuna"])
def test_no_setting_is_tried_twice(kind):
    tried = search(f"tune.search={kind}", f"tune.space.{T}=[1,2,5,100]", "tune.space.model.width=[64,128]")
    pairs = [(each[T], each["model.width"]) for each in tried]
    assert sorted(pairs) == [(t, width) for t in (1, 2, 5, 100) for width in (64, 128)] != pairs


def test_random_search_is_seeded_and_keeps_to_its_ranges():
    keys = ["tune.search=random", "tune.trials=9", "tune.space.model.width={low: 64, high: 256, step: 64}"]
    tried = search(*keys)
    assert sorted(each["model.width"] for each in tried) == [64, 128, 192, 256]
    assert tried == search(*keys) != search(*keys, "tune.seed=5")


def test_optuna_closes_in_where_random_search_does_not():
    def miss(kind):
        keys = [f"tune.search={kind}", "tune.trials=25", f"tune.space.{T}={{low: 1, high: 100}}"]
        tried = search(*keys, score=lambda trial: -abs(trial.values[T] - 80))
        return fmean(abs(each[T] - 80) for each in tried[-12:])

    assert miss("optuna") < miss("random") / 2


def generation(space, scores):
    """Founders for the first temperatures; a score of None is a failure."""
    members = [population.founder(space, {T: place}) for place in range(len(scores))]
    for number, (trial, score) in enumerate(zip(members, scores, strict=True), 1):
        trial.number, trial.status, trial.interim = number, "handed on" if score else "failed", [score or 0]
    return members


def test_the_worst_member_goes_on_from_the_best_with_a_temperature_next_to_its_own():
    spec, space = setting("tune.scheduler=pbt", f"tune.space.{T}=[5,1,100,2]")
    children = population.successors(spec, space, generation(space, [3, 4, 1, 2]))
    assert [(each.parent, each.values[population.TEMPERATURES]) for each in children] == [
        (2, [1, 1]),
        (1, [5, 5]),
        (4, [2, 2]),
        (2, [1, 2]),
    ]


def test_failed_members_are_replaced():
    spec, space = setting("tune.scheduler=pbt")
    children = population.successors(spec, space, generation(space, [None, 4, None, 2]))
    assert [each.parent for each in children] == [2, 4, 2, 2]
    assert not population.successors(spec, space, generation(space, [None, None]))


def halve(scores, validations, failing=None):
    """How far each trial comes, one at a time. A trial's score is the same at every validation."""
    halving, trials, new = Halving(validations, 4), {}, list(enumerate(scores))
    while True:
        trial = halving.promotion(list(trials.values()))
        if not trial and new:
            trial = Trial(number=new.pop(0)[0], point={}, values={}, halt=halving.rungs[0])
        if not (trial := trial or halving.last_promotion(list(trials.values()))):
            return [len(each.interim) for each in trials.values()]
        trials[trial.number] = trial
        if trial.number == failing and not trial.halt:
            trial.status = "failed"
        else:
            trial.interim = [scores[trial.number]] * (trial.halt or validations)
            trial.status = "stopped" if trial.halt else "finished"


def test_asha_takes_only_the_best_quarter_further():
    assert halve([5, 9, 1, 2, 3, 4, 8, 6], 8) == [2, 8, 2, 2, 2, 2, 8, 2]
    assert halve(range(16, 0, -1), 16) == [16, 4, 4, 4, *[1] * 12]


def test_asha_always_finishes_a_trial_even_if_the_best_fails():
    assert halve([1, 2], 3) == [1, 3]
    assert halve([1, 3, 2], 3, failing=1) == [1, 1, 3]


def test_asha_waits_for_open_trials_before_it_rounds_up():
    waiting = Trial(point={}, values={}, halt=1, interim=[1], status="stopped")
    assert Halving(4, 4).last_promotion([waiting, Trial(point={}, values={}, halt=1)]) is None


def judging(judge, sizes):
    each = {
        name: Questions(training_pairs=n, rows=[], sources=[], references=[]) for name, n in sizes.items()
    }
    return Judging.of(judge, Exam(split="dev", directions=each))


def test_the_three_judges():
    sizes = {"en:de": 900, "en:fr": 300, "en:cs": 100, "cs:en": 100}
    scores = {"en:de": 60, "en:fr": 10, "en:cs": 20, "cs:en": 30}
    assert [judging(judge, sizes).score(scores) for judge in ("macro", "low", "worst")] == [30, 25, 10]
    twins = dict(zip("abcdefg", (30, 31, 150, 151, 152, 480, 500), strict=True))
    assert judging("low", twins).tiers == {"high": [*"fg"], "mid": [*"cde"], "low": [*"ab"]}
    assert judging("low", {"a:b": 9, "b:c": 5}).tiers == {"high": ["a:b"], "low": ["b:c"]}
    assert judging("low", {"a:b": 5, "b:a": 5}).tiers == {"low": ["a:b", "b:a"]}


def test_the_pareto_front():
    assert pareto_front([(1, 5), (2, 4), (2, 3), (1.5, 4), (3, 1), (0, 5)]) == [4, 1, 0]
