"""`results` agrees with the search about its best trial."""

from datetime import datetime

from seml_like.model.search import Goal, SearchProblem, SearchRequest
from seml_like.store.searches import save_search
from tests.results.documents import experiment, store


def test_trials_are_ranked_by_their_mean_and_one_that_lacks_a_seed_comes_last(runs, database):
    losses = {("steady", 1): 3, ("steady", 2): 3, ("lucky", 1): 1, ("lucky", 2): 9, ("partial", 1): 2}
    store(database.tuned, [experiment({"x": x, "seed": seed}, {"loss": loss}) for (x, seed), loss in losses.items()])
    request = SearchRequest("key", SearchProblem(Goal("loss", True, ("seed",)), [], [{}]), "", 3, 2, "tpe", 1)
    save_search(database.tuned, request, 1, 0, "group", datetime(2025, 3, 1))

    assert [row["mean"] for row in runs.rank().rows] == [3, 5, 2]
    assert runs.rank().best_config == {"x": "steady"}
    assert (
        runs.rank("loss", minimize=True).best_config == runs.rank(ids=[2, 3]).best_config == {"x": "lucky", "seed": 1}
    )
