"""The pure parts: the rule of early stopping, what a trial tells its search, and the next points."""

import math
from datetime import datetime
from statistics import median

import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seml_like.model.early_stopping import EarlyStop, EarlyStopping, judge
from seml_like.model.search import Goal, Search, SearchProblem, SearchRequest, Trial
from seml_like.model.search_space import Dimension
from seml_like.model.states import Cause, State
from seml_like.model.trials import Fate, SearchPhase, SearchStatus, TrialRun, result_of
from seml_like.operations.search.sampling import _ask_tpe, distribution_of, quiet_optuna, suggest
from seml_like.operations.search.study import report_search
from seml_like.operations.search.warm_start import warm_trials

RULE = EarlyStopping("loss", minimize=True, first_step=1, factor=3, group="g")
X = Dimension("x", "uniform", 0.0, 1.0)
OUT_OF_MEMORY = TrialRun(State.KILLED, Cause.OUT_OF_MEMORY)


def completed(value):
    return TrialRun(State.COMPLETED, value=value)


def search_of(space, points=(), budget=100, parallel=4, sampler="tpe", seed=1, variants=({},)):
    request = SearchRequest(
        "key", SearchProblem(Goal("loss", True), space, variants), "", budget, parallel, sampler, seed
    )
    trials = [Trial(point, [number]) for number, point in enumerate(points)]
    return Search(request, 1, "g", datetime.min, 0, False, trials)


def play(space, outcome, **options):
    """Runs a search to its end, and returns its points and its last standing."""
    points = []
    while True:
        standing = SearchStatus.of(search_of(space, points, **options), dict(enumerate(map(outcome, points))))
        if not standing.free_slots:
            return points, standing
        points += suggest(standing, standing.free_slots)


@pytest.mark.parametrize(
    ("value", "others", "expected"),
    [
        (9.0, [], None),
        (2.0, [1.0], EarlyStop("loss", 3, 2.0, 1.0)),
        (1.0, [1.0], None),
        (2.0, [1.0, 3.0, 4.0, 5.0, math.nan], None),
        (3.0, [1.0, 2.0, 4.0, 5.0, 6.0], EarlyStop("loss", 3, 3.0, 2.0)),
        (math.nan, [], EarlyStop("loss", 3, None, None)),
        (-math.inf, [1.0], EarlyStop("loss", 3, None, 1.0)),
    ],
)
def test_a_run_goes_on_if_it_is_in_the_best_third(value, others, expected):
    assert judge(RULE, 3, value, others) == expected


@given(st.floats(), st.lists(st.floats()))
def test_maximizing_mirrors_minimizing(value, others):
    mirrored = judge(RULE._replace(minimize=False), 1, -value, [-other for other in others])
    assert (judge(RULE, 1, value, others) is None) == (mirrored is None)


@pytest.mark.parametrize(
    ("runs", "fate"),
    [
        ([TrialRun(State.PENDING)], Fate.RUNNING),
        ([TrialRun(State.KILLED, Cause.PREEMPTED, awaits_retry=True)], Fate.RUNNING),
        ([TrialRun(State.KILLED, Cause.PREEMPTED)], Fate.SILENT),
        ([OUT_OF_MEMORY._replace(awaits_retry=True)], Fate.RUNNING),
        ([OUT_OF_MEMORY], Fate.BAD),
        ([TrialRun(State.KILLED, Cause.TIME_LIMIT)], Fate.BAD),
        ([completed(math.nan)], Fate.BAD),
        ([TrialRun(State.INTERRUPTED, Cause.CANCELLED)], Fate.SILENT),
        ([TrialRun(State.INTERRUPTED, Cause.STOPPED_EARLY, early_stop=EarlyStop("loss", 1, 2, 1))], Fate.STOPPED),
        ([TrialRun(State.INTERRUPTED, Cause.STOPPED_EARLY, early_stop=EarlyStop("loss", 1, None, 1))], Fate.BAD),
        ([OUT_OF_MEMORY, TrialRun(State.RUNNING)], Fate.RUNNING),
        ([completed(1), OUT_OF_MEMORY], Fate.BAD),
        ([completed(1), TrialRun(State.INTERRUPTED, Cause.CANCELLED)], Fate.SILENT),
    ],
)
def test_what_a_trial_tells_its_search(runs, fate):
    assert result_of(Trial((), range(len(runs))), dict(enumerate(runs)), minimize=True).fate is fate


def test_a_common_error_stops_a_search_and_running_out_of_memory_does_not():
    points, standing = play([X], lambda point: TrialRun(State.FAILED, Cause.ERROR, f"KeyError: {point}"), budget=20)
    assert (len(points), standing.phase) == (8, SearchPhase.BROKEN)
    points, standing = play([X], lambda point: OUT_OF_MEMORY, budget=20)
    assert (len(points), standing.phase) == (20, SearchPhase.SPENT)


@pytest.mark.parametrize("sampler", ["tpe", "random"])
@pytest.mark.parametrize(
    ("space", "size"),
    [
        ([Dimension("a", "choice", 0, 2, [[1], {}, None]), Dimension("n", "randint", -2, 3)], 18),
        ([Dimension("n", "randint_unique", 0, 13), X], 14),
        ([Dimension("x", "loguniform", 0.1, 0.1)], 1),
        ([], 1),
    ],
)
def test_a_finite_space_is_used_up_with_no_repeat(space, size, sampler):
    points, standing = play(space, lambda point: completed(sum(point)), sampler=sampler)
    assert (len(points), len(set(points)), standing.phase) == (size, size, SearchPhase.EXHAUSTED)
    if space and space[0].is_unique:
        assert sorted(point[0] for point in points) == list(range(size))


def test_a_search_keeps_out_of_a_region_that_ran_out_of_memory():
    def deaths(told, seed):
        points, _ = play([X], lambda point: told if point[0] > 0.5 else completed(-point[0]), budget=40, seed=seed)
        return sum(x > 0.5 for (x,) in points[12:])

    silent = TrialRun(State.INTERRUPTED, Cause.CANCELLED)
    assert median(deaths(OUT_OF_MEMORY, seed) for seed in range(3)) < median(deaths(silent, seed) for seed in range(3))


def test_the_report_finds_the_parameter_that_matters_among_mostly_stopped_trials():
    def outcome(point):
        stopped = TrialRun(State.INTERRUPTED, Cause.STOPPED_EARLY, early_stop=EarlyStop("loss", 1, point[1], 0.1))
        return completed(point[1]) if point[1] < 0.1 else stopped

    space = [Dimension("idle", "choice", 0, 1, [[1], True]), X]
    points, standing = play(space, outcome, budget=40, sampler="random")
    report = report_search(standing)
    assert list(report.importances) == ["x", "idle"]
    assert report.best_so_far[-1] == min(x for _, x in points)


def test_a_rebuilt_study_gives_the_points_that_a_long_lived_one_would():
    space = [X, Dimension("y", "loguniform", 0.01, 1.0)]
    distributions, points, runs = {each.name: distribution_of(each) for each in space}, [], {}
    with quiet_optuna():
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
        for number in range(40):
            trial = study.ask(distributions)
            points.append((trial.params["x"], trial.params["y"]))
            runs[number] = completed(sum(points[-1])) if number % 5 else TrialRun(State.RUNNING)
            if number % 5:
                study.tell(trial, runs[number].value)
        study.sampler = optuna.samplers.TPESampler(seed=7, multivariate=True, constant_liar=True)
        ours = _ask_tpe(SearchStatus.of(search_of(space, points), runs), seed=7)
        for _ in range(3):
            assert dict(zip("xy", next(ours), strict=True)) == study.ask(distributions).params


def test_a_seed_repeats_a_search():
    first, again, other = (play([X], lambda point: completed(point[0]), budget=16, seed=seed)[0] for seed in (1, 1, 2))
    assert first == again != other


def test_only_whole_trials_that_lie_in_the_space_warm_a_search():
    variants = [{"data": "a", "seed": 1}, {"data": "a", "seed": 2}]
    search = search_of([Dimension("opt.lr", "loguniform", 0.01, 1.0)], variants=variants)
    earlier = [
        *({"data": "a", "seed": seed, "opt": {"lr": lr}} for lr in (0.1, 5.0, "0.2") for seed in (2, 1)),
        *({"data": "b", "seed": seed, "opt": {"lr": 0.3}} for seed in (1, 2)),
        *({"data": "a", "seed": seed, "opt": {"lr": 0.4, "decay": 1}} for seed in (1, 2)),
        {"data": "a", "seed": 1, "opt": {"lr": 0.5}},
    ]
    assert warm_trials([search], enumerate(earlier)) == [[Trial((0.1,), [1, 0], is_warm=True)]]
