"""The verbs that tell where experiments stand, and the words that they use."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from seml_like.model.errors import UsageError
from seml_like.model.selection import EVERYTHING, Selection
from seml_like.model.states import State
from seml_like.operations.inspect.overview import InQueue, Overview, Waiting
from seml_like.util.text import experiments
from seml_like.views.queue_reasons import in_plain_words
from seml_like.views.selection import no_match_text, nothing_matched
from seml_like.views.status import overview_json, waiting_lines


def test_status_counts_every_state_from_any_thread_and_prints_nothing(runs, capfd):
    with ThreadPoolExecutor(1) as pool:
        status = pool.submit(runs.status, each=True, fields="config.lr").result()

    assert status.counts == dict.fromkeys(State.__members__, 0) | {"COMPLETED": 1, "FAILED": 2, "STAGED": 1}
    assert (status.ids["FAILED"], status.ids["KILLED"], status.causes) == ([2, 3], [], {"error": 2})
    assert [row["cause"] for row in status.experiments] == [None, "error", "error", None]
    assert status.values["config.lr"]["FAILED"] == [2, 3]
    assert "Experiment 4 is STAGED: over a submit limit" in repr(status)
    assert "<table" in status._repr_html_()
    assert pickle.loads(pickle.dumps(status)) == status
    assert capfd.readouterr() == ("", "")


def test_why_tells_of_one_experiment_or_of_each_kind_of_failure(runs):
    (told,) = runs.why(3).experiments
    assert (told.id, told.state, told.cause, told.detail) == (3, "FAILED", "error", "ValueError: no")
    assert told.advice.endswith("rerun -id 3")

    assert [(told.id, told.alike) for told in runs.why().experiments] == [(2, [3])]
    assert "The same goes for experiment 3." in repr(runs.why())
    with pytest.raises(UsageError, match="matches id 9"):
        runs.why(9)


def test_the_printing_verbs_return_what_the_commands_print(runs):
    assert runs.print_fail_trace().texts == dict.fromkeys([2, 3], "first\nValueError: no\n")
    assert runs.print_experiment(ids=2, fields="config").documents == [{"_id": 2, "config": {"lr": 2}}]
    assert runs.print_command().texts[4].endswith("train.py with lr=4 --force")
    assert list(runs.print_command(states=[], limit=2).texts) == [1, 2]
    assert runs.queue().jobs == []

    output = runs.print_output(ids=1, tail=2)
    assert output.texts == {1: "two\nthree\n"}
    assert output.warnings == ["Experiment 1 has no output file. This is the end that the database keeps."]


@pytest.mark.parametrize(
    ("verb", "options", "complaint"),
    [
        ("print_command", {"variables": {"A; touch x": "1"}}, "cannot name a variable"),
        ("print_experiment", {"fields": "$where"}, "is not a field"),
        ("print_output", {"tail": -1}, "whole number"),
        ("queue", {"jobs": "soon"}, "is not a job"),
    ],
)
def test_bad_options_are_named(runs, verb, options, complaint):
    with pytest.raises(UsageError, match=complaint):
        getattr(runs, verb)(**options)


@pytest.mark.parametrize("verb", ["status", "why", "print_output", "print_fail_trace", "print_experiment"])
def test_a_parameter_without_its_prefix_gets_a_hint(runs, verb):
    assert "write 'config.lr'" in repr(getattr(runs, verb)(where={"lr": 2}))


def test_only_a_name_that_no_document_has_gets_the_hint():
    assert "config.depth" in no_match_text("c", Selection(where={"$or": [{"result.loss": 1}, {"depth": 2}]}))
    assert "parameter" not in no_match_text("c", Selection(where={"config.lr": 1, "$expr": {"lr": 1}}))


def test_an_empty_answer_says_what_the_default_states_left_out():
    counts = {"RUNNING": 2, "COMPLETED": 4}

    by_default = nothing_matched("Nothing to reset.", EVERYTHING, counts).text
    assert "leave out 2 RUNNING experiments and 4 COMPLETED experiments; add -s RUNNING,COMPLETED" in by_default
    assert "-s" not in nothing_matched("Nothing to reset.", Selection.of_ids([1]), {"STAGED": 1}).text


def test_experiments_are_named_in_the_right_number():
    assert [experiments(ids) for ids in ([3], [7, 1, 2, 3, 4])] == ["experiment 3", "experiments 1-4, 7"]


def test_a_schedulers_reason_is_explained_in_the_text_and_raw_in_the_json():
    overview = Overview("sweep", {}, waiting=[Waiting(State.PENDING, InQueue("JobArrayTaskLimit"), False, [5, 6])])

    (line,) = waiting_lines(overview)
    assert line.startswith("Experiments 5-6 are PENDING: as many tasks of the array are running as")
    assert overview_json(overview)["waiting"][0]["reason"] == "JobArrayTaskLimit"


@pytest.mark.parametrize(
    ("reason", "words"),
    [
        ("QOSMaxWallDurationPerJobLimit", "more than one job may have"),
        ("QOSMaxJobsPerUserLimit", "running jobs already use"),
        ("AssocGrpCPURunMinutesLimit", "running jobs already use"),
        ("AssocGrpCPUMinutesLimit", "budget"),
        ("Priority,JobHeldUser", "are ahead, or held"),
        ("ReqNodeNotAvail, UnavailableNodes:n1,n2", "down or reserved"),
    ],
)
def test_reasons_keep_their_code_beside_the_meaning(reason, words):
    assert words in in_plain_words(reason)
    assert in_plain_words(reason).endswith(f"({reason})")


def test_an_unknown_reason_stays_as_it_is():
    assert in_plain_words("Not enough job slot(s), or hosts") == "Not enough job slot(s), or hosts"


def test_status_imports_only_what_it_uses(runs):
    code = "import sys; from seml_like.cli.main import main; main(['sweep', 'status']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()

    assert "seml_like.views.status" in loaded
    unused = ("yaml", "sacred", "numpy", "seml_like.runner", "seml_like.api.collection", "seml_like.views.launch")
    assert not set(unused).intersection(loaded)
