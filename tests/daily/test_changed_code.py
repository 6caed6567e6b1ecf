"""A number says which code made it: the warnings, `rerun` and `retry --fresh`."""

import io
import os

import pytest
from bson import ObjectId

from seml_like.api.answers import IncompleteError
from seml_like.cli.main import main
from seml_like.model.errors import ConfigError
from seml_like.model.provenance import CodeHistory
from seml_like.store.files import put_file
from tests.support.project import COLLECTION

CONSTANT = "@ex.automain\ndef main(seed):\n    return {'acc': 0.1}\n"
DIVERGING = """
@ex.automain
def main(seed):
    done, w = ex.checkpoints.latest() or (0, 0)
    for step in range(done, 10):
        w += 100
        ex.checkpoints.save(step + 1, w)
        ex.log_scalar("w", w, step)
        if w > 500: raise FloatingPointError("diverged")
    return {"w": w}
"""


def names_the_change(answer):
    return any(text.startswith("train.py has changed") and "`rerun -id 1`" in text for text in answer.warnings)


def test_add_status_and_start_name_a_changed_file_and_rerun_takes_it_up(desk):
    desk.write(CONSTANT)
    sweep = desk.sweep(seed=[0])
    desk.runs.add(sweep)
    os.utime("train.py", (0, 0))
    assert desk.runs.status().warnings == desk.runs.add(sweep).warnings == []

    desk.edit("0.1", "0.9")

    assert names_the_change(desk.runs.add(sweep))
    assert names_the_change(desk.runs.status())
    assert names_the_change(desk.runs.start(local=True))
    assert desk.results() == [{"acc": 0.1}]

    rerun = desk.runs.rerun(local=True)

    assert (rerun.ids, rerun.warnings, desk.results()) == ([1], [], [{"acc": 0.9}])
    assert desk.runs.status().warnings == []
    first = desk.document()["attempts"][0]["code"]
    assert f'Earlier result (attempt 1, code {first}): {{"acc": 0.1}}' in repr(desk.runs.why(1))


def test_a_removed_file_counts_and_a_source_of_semls_is_compared_by_content(desk, database):
    desk.write(CONSTANT)
    desk.runs.add(desk.sweep(seed=[0]))
    drawn = ObjectId()
    put_file(
        database, drawn, io.BytesIO((desk.folder / "train.py").read_bytes()), {"metadata": {"type": "source_file"}}
    )
    desk.collection.update_one({}, {"$set": {"seml.source_files": [["train.py", drawn]]}})
    assert desk.runs.status().warnings == []

    os.remove("train.py")

    assert names_the_change(desk.runs.status())


def test_a_checkpoint_of_buggy_code_is_flagged_and_both_remedies_give_the_right_value(desk):
    desk.write(DIVERGING)
    desk.runs.add(desk.sweep(seed=[0, 1, 2]))
    desk.runs.start(local=True, workers=2)
    assert f"seml-like {COLLECTION} rerun -id 1" in repr(desk.runs.why(1))
    desk.edit("w += 100", "w += 1")
    desk.edit("w > 500", "False")
    assert names_the_change(desk.runs.retry(ids=1))
    desk.runs.reload_sources(ids=[1, 2])

    resumed = desk.runs.start(ids=1, local=True)
    desk.runs.retry(ids=2, fresh=True, local=True)
    desk.runs.rerun(ids=3, local=True)

    assert desk.results() == [{"w": 604}, {"w": 10}, {"w": 10}]
    assert "resumes from a checkpoint of other code" in resumed.warnings[0]
    assert ["other code" in repr(desk.runs.why(number)) for number in (1, 2, 3)] == [True, False, False]
    assert desk.runs.metrics(ids=2)["value"].tolist() == list(range(1, 11))
    assert len(list(desk.folder.glob("logs/checkpoints/*/2-*"))) == 1


@pytest.mark.parametrize(
    ("earlier", "expected"),
    [
        ([{"code": "old", "checkpoint_step": 0}], 1),
        ([{"code": "old", "left_files": True}], 1),
        ([{"code": "old", "checkpoint_step": 3}, {"code": "new", "checkpoint_step": 5}], 1),
        ([{"code": "old"}], None),
        ([{"code": "new", "checkpoint_step": 3}], None),
        ([{"code": "old", "checkpoint_step": 3, "lineage": "before a reset"}], None),
    ],
)
def test_which_runs_have_resumed_from_other_code(earlier, expected):
    attempts = [{"lineage": "a"} | attempt for attempt in [*earlier, {"code": "new"}]]

    assert CodeHistory.read({"lineage": "a", "attempts": attempts}).resumed_from == expected


def test_rerun_loses_nothing_unasked_or_to_broken_code_and_keeps_large_results(desk, capfd):
    desk.write("@ex.automain\ndef main(size):\n    return 'x' * size\n")
    desk.runs.add(desk.sweep(size=[100_000, 4 * 2**20]))
    desk.runs.start(local=True, workers=2)
    before = list(desk.collection.find())

    assert main([COLLECTION, "rerun"]) != 0
    assert "2 results will move to the history" in capfd.readouterr().err
    desk.edit("return", "return return")
    with pytest.raises(ConfigError, match="SyntaxError"):
        desk.runs.rerun()
    assert list(desk.collection.find()) == before

    desk.edit("return return", "return")
    assert "only STAGED" in repr(desk.runs.rerun())

    kept = [desk.runs.why(number)._json["experiments"][0]["earlier_results"] for number in (1, 2)]
    assert [[len(earlier["result"]) for earlier in results] for results in kept] == [[100_000], [4 * 2**20]]


def test_rerun_replaces_a_waiting_job_with_one_that_has_the_present_code(desk, slurm):
    desk.write(CONSTANT)
    desk.runs.add(desk.sweep(seed=[0], sbatch={"partition": "closed"}))
    old_job, old_code = desk.runs.start().jobs, desk.document()["seml"]["code"]
    desk.edit("0.1", "0.9")

    rerun = desk.runs.rerun(ids=1)

    assert slurm.run("squeue", "-h", "-o", "%F").split() == rerun.jobs != old_job
    assert desk.document()["attempts"][-1]["code"] != old_code
    desk.collection.update_one({}, {"$set": {"slurm.0.sbatch_options.partition": "nowhere"}})
    with pytest.raises(IncompleteError, match=r"(?s)Staged experiment 1 afresh.*refused"):
        desk.runs.rerun(ids=1)


def test_a_command_that_finds_files_of_other_code_in_its_folder_is_flagged(desk):
    (desk.folder / "job.sh").write_text('[ "$1" = 1 ] && touch "$SEML_LIKE_FOLDER/last.ckpt"\nexit 1\n')
    seml = {"command": "sh job.sh ${config.saves}", "arguments": "none", "output_dir": "logs"}
    desk.runs.add({"seml": seml, "grid": {"saves": {"type": "choice", "options": [1, 0]}}})
    desk.runs.start(local=True)
    desk.edit("exit 1", "exit 0", "job.sh")
    desk.runs.reload_sources()

    retried = desk.runs.retry(local=True)

    assert retried.warnings[0].startswith("Experiment 1 resumes from a checkpoint of other code")
    assert [CodeHistory.read(document).resumed_from for document in desk.collection.find()] == [1, None]
