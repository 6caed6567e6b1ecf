"""Compares our search with Optuna's own loop and with random search, on the six-dimensional Hartmann function.

All three keep as many trials under way in this process, and a seeded draw decides which one ends next. Prints the best
values as JSON; the function's minimum is -3.322. They differ by about 0.35 from seed to seed.

Usage:
  quality [options]

Options:
  --trials=<n>    The budget [default: 80].
  --parallel=<n>  Trials under way [default: 8].
  --seeds=<n>     How often each method runs [default: 200].
  --slurm         Run ours as jobs on a private Slurm, under `watch`. Needs root.
"""

import json
import sys
from datetime import datetime
from random import Random
from statistics import fmean, median, stdev

import optuna
from docopt import docopt

from benchmarks.search.programs.hartmann import hartmann
from benchmarks.search.site import private_site
from seml_like import Collection
from seml_like.model.search import Goal, Search, SearchProblem, SearchRequest, Trial
from seml_like.model.search_space import Dimension
from seml_like.model.states import State
from seml_like.model.trials import SearchStatus, TrialRun
from seml_like.operations.search.sampling import quiet_optuna, suggest

SPACE = [Dimension(f"x{index}", "uniform", 0.0, 1.0) for index in range(6)]


def ours(budget, parallel, seed, sampler="tpe"):
    request = SearchRequest("", SearchProblem(Goal("value", True), SPACE, [{}]), "", budget, parallel, sampler, seed)
    trials, runs, running, order = [], {}, [], Random(seed)
    while True:
        standing = SearchStatus.of(Search(request, 1, "", datetime.min, 0, False, list(trials)), dict(runs))
        for point in suggest(standing, standing.free_slots) if standing.free_slots else ():
            running.append(len(trials))
            runs[len(trials)] = TrialRun(State.RUNNING)
            trials.append(Trial(point, [len(trials)]))
        if not running:
            return standing.best[1]
        ended = running.pop(order.randrange(len(running)))
        runs[ended] = TrialRun(State.COMPLETED, value=hartmann(trials[ended].point))


def at_random(budget, parallel, seed):
    return ours(budget, parallel, seed, sampler="random")


def optunas(budget, parallel, seed):
    """One long-lived study, with Optuna's default sampler."""
    distributions = {each.name: optuna.distributions.FloatDistribution(each.low, each.high) for each in SPACE}
    study, running, order = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed)), [], Random(seed)
    for ended in range(budget):
        running += [study.ask(distributions) for _ in range(min(parallel, budget - ended) - len(running))]
        trial = running.pop(order.randrange(len(running)))
        study.tell(trial, hartmann([trial.params[name] for name in distributions]))
    return study.best_value


def ours_on_slurm(budget, parallel, seeds):
    """One file, in which each grid point has a search of its own, and so other random numbers."""
    point = " ".join(f"${{config.{each.name}}}" for each in SPACE)
    program = {"command": f"{sys.executable} -S hartmann.py {point}", "arguments": "none"}
    search = {"metric": "value", "minimize": True, "parallel": parallel, "seed": 0}
    with private_site(seeds * parallel, "hartmann.py") as (folder, _):
        seml = program | {"metric_patterns": {"value": r"value=(\S+)"}, "project_root_dir": str(folder)}
        runs = Collection("hartmann")
        runs.add(
            {
                "seml": seml | {"search": search},
                "grid": {"repeat": {"type": "choice", "options": list(range(seeds))}},
                "random": {"samples": budget} | {each.name: {"type": "uniform", "min": 0, "max": 1} for each in SPACE},
            }
        )
        runs.start()
        status = runs.wait(interval=5)
    if status.counts["COMPLETED"] != seeds * budget:
        raise SystemExit(f"Not every trial has completed:\n{status}")
    return [search["best"]["value"] for search in status.searches]


def summary(values):
    figures = {"median": median(values), "mean": fmean(values), "standard_error": stdev(values) / len(values) ** 0.5}
    return {name: round(figure, 3) for name, figure in figures.items()}


def main():
    args = docopt(__doc__)
    budget, parallel, seeds = (int(args[f"--{name}"]) for name in ("trials", "parallel", "seeds"))
    with quiet_optuna():
        own = ours_on_slurm(budget, parallel, seeds) if args["--slurm"] else None
        values = {
            "ours": own or [ours(budget, parallel, seed) for seed in range(seeds)],
            "optuna": [optunas(budget, parallel, seed) for seed in range(seeds)],
            "random": [at_random(budget, parallel, seed) for seed in range(seeds)],
        }
    print(json.dumps({"optuna_version": optuna.__version__} | {name: summary(each) for name, each in values.items()}))


if __name__ == "__main__":
    main()
