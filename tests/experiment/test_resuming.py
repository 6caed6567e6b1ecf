"""Checkpoints, warnings and rescheduling, across attempts."""

import signal

from tests.experiment.project import script

COUNTING = """
    start = (ex.checkpoints.latest() or (0, None))[0]
    for step in range(start, 6):
        ex.log_scalar("loss", step)
        if step == die_at:
            os._exit(9)
        ex.checkpoints.save(step + 1, {"step": step})
    return [start, ex.checkpoints.latest()[1]]
"""


def test_a_resume_passes_over_a_damaged_checkpoint_and_goes_on_counting(project):
    project.write(script(COUNTING, parameters="die_at"))
    first = project.start({"die_at": 4})
    assert (first.status, [event["step"] for event in first.events("checkpoint")]) == (9, [1, 2, 3, 4])
    [newest] = project.checkpoints.glob("*-step-4/data/state")
    newest.write_bytes(newest.read_bytes()[:-1])
    second = project.start({"die_at": -1})
    assert second.result == [3, {"step": 5}]
    assert second.metric("loss") == [(3, 3), (4, 4), (5, 5)]
    assert "step-4 is damaged" in second.notes[0]


def test_a_superseded_attempt_cannot_save(project):
    project.write(script("ex.checkpoints.save(1, 1)"))
    project.folder.claims(7).take(1, "another")
    assert "no longer owns" in project.start().ending["error"]
    assert not project.checkpoints.exists()


HOOK = """
    @ex.reschedule_hook
    def reschedule(step):
        return {"start": step}
"""
LOOP = """
    ex.log_scalar("loss", start)
    while not start and not os.path.exists("stop"):
        try:
            reschedule(3)
            time.sleep(0.01)
        except (Exception, KeyboardInterrupt):
            pass
"""


def test_the_hook_fires_on_the_warning_and_metrics_go_on_counting(project):
    project.write(script(LOOP, HOOK, "start=0"))
    first = project.start().wait_for("metric")
    first.journal.warning.touch()
    assert (first.status, first.ending["event"], first.ending["config_update"]) == (75, "rescheduled", {"start": 3})
    assert "Traceback" not in first.output
    assert "Failed" not in first.output
    assert project.start({"start": 3}, {}).metric("loss") == [(1, 3)]


def test_the_hook_is_idle_when_the_job_cannot_be_requeued(project):
    body = "open(os.path.join('../run/journals/7.0/warning'), 'w').close()\nreschedule(1)\nreturn ex.warned()"
    project.write(script(body, HOOK))
    assert project.start(can_reschedule=False).result is True


def test_sigterm_is_a_warning_once_the_script_has_asked_but_still_ends_its_workers(project):
    body = """
        import multiprocessing
        assert not ex.warned()
        context = multiprocessing.get_context("fork")
        started = context.Event()
        worker = context.Process(target=lambda: (started.set(), time.sleep(99)))
        worker.start(), started.wait(), worker.terminate(), worker.join()
        ex.log_scalar("worker", worker.exitcode)
        while not ex.warned():
            time.sleep(0.01)
        ex.checkpoints.save(1, "saved")
        ex.reschedule()
    """
    project.write(script(body))
    launch = project.start().wait_for("metric")
    launch.process.terminate()
    assert (launch.status, launch.ending["config_update"], len(launch.events("checkpoint"))) == (75, {}, 1)
    assert launch.metric("worker") == [(0, -signal.SIGTERM)]


def test_sigterm_kills_a_script_that_never_asked(project):
    project.write(script("time.sleep(99)"))
    launch = project.start().wait_for("started")
    launch.process.terminate()
    assert launch.status == -signal.SIGTERM
