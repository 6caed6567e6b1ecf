"""Nothing runs twice and no result is lost."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from seml_like import get_metrics, get_results
from tests.support import need
from tests.support.project import COLLECTION, Project, is_alive, wait_until_drained


def at_once(project, times, *args):
    with ThreadPoolExecutor(times) as pool:
        return list(pool.map(lambda _: project.run(*args), range(times)))


def test_racing_adds_and_starts_give_each_experiment_one_task(project, slurm):
    path = project.write_sweep(400, partition="closed")

    at_once(project, 3, "add", path)
    at_once(project, 3, "start")

    documents = list(project.collection.find())
    assert sorted(found["config"]["n"] for found in documents) == list(range(1, 401))
    assert {len(found["attempts"]) for found in documents} == {1}
    queued = slurm.run("squeue", "-h", "-r", "-o", "%i").split()
    assert sorted(queued) == sorted(project.task(found["_id"]) for found in documents)


def test_a_refusal_leaves_them_staged_with_slurms_words(project, slurm):
    project.add(2, partition="nowhere")

    refusal = project.run("start", check=1).stderr

    assert "nvalid partition" in refusal
    assert project.counts() == {"STAGED": 2}
    assert project.document()["attempts"] == []
    assert project.run_folders() == []
    assert "nvalid partition" in project.run("status").stdout


def test_a_job_whose_answer_was_lost_is_adopted_and_not_sent_again(project, slurm, stand_ins):
    project.add(2, partition="closed")
    stand_ins.script("sbatch", 'real "$@" >/dev/null; echo "sbatch: error: Socket timed out on send/recv" >&2; exit 1')

    assert "may or may not" in project.run("start", check=1).stderr
    project.run("start")
    project.look()

    assert len(stand_ins.calls("sbatch")) == 1
    assert project.task(2) == slurm.run("squeue", "-h", "-o", "%F") + "_1"


@pytest.mark.parametrize("submitted", [True, False])
def test_a_start_that_is_killed_leaves_nothing_stuck_or_doubled(project, slurm, stand_ins, submitted):
    project.add(1)
    late = project.folder / "late.sh"
    send = (
        'real "$@"'
        if submitted
        else f"""cp "${{!#}}" '{late}.job'; printf '%q ' sbatch "${{@:1:$#-1}}" '{late}.job' > '{late}'"""
    )
    stand_ins.script("sbatch", f"{send}; kill -KILL $PPID")
    project.run("start", check=-signal.SIGKILL)
    stand_ins.remove("sbatch")

    if not submitted:
        project.wait_for_counts(STAGED=1)
        # The first submission turns up after all.
        subprocess.run(["bash", late], check=True, capture_output=True, timeout=60)
        project.run("start")

    project.wait_for_counts(COMPLETED=1)
    wait_until_drained(slurm)
    assert len(project.runs()) == 1


def test_cancel_reset_and_delete_stop_only_their_own_script(project, slurm):
    project.add([{"wait": True, "stubborn": True}] * 4, slurm={"experiments_per_job": 4}, mem="1G")
    project.run("start")
    project.wait_for_runs(1, 2, 3, 4)
    assert "-y" in project.run("cancel", check=2).stderr

    project.run("cancel", "-id", "1", "-y", "reset", "-id", "2", "-y", "delete", "-id", "3", "-y")

    assert [is_alive(project.runs(n)[0]) for n in (1, 2, 3, 4)] == [False, False, False, True]
    project.open_gate()
    project.wait_for_counts(INTERRUPTED=1, STAGED=1, COMPLETED=1)
    assert set(get_metrics(COLLECTION)["id"]) == {1, 4}
    assert [attempt["state"] for attempt in project.document(2)["attempts"]] == ["INTERRUPTED"]


def test_cancel_returns_once_the_job_has_left_the_queue(project, slurm, monkeypatch):
    project.add([{"wait": True, "stubborn": True}, {}], slurm={"max_simultaneous_jobs": 1})
    project.run("start")
    project.wait_for_runs(1)

    project.run("cancel", "-y", env={"SCANCEL_PARTITION": "closed"})

    assert slurm.run("squeue", "-h") == ""
    assert project.counts() == {"INTERRUPTED": 2}
    assert project.runs(2) == []


def test_an_attempt_that_finishes_after_its_reset_changes_nothing(project, slurm):
    project.configure(LIVENESS={"HEARTBEAT_SECONDS": 600, "GRACE_SECONDS": 600})
    project.add([{"wait": True}])
    project.run("start")
    project.wait_for_runs(1)

    project.run("reset", "-id", "1", "-y", "--no-cancel")
    after_reset = project.document()
    project.open_gate()
    wait_until_drained(slurm)
    project.look()

    assert project.document() == after_reset
    assert "result" not in after_reset
    assert project.collection.database["sweep.metrics"].count_documents({}) == 0


def test_jobs_start_run_and_end_while_the_database_is_down(tmp_path, cli, write_settings, own_mongod, slurm):
    project = Project(tmp_path / "project", cli, write_settings, own_mongod.database)
    project.add([{"wait": True}, {}, {"act": "raise"}], slurm={"max_simultaneous_jobs": 1})
    project.run("start")
    project.wait_for_state("RUNNING", 1)

    own_mongod.stop(kill=True)
    project.open_gate()
    wait_until_drained(slurm)
    failure = project.run("status", check=1)
    own_mongod.start()

    assert "Traceback" not in failure.stderr
    assert [found["result"]["n"] for found in get_results(COLLECTION)] == [1, 2]
    assert project.document(3)["outcome"]["cause"] == "error"
    assert sorted(get_metrics(COLLECTION)["id"]) == [1, 2, 3]


def test_results_that_do_not_fit_a_document_come_back_whole(project):
    (project.folder / "train.py").write_text(
        "import seml_like\nex = seml_like.Experiment()\n"
        "def deep(levels): return [deep(levels - 1)] if levels else []\n"
        "@ex.automain\ndef main(n, _run):\n"
        "    _run.info['zeros'] = [0] * 500_000\n"
        "    return {'text': 'x' * 20_000_000} if n == 1 else {'big': 2**80, 'a\\0b': 1, '$set': deep(120)}\n"
    )
    project.add(2)

    project.run("start", "--local", "--workers", "2")

    large, odd = get_results(COLLECTION, fields=["result", "info"])
    assert large["result"] == {"text": "x" * 20_000_000}
    assert large["info"]["zeros"] == [0] * 500_000
    assert (odd["result"]["big"], odd["result"]["a\0b"], str(odd["result"]["$set"]).count("[")) == (2**80, 1, 121)


@pytest.fixture
def small_disk(project):
    logs = project.folder / "logs"
    logs.mkdir()
    mounted = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", logs], capture_output=True, timeout=60)
    need(mounted.returncode == 0, "only root can mount a small file system")
    yield
    subprocess.run(["umount", "--lazy", logs], check=True, timeout=60)


@pytest.mark.parametrize(("size", "state"), [(10, "COMPLETED"), (500_000, "FAILED")])
def test_a_full_disk_keeps_a_small_result_and_is_named_otherwise(project, small_disk, size, state):
    (project.folder / "train.py").write_text(
        "import contextlib, seml_like\nex = seml_like.Experiment()\n"
        "@ex.automain\ndef main(n, size, _run):\n"
        "    with contextlib.suppress(OSError), open('logs/filler', 'wb') as file: file.write(b'x' * 3_000_000)\n"
        "    for step in range(200): _run.log_scalar('loss', 1.0)\n"
        "    return 'y' * size\n"
    )
    project.add([{"size": size}])

    project.run("start", "--local")

    document = project.document()
    assert document["status"] == state
    assert document.get("result") == "y" * size or "disk" in document["outcome"]["detail"]
    assert any("events were lost" in note for note in document["attempts"][0]["notes"])


def test_jobs_that_cancel_could_not_reach_go_at_the_next_try(project, slurm, stand_ins):
    project.add(2, partition="closed")
    project.run("start")
    stand_ins.reply("squeue", stderr="slurm_load_jobs error: Socket timed out", code=1)
    project.run("cancel", "-y", check=1)
    stand_ins.remove("squeue")

    project.run("cancel", "-id", "1", "-y", "reset", "-id", "2", "-y")

    assert slurm.run("squeue", "-a", "-h") == ""
    assert "Nothing to cancel" in project.run("cancel").stderr
