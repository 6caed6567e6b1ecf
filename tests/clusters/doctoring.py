import json
import sysconfig
from pathlib import Path

from tests.support.environments import make_environment


class Report:
    """What `doctor --json` printed."""

    def __init__(self, stdout):
        report = json.loads(stdout)
        self._checks = {check["name"]: check for check in report["checks"]}
        self.states = {name: check["state"] for name, check in self._checks.items()}
        self.not_ok = {name: state for name, state in self.states.items() if state != "ok"}
        self.settings = {one["key"]: (one["value"], one["source"]) for one in report["settings"]}
        assert report["ok"] == ("broken" not in self.states.values())
        assert all(self._checks[name]["remedy"] for name in self.not_ok)

    def says(self, name):
        return "{detail} {remedy}".format(**self._checks[name])


def make_python(folder, *search_path):
    """An interpreter in `folder` that has nothing but what is in these folders."""
    python = make_environment(folder, packages="")
    packages = Path(sysconfig.get_path("purelib", "posix_prefix", {"base": str(folder)}))
    (packages / "borrowed.pth").write_text("".join(f"{entry}\n" for entry in search_path))
    return python
