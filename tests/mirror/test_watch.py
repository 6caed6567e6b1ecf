"""The setting MIRRORS, which `watch` follows."""

import socket

import pytest

from seml_like.model.errors import SemlLikeError, UsageError
from seml_like.model.selection import EVERYTHING
from seml_like.operations.mirror import following
from seml_like.operations.mirror.copying import Copied, describe
from seml_like.operations.mirror.worker import MirrorProcess
from seml_like.settings.load import load_settings
from seml_like.views.problems import problem_text
from tests.mirror.conftest import FIRST_LOSS
from tests.mirror.test_tensorboard import curve, folder_of


def test_watch_mirrors_the_end_and_a_failing_mirror_is_a_warning(sweep, tmp_path, write_settings, monkeypatch):
    monkeypatch.setattr(following, "_LAST_WAIT_SECONDS", 250)
    write_settings({"MIRRORS": {"tensorboard": {"OUTPUT": str(tmp_path / "tb")}, "mlflow": {}}})
    status = sweep.runs.wait(interval=0.1)
    assert curve(folder_of(tmp_path / "tb", 2)) == FIRST_LOSS
    [warning] = (text for text in status.warnings if "mirror" in text)
    assert "The mirror to MLflow is behind: No MLflow server is named" in warning


def test_a_server_that_hangs_holds_up_no_round(sweep, write_settings, monkeypatch):
    monkeypatch.setattr(following, "_LAST_WAIT_SECONDS", 0)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "600")
    started = []
    monkeypatch.setattr(following, "MirrorProcess", lambda *order: started.append(MirrorProcess(*order)) or started[-1])
    with socket.create_server(("127.0.0.1", 0)) as silent:
        write_settings({"MIRRORS": {"mlflow": {"URI": f"http://127.0.0.1:{silent.getsockname()[1]}"}}})
        try:
            status = sweep.runs.wait(once=True)
            assert "The mirror to MLflow goes on in the background." in status.warnings
            assert [worker.wait(0) for worker in started] == [None]
        finally:
            for worker in started:
                worker.stop()


class HeldWorker:
    """A pass that ends when the test says so."""

    def __init__(self, request):
        self.request, self.copied = request, None

    def wait(self, seconds):
        return self.copied


def test_one_pass_goes_on_at_a_time_and_one_more_sees_the_end(write_settings, monkeypatch):
    passes = []
    monkeypatch.setattr(following, "MirrorProcess", lambda *order: passes.append(HeldWorker(order[-1])) or passes[-1])
    write_settings({"MIRRORS": {"wandb": {}}})
    mirroring = following.Mirroring(load_settings(), "ours", EVERYTHING)
    mirroring.advance()
    mirroring.advance()
    assert (len(passes), mirroring.warnings, passes[0].request.skips_imported) == (1, [], True)

    passes[0].copied = Copied(problem="timed out")
    mirroring.advance()
    assert ["W&B is behind: timed out" in problem_text(each) for each in mirroring.warnings] == [True]
    passes[1].copied = Copied(place="there")
    mirroring.advance()
    assert (mirroring.warnings, passes[2].request.last_place) == ([], "there")

    mirroring.advance()
    mirroring.finish()
    assert len(passes) == 4


def test_a_pass_with_nothing_new_does_not_reach_the_tool(sweep, tmp_path, monkeypatch):
    place = sweep.copy("tensorboard", "tb").place
    monkeypatch.setattr("seml_like.operations.mirror.to_tensorboard.connect", lambda *_: 1 / 0)
    assert sweep.copy("tensorboard", "tb", last_place=place) == Copied(place=place)
    sweep.log(2, 6, 9.0)
    with pytest.raises(ZeroDivisionError):
        sweep.copy("tensorboard", "tb", last_place=place)


@pytest.mark.parametrize(
    "mirrors",
    [["mlflow"], {"comet": {}}, {"tensorboard": {}}, {"tensorboard": {"OUTPUT": "tb"}}, {"mlflow": {"URL": "hunter2"}}],
)
def test_a_wrong_setting_is_refused_and_not_quoted(write_settings, mirrors):
    write_settings({"MIRRORS": mirrors})
    with pytest.raises(UsageError, match="MIRRORS") as raised:
        load_settings()
    assert "hunter2" not in str(raised.value)


def test_a_problem_is_told_without_secrets(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "hunter3")
    error = SemlLikeError("https://ana:hunter2@example.org/api refused\nhunter3.")
    assert describe(error) == "https://example.org/api refused $MLFLOW_TRACKING_TOKEN"
