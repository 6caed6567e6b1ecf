import io
import json
from dataclasses import dataclass

import pytest

from seml_like import Collection
from seml_like.cli.main import main
from tests.support.fake_lsf import lsf  # noqa: F401
from tests.support.project import project  # noqa: F401
from tests.support.stand_ins import stand_ins  # noqa: F401


@dataclass(frozen=True)
class Said:
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Keyboard(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def run(capfd, monkeypatch):
    """Runs a command line in this process. With `answer`, stdin is a terminal on which that is typed."""

    def run(*words, code=0, answer=None):
        capfd.readouterr()
        monkeypatch.setattr("sys.stdin", io.StringIO() if answer is None else Keyboard(f"{answer}\n"))
        exit_code = main(list(map(str, words)))
        said = Said(*capfd.readouterr())
        assert exit_code == code, said
        assert "Error: unexpected" not in said.err
        return said

    return run


@pytest.fixture
def runs(database, tmp_path):
    def document(number, status, **fields):
        seml = {"executable": "train.py", "working_dir": str(tmp_path)}
        return {"_id": number, "batch_id": 1, "status": status, "config": {"lr": number}, "seml": seml, **fields}

    failure = {"outcome": {"cause": "error", "detail": "ValueError: no"}, "fail_trace": ["first\n", "ValueError: no\n"]}
    database.sweep.insert_many(
        [
            document(1, "COMPLETED", captured_out="one\ntwo\nthree\n"),
            document(2, "FAILED", **failure),
            document(3, "FAILED", **failure),
            document(4, "STAGED", deferred="quota"),
        ]
    )
    return Collection("sweep")
