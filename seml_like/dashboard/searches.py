"""The progress of searches, as the page draws it. It needs Optuna, so it is imported only when there is a search."""

from seml_like.dashboard.records import Search
from seml_like.dashboard.table import Column, Row, cell_of, measured_cell
from seml_like.model.selection import Selection
from seml_like.model.states import State
from seml_like.model.trials import Fate
from seml_like.operations.context import Context
from seml_like.operations.search.study import SearchReport, TrialReport, report_searches
from seml_like.views.search import search_text, search_title


def draw_searches(context: Context, selection: Selection) -> list[Search]:
    return list(map(_search, report_searches(context, selection)))


def _search(report: SearchReport) -> Search:
    status, search = report.status, report.status.search
    pairs = zip(report.trials, report.best_so_far, strict=True)
    ended = [(trial, best) for trial, best in pairs if trial.fate is not Fate.RUNNING]
    return Search(
        title=search_title(status),
        metric=search.goal.metric,
        minimize=search.goal.minimize,
        budget=search.request.budget,
        spent=search.handed_out - status.running,
        status=search_text(status),
        parameters=[Column(f"config.{each.label}", each.label, "parameter") for each in search.request.problem.space],
        trials=[_row(trial, search.goal.metric) for trial, _ in ended],
        best_so_far=[best for _, best in ended],
        importances=list(report.importances.items()),
    )


def _row(trial: TrialReport, metric: str) -> Row:
    cells = {f"config.{name}": cell_of(value) for name, value in trial.parameters.items()}
    if trial.value is not None:
        cells |= {metric: measured_cell(trial.value), "run.state": cell_of(str(State.COMPLETED))}
    return Row(str(trial.ids[0]) if trial.ids else "", cells)
