"""`import seml`, inside a script that we launch."""

import json
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from seml_like.compat.package import MODULES
from seml_like.compat.utilities import make_hash
from tests.experiment.project import script
from tests.support import REPOSITORY


def test_every_name_loads_and_the_database_and_sweep_files_can_be_read(project, database):
    database["earlier"].insert_one({"_id": 1, "status": "COMPLETED", "config": {"lr": 1}, "result": 0.5})
    project.seml["python"] = sys.executable
    project.write("seml: {executable: train.py}\ngrid: {lr: {type: choice, options: [1, 2]}}", "sweep.yaml")
    project.write("raise ImportError('the installed seml')", "seml/__init__.py")
    body = f"""
        import seml, subprocess
        for module in {list(MODULES)}:
            exec(f"from {{module}} import *", {{}})
        from seml.config import generate_configs, read_config
        from seml.settings import SETTINGS
        config = seml.database.get_mongodb_config()
        return [
            seml.Experiment is seml.experiment.Experiment is seml.experiment.experiment.Experiment is Experiment,
            seml.evaluation.get_results("earlier", progress=False)[0]["result"],
            seml.database.get_collection("earlier", config).find_one()["config"],
            seml.database.get_database(config.pop("db_name"), **config).name,
            generate_configs(read_config("sweep.yaml")[2]),
            SETTINGS.SLURM_DEFAULT.sbatch_options["mem"],
            "earlier" in subprocess.check_output([sys.executable, "-m", "seml_like", "list"], text=True),
        ]
    """
    project.write(script(body))
    assert project.start().result == [True, 0.5, {"lr": 1}, database.name, [{"lr": 1}, {"lr": 2}], "8G", True]


def test_a_name_that_we_lack_says_so(project):
    body = """
        import seml
        said = []
        for line in ("seml.create_neptune_observer", "from seml.utils import flaten", "import seml.commands.add"):
            try:
                exec(line)
            except (AttributeError, ImportError) as error:
                said.append(str(error))
        return said
    """
    project.write(script(body))
    missing = [
        "seml.create_neptune_observer.",
        "seml.utils.flaten. Did you mean 'seml.utils.flatten'?",
        "seml.commands.",
    ]
    for said, words in zip(project.start().result, missing, strict=True):
        assert f"does not provide {words}" in said


def test_the_manual_lists_every_name():
    words = set(re.findall(r"[\w.]+", (REPOSITORY / "docs" / "from-seml.md").read_text()))
    assert {*MODULES, *(name for names in MODULES.values() for name in names)} - words == set()


def test_make_hash_gives_what_seml_gave():
    assert make_hash({"b": {"c": [1, 2.0]}, "a": "é", "seeds": 1}, ["seed"]) == "e5dee916cb2c9075d73f03f05a779324"


@pytest.fixture
def webhook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.posts.append((self.path, body))
            self.send_response(500 if "broken" in self.path else 200)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_slack_and_mattermost_are_told_and_a_broken_hook_costs_nothing(project, webhook, write_settings):
    write_settings({"OBSERVERS": {"MATTERMOST": {"WEBHOOK": f"{webhook.url}/mattermost", "DEFAULT_CHANNEL": "@me"}}})
    setup = f"""
        import seml
        ex.observers += [
            seml.create_mattermost_observer("{webhook.url}/broken-secret", notify_on_started=True),
            seml.create_mattermost_observer(notify_on_started=True, started_text="{{_id}} with {{config[lr]}}"),
            seml.create_slack_observer("{webhook.url}/slack"),
        ]
    """
    project.write(script("return {'loss': 1 / lr}", setup, "lr"))
    launch = project.start({"lr": 2}, env={"no_proxy": "*"})
    assert launch.result == {"loss": 0.5}
    assert ("HTTP status 500" in launch.output, "secret" in launch.output) == (True, False)
    started, completed = (body for path, body in webhook.posts if path == "/mattermost")
    assert (started["text"], started["channel"], '"loss": 0.5' in completed["text"]) == ("7 with 2", "@me", True)
    assert project.start({"lr": 0}, env={"no_proxy": "*"}).status == 1
    completed, failed = (body["text"] for path, body in webhook.posts if path == "/slack")
    assert ("completed" in completed, "ZeroDivisionError" in failed) == (True, True)


def test_the_file_observer_keeps_each_attempt(project):
    setup = "import seml\nex.observers.append(seml.create_file_storage_observer('runs', basedir='stored'))"
    body = """
        open("model", "w").close()
        seml.add_to_file_storage_observer("model", ex, delete_local_file=True)
        ex.log_scalar("loss", 1.5)
    """
    project.write(script(body, setup))
    for name in ("7", "7-2"):
        launch = project.start()
        assert (launch.result, launch.metric("loss"), launch.events("artifact")) == (None, [(0, 1.5)], [])
        folder = project.path / "stored" / "runs" / name
        assert json.loads((folder / "metrics.json").read_text())["loss"]["values"] == [1.5]
        assert ((folder / "model").exists(), (project.path / "model").exists()) == (True, False)
