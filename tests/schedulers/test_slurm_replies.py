"""Replies that Slurm 22.05 cannot give, written after the source and manuals of 17.11 to 25.11."""

from dataclasses import replace

import pytest

from seml_like.model.replies import Job, Phase, Silence
from seml_like.model.settings import Settings
from seml_like.model.states import Cause
from seml_like.schedulers.base import Accepted, Refused, Unsure
from seml_like.schedulers.commands import CommandFailure, Finished
from seml_like.schedulers.registry import get_scheduler
from seml_like.schedulers.slurm import config, sbatch
from seml_like.schedulers.slurm.log import read_log
from seml_like.schedulers.slurm.replies import SEPARATOR, read_node, read_state
from seml_like.util.identity import user_name

WAITING, ACTIVE, ENDED = Phase
JOB = Job("sweep-1a2b", "12", user_name(), "old@ctl", 1_700_000_000, "/runs/job-0.sh")
CONFIG_17_11 = """Configuration data as of 2018-03-01T10:00:00
BackupController        = ctl2
ClusterName             = old
ControlMachine          = ctl
MaxArraySize            = 1001
PrivateData             = none
SlurmctldPort           = 6817
"""


def line(*fields):
    return "".join(f"{field}{SEPARATOR}" for field in fields) + "\n"


def queue_row(tasks, state, reason="None", job=JOB):
    return line(job.id, tasks, job.owner, state, "N/A", "n1", reason, job.name, job.script)


def record(label, state, code="0:0", raw="12", submit=1_700_000_000, job=JOB):
    return line(label, raw, job.owner, state, code, submit, "Unknown", "n[3-4]", "", job.name)


def step(name, state, rss="", raw="12"):
    return line(f"12_0.{name}", f"{raw}.{name}", "", state, "0:0", 1_700_000_000, "Unknown", "n3", rss, name)


@pytest.fixture
def scheduler(stand_ins):
    stand_ins.reply("scontrol", CONFIG_17_11)
    return get_scheduler(Settings())


def test_a_job_that_an_old_squeue_drops_from_all_states_is_live(scheduler, stand_ins):
    stand_ins.script("squeue", f"[[ $* == *'-t all'* ]] || printf %s '{queue_row(0, 'REQUEUE_HOLD')}'")
    assert scheduler.queue([JOB]).find(JOB, 0).phase is WAITING


def test_liveness_does_not_depend_on_squeue_accepting_a_state(scheduler, stand_ins):
    refusal = "echo 'squeue: error: Invalid job state specified: all' >&2"
    stand_ins.script("squeue", f"if [[ $* == *'-t all'* ]]; then {refusal}; fi")
    assert scheduler.queue([JOB]).covered == {JOB}


@pytest.mark.parametrize(
    ("stderr", "valid"),
    [
        ("squeue: error: Invalid user: ada\n", False),
        ("slurm_load_jobs error: Socket timed out on send/recv operation\n", False),
        ("squeue: error: Ignoring obsolete FastSchedule=1 option. Please remove from your configuration.\n", True),
        ('squeue: error: The option "CgroupAutomount" is defunct, please remove it from cgroup.conf.\n', True),
    ],
)
def test_only_known_notices_may_come_with_an_empty_queue(scheduler, stand_ins, stderr, valid):
    stand_ins.reply("squeue", stderr=stderr)
    assert scheduler.queue([JOB]).find(JOB, 0) is (Silence.ABSENT if valid else Silence.UNKNOWN)


@pytest.mark.parametrize(
    "stdout",
    [
        queue_row("1-2,4,8,16,32,...", "PENDING"),
        queue_row(0, "RUNNING", job=replace(JOB, owner="nobody-now")),
        "squeue: error: merged into stdout by a wrapper\n",
        "Socket timed out on send/recv operation\n",
        queue_row(0, "FAILED") + queue_row(1, "RUNNING")[:9],
    ],
)
def test_a_doubtful_reply_proves_nothing(scheduler, stand_ins, stdout):
    stand_ins.reply("squeue", stdout)
    reply = scheduler.queue([JOB])
    assert reply.find(JOB, 0) is Silence.UNKNOWN
    assert reply.problems


def test_a_colleague_can_vouch_once_the_owners_rows_are_seen(scheduler, stand_ins):
    job = replace(JOB, owner="ada")
    stand_ins.reply("squeue", "CLUSTER: old\n" + queue_row(0, "RUNNING", job=replace(job, id="99", name="other")))
    assert scheduler.queue([job]).find(job, 0) is Silence.ABSENT


def test_a_controller_that_is_down_is_asked_once(scheduler, stand_ins):
    stand_ins.reply("squeue", stderr="slurm_load_jobs error: Unable to contact slurm controller\n", code=1)
    stand_ins.reply("sacct")
    queue = scheduler.queue([JOB])
    assert not queue.covered
    assert not scheduler.accounting([JOB], queue).covered
    assert (len(stand_ins.calls("squeue")), stand_ins.calls("scontrol")) == (1, [])


@pytest.mark.parametrize("word", ["SLURM", "Slurm"])
def test_no_accounting(scheduler, stand_ins, word):
    stand_ins.reply("sacct", stderr=f"{word} accounting storage is disabled\n", code=1)
    reply = scheduler.accounting([JOB])
    assert (reply.disabled, reply.problems, reply.find(JOB, 0)) == (True, [], Silence.UNKNOWN)
    assert scheduler.describe().accounting is False


@pytest.mark.parametrize(
    ("stdout", "expected"),
    [
        (record("12_0", "FAILED", "1:0") + step("0", "OUT_OF_MEMORY"), {"cause": Cause.OUT_OF_MEMORY}),
        (record("12_0", "CANCELLED by 0") + step("batch", "OUT_OF_MEMORY"), {"cause": Cause.OUT_OF_MEMORY}),
        (record("12_0", "CANCELLED by 1234") + step("0", "OUT_OF_MEMORY"), {"cause": Cause.CANCELLED}),
        (record("12_0", "OUT_OF_MEMORY", "0:125"), {"cause": Cause.OUT_OF_MEMORY, "signal": None}),
        (record("12_0", "TIMEOUT"), {"cause": Cause.TIME_LIMIT, "exit_code": None, "node": "n3"}),
        (record("12_0", "DEADLINE"), {"cause": Cause.TIME_LIMIT}),
        (record("12_0", "BOOT_FAIL"), {"cause": Cause.LAUNCH_FAILURE}),
        (record("12_0", "FAILED", "0:0"), {"phase": ENDED, "exit_code": None}),
        (record("12_0", "REQUEUED"), {"phase": ENDED, "requeued": True}),
        (record("12_0", "PENDING", submit=1_700_000_009) + record("12_0", "NODE_FAIL"), {"phase": WAITING}),
        (record("12_0", "PREEMPTED") + step("0", "OUT_OF_MEMORY") + record("12_0", "COMPLETED"), {"cause": None}),
        (record("12_[0-9%2]", "PENDING") + record("12_0", "RUNNING", raw="13"), {"phase": ACTIVE}),
        (record("12_0", "RUNNING") + record("12_0", "FAILED", job=replace(JOB, name="reused")), {"phase": ACTIVE}),
        (
            record("12_0", "COMPLETED") + step("batch", "COMPLETED", "1.50G") + step("0", "COMPLETED", "2048"),
            {"peak_memory_bytes": 3 << 29},
        ),
    ],
)
def test_accounting_gives_the_latest_run(scheduler, stand_ins, stdout, expected):
    stand_ins.reply("sacct", stdout)
    found = scheduler.accounting([JOB]).find(JOB, 0)
    assert {name: getattr(found, name) for name in expected} == expected


def test_an_old_job_with_semls_id_and_name_is_not_ours(scheduler, stand_ins):
    job = replace(JOB, owner="", script="")
    stand_ins.reply("sacct", record("12_0", "FAILED", submit=1_600_000_000))
    assert scheduler.accounting([job]).find(job, 0) is Silence.ABSENT


@pytest.mark.parametrize(
    ("queue", "accounts", "cancelled"),
    [
        (queue_row("0-2,4", "PENDING"), record("12_[0-2,4]", "PENDING"), True),
        (queue_row("0-2,4", "PENDING"), record("12_[0-4]", "PENDING"), True),
        ("", record("12_2", "COMPLETED", raw="15") + record("12_4", "COMPLETED"), True),
        # It may have run and been purged, with accounting behind.
        (queue_row("4-9", "PENDING"), record("12_[0-9]", "PENDING"), False),
        (queue_row("1,4-9", "PENDING", "Priority,JobHeldUser"), record("12_[0-9]", "PENDING"), False),
        (queue_row("0-2,4", "PENDING"), "", False),
        ("", record("12_2", "COMPLETED", raw="15"), False),
        # It is live, or the queue has lost the whole array.
        (queue_row(3, "RUNNING"), record("12_[4-9]", "PENDING"), False),
        ("", record("12_[4-9]", "PENDING"), False),
    ],
)
def test_a_gap_is_a_cancel_only_if_two_witnesses_agree(scheduler, stand_ins, queue, accounts, cancelled):
    stand_ins.reply("squeue", queue)
    stand_ins.reply("sacct", accounts)
    answer = scheduler.accounting([JOB], scheduler.queue([JOB])).find(JOB, 3)
    assert (getattr(answer, "cause", None) is Cause.CANCELLED) == cancelled


@pytest.mark.parametrize(
    ("queue", "accounts", "single", "of_waiting_tasks"),
    [
        # Slurm 22.05 shows these two for some seconds after task 3 has started and the others were cancelled.
        (queue_row(3, "FAILED"), record("12_[3-4%1]", "CANCELLED by 0"), False, True),
        (queue_row(3, "FAILED"), record("12", "CANCELLED by 0"), False, True),
        ("", record("12_[3-4%1]", "CANCELLED by 0"), False, True),
        ("", record("12_3", "CANCELLED by 0", raw="13") + record("12_[3-4%1]", "CANCELLED by 0"), False, False),
        (queue_row(3, "CANCELLED"), record("12", "CANCELLED by 0"), True, False),
        ("", record("12", "TIMEOUT"), False, False),
    ],
)
def test_an_arrays_row_stands_only_for_tasks_that_waited(
    scheduler, stand_ins, queue, accounts, single, of_waiting_tasks
):
    job = replace(JOB, single=single)
    stand_ins.script("squeue", f"[[ $* == *PreemptTime* ]] || printf %s '{queue}'")
    stand_ins.reply("sacct", accounts)
    answer = scheduler.accounting([job], scheduler.queue([job])).find(job, 3)
    assert (answer.is_end, answer.of_waiting_tasks) == (True, of_waiting_tasks)


@pytest.mark.parametrize(
    ("row", "steps", "cause"),
    [
        ("12  0  1700000000", "", Cause.PREEMPTED),
        ("12  0  N/A", "", None),
        ("12  1  1700000000", "", None),
        ("12  0  1700000000", step("0", "OUT_OF_MEMORY"), Cause.OUT_OF_MEMORY),
    ],
)
def test_a_task_that_failed_within_its_grace_time_was_preempted(scheduler, stand_ins, row, steps, cause):
    stand_ins.script("squeue", f"[[ $* == *PreemptTime* ]] && echo '{row}' || printf %s '{queue_row(0, 'FAILED')}'")
    stand_ins.reply("sacct", record("12_0", "FAILED", "1:0") + steps)
    assert scheduler.accounting([JOB], scheduler.queue([JOB])).find(JOB, 0).cause is cause


def test_states():
    site = Settings(live_states=frozenset({"PREEMPTED"}), terminal_states=frozenset({"SPECIAL_EXIT"}))
    live = ("COMPLETING", "CONFIGURING", "STAGE_OUT", "SIGNALING", "EXPEDITING", "REVOKED", "STOPPED", "?", "PREEMPTED")
    assert {read_state(state, site).phase for state in live} == {ACTIVE}
    assert read_state("SPECIAL_EXIT", site).phase is ENDED
    assert read_state("SPECIAL_EXIT", Settings()).stuck
    stuck = ("launch failed requeued held", "job requeued in held state", "QOSMaxWallDurationPerJobLimit")
    patient = ("Priority", "QOSMaxJobsPerUserLimit", "ReqNodeNotAvail, UnavailableNodes:n1", "Resources,JobHeldUser")
    assert [read_state("PENDING", site, reason).stuck for reason in stuck + patient] == [True] * 3 + [False] * 4
    assert [read_node(nodes) for nodes in ("g[03-05,09],c1", "a,b[1-2]", "None assigned")] == ["g03", "a", None]


def test_the_configuration_of_old_and_new_versions():
    new = CONFIG_17_11.replace("ControlMachine          = ctl", "SlurmctldHost[0]        = ctl(10.0.0.1)")
    assert config.parse(new) == config.parse(CONFIG_17_11) == config.Config("old", "ctl", 1001, None, False, False)
    assert all(config.parse(CONFIG_17_11[:cut]) is None for cut in range(len(CONFIG_17_11)))


def ending(why="", scope="JOB 12"):
    return f"*** {scope} ON n1 CANCELLED AT 2025-06-01T10:00:00{why} ***"


OLD_OOM, NEW_OOM = "Detected 1 oom-kill event(s) in step 12.batch cgroup.", "Detected 2 oom_kill events in StepId=12.0."


@pytest.mark.parametrize("prefix", ["slurmstepd: error: ", "50%|##  [2025-06-01T10:00:00.123] error: "])
@pytest.mark.parametrize(
    ("lines", "cause", "requeued"),
    [
        ([ending(" DUE TO TIME LIMIT"), ending(scope="STEP 12.0")], Cause.TIME_LIMIT, False),
        ([ending(" DUE TO TIME LIMIT", "STEP 12.0")], Cause.TIME_LIMIT, False),
        ([ending()], Cause.CANCELLED, False),
        ([ending(" DUE to SIGNAL Terminated")], Cause.CANCELLED, False),
        ([ending(" DUE TO PREEMPTION")], Cause.PREEMPTED, False),
        ([ending(" DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS")], Cause.NODE_FAILURE, False),
        ([ending(" DUE TO TASK FAILURE")], None, False),
        ([ending(" DUE TO JOB REQUEUE")], None, True),
        ([ending(" DUE TO PREEMPTION"), ending()], Cause.CANCELLED, False),
        ([OLD_OOM], Cause.OUT_OF_MEMORY, False),
        ([ending(scope="STEP 12.0"), NEW_OOM], Cause.OUT_OF_MEMORY, False),
        ([ending(" DUE TO JOB REQUEUE"), NEW_OOM], Cause.OUT_OF_MEMORY, False),
        ([ending(" DUE TO TIME LIMIT"), OLD_OOM], Cause.TIME_LIMIT, False),
        ([ending(), OLD_OOM], Cause.CANCELLED, False),
        (["Job 12 exceeded memory limit (9 > 8), being killed", ending()], Cause.OUT_OF_MEMORY, False),
        (["Exceeded job memory limit", ending()], Cause.OUT_OF_MEMORY, False),
        (
            [
                ending(" DUE TO TIME LIMIT"),
                "*** JOB 12 STEPD TERMINATED ON n1 AT 2025-06-01T10:02:00 DUE TO JOB NOT ENDING WITH SIGNALS ***",
            ],
            Cause.TIME_LIMIT,
            False,
        ),
    ],
)
def test_lines_in_stderr(prefix, lines, cause, requeued):
    found = read_log("".join(f"epoch 3\n{prefix}{text}\n" for text in lines))
    assert (found.phase, found.cause, found.requeued) == (ENDED, cause, requeued)


def test_a_cancelled_step_or_a_scripts_own_words_are_not_the_end_of_a_job():
    assert read_log(ending(scope="STEP 12.0")) is None
    assert read_log("run CANCELLED DUE TO TIME LIMIT, out of memory, Killed\n") is None


def failed(reason, before=""):
    return f"{before}sbatch: error: Batch job submission failed: {reason}\n"


POLICY = "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"


@pytest.mark.parametrize(
    ("code", "stdout", "stderr", "expected"),
    [
        (0, "Your budget: 12 hours\n34\n", "sbatch: lua: invalid habits\n", Accepted("34")),
        (0, "34;far\n", "", Accepted("34", "far")),
        (0, "Submitted batch job 34 on cluster far\n", "", Accepted("34", "far")),
        (0, "", "", Unsure),
        (0, "3", "", Unsure),
        (0, "12\n34\n", "", Unsure),
        (1, "34\n", failed("Invalid something"), Unsure),
        (1, "", failed("Socket timed out on send/recv operation", "sbatch: invalid habits\n"), Unsure),
        (1, "", failed("Zero Bytes were transmitted or received"), Unsure),
        (1, "", failed("Invalid authentication credential"), Unsure),
        (1, "", failed("Unable to contact slurm controller (receive failure)"), Unsure),
        (1, "", failed("Words of a later version"), Unsure),
        (255, "", "ssh: invalid packet\n", Unsure),
        (1, "", failed("Unable to contact slurm controller (connect failure)"), "refused"),
        (1, "", failed("Invalid account or account/partition combination specified"), "refused"),
        (1, "", failed(POLICY, "sbatch: error: QOSMaxWallDurationPerJobLimit\n"), "refused"),
        (1, "", failed(POLICY, "sbatch: error: QOSMaxSubmitJobPerUserLimit\n"), "quota"),
        (1, "", failed(POLICY, "sbatch: error: AssocGrpSubmitJobsLimit\n"), "quota"),
        (1, "", failed(POLICY), "quota"),
        (1, "", failed("Resource temporarily unavailable"), "quota"),
    ],
)
def test_sbatchs_replies(code, stdout, stderr, expected):
    answer = sbatch.read_reply(Finished(["sbatch"], code, stdout, stderr))
    if isinstance(expected, str):
        assert answer == Refused(answer.message, quota=expected == "quota")
    else:
        assert expected in (answer, type(answer))


def test_an_sbatch_that_is_ended_while_it_retries_may_have_submitted():
    stderr = "sbatch: error: Slurm job queue full, sleeping and retrying\n"
    assert isinstance(sbatch.read_reply(Finished(["sbatch"], stderr=stderr, failure=CommandFailure.TIMED_OUT)), Unsure)
