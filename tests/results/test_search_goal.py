from datetime import datetime

from seml_like import Collection
from seml_like.model.search import Goal, SearchProblem, SearchRequest
from seml_like.store.searches import save_search
from tests.results.documents import experiment, store


def test_a_search_is_ranked_by_its_own_goal_unless_a_metric_is_named(database):
    store(database.runs, [experiment({"x": x}, {"accuracy": x, "gap": x}) for x in (1, 2)])
    request = SearchRequest("key", SearchProblem(Goal("gap", True), [], [{}]), "", 2, 2, "tpe", 1)
    save_search(database.runs, request, 1, 0, "group", datetime(2025, 3, 1))
    runs = Collection("runs")
    assert (runs.rank().metric, runs.rank().best_config) == ("result.gap", {"x": 1})
    assert runs.rank("accuracy").best_config == {"x": 2}
