"""Running a command, and finding it and its cluster."""

import os
import subprocess
import sys

import pytest

from seml_like.model.errors import UsageError
from seml_like.model.settings import Settings
from seml_like.schedulers.commands import CommandFailure, run_command
from seml_like.schedulers.registry import SLURM, cluster_name, get_scheduler
from seml_like.util.xdg import data_dir
from tests.schedulers.test_slurm_replies import CONFIG_17_11


def make_sbatch(folder):
    folder.mkdir()
    (folder / "sbatch").write_text(f'#!/bin/sh\necho "{folder.name} $SLURM_CONF"\n')
    (folder / "sbatch").chmod(0o755)
    return str(folder)


def which_sbatch(**settings):
    return SLURM.installation(Settings(**settings)).run("sbatch", []).stdout.strip()


def test_a_time_out_ends_the_commands_children_and_keeps_its_output(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    finished = run_command(["/bin/sh", "-c", "exec 3>$0; sleep 600 & echo slow >&2; wait", tmp_path / "pipe"], {}, 1)
    assert (finished.failure, finished.stderr) == (CommandFailure.TIMED_OUT, "slow\n")
    os.set_blocking(reader, True)
    assert os.read(reader, 1) == b""  # no process holds the other end
    os.close(reader)


def test_a_command_has_no_input_and_may_print_any_bytes():
    finished = run_command(["/bin/sh", "-c", r"cat; printf 'a\377\033[2Jb' >&2; exit 4"], {"PATH": os.defpath}, 60)
    assert finished.problem().endswith("ended with exit code 4: a [2Jb")
    assert run_command(["/bin/sh", "\0"], {}, 60).failure is CommandFailure.NOT_STARTED


def test_the_setting_comes_first_then_path_then_memory(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", "/a.conf")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("PATH", make_sbatch(tmp_path / "path"))
    assert which_sbatch(scheduler_path=make_sbatch(tmp_path / "setting")) == "setting /a.conf"
    assert which_sbatch() == "path /a.conf"
    monkeypatch.delenv("SLURM_CONF")
    monkeypatch.delenv("PATH")
    assert which_sbatch() == "path /a.conf"
    monkeypatch.setattr("seml_like.schedulers.installation.this_host", lambda: "another-host")
    monkeypatch.setenv("PATH", "")
    assert which_sbatch() == ""


def test_cron_recalls_a_variable_until_it_is_unset_at_a_terminal(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", make_sbatch(tmp_path / "path"))
    monkeypatch.setenv("SLURM_CONF", "/a.conf")
    which_sbatch()
    monkeypatch.delenv("SLURM_CONF")
    for terminal, expected in (("dumb", "path /a.conf"), ("xterm", "path"), ("dumb", "path")):
        monkeypatch.setenv("TERM", terminal)
        assert which_sbatch() == expected


@pytest.mark.parametrize("damage", [b"", b"\xff", b"[]", b'{"format": 2}', b'{"format": 1, "variables": 3}'])
def test_a_damaged_record_is_written_afresh(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("PATH", make_sbatch(tmp_path / "path"))
    which_sbatch()
    (record,) = (data_dir() / "schedulers").iterdir()
    intact = record.read_bytes()
    record.write_bytes(damage)
    which_sbatch()
    assert record.read_bytes() == intact


def test_the_cluster_name_costs_at_most_one_call_ever(stand_ins, tmp_path, monkeypatch):
    stand_ins.watch("sbatch")
    stand_ins.reply("scontrol", code=1)
    assert cluster_name(Settings()) is None
    stand_ins.remove("scontrol")
    stand_ins.reply("scontrol", CONFIG_17_11)
    assert cluster_name(Settings()) == cluster_name(Settings()) == "old"
    (tmp_path / "slurm.conf").write_text("#ClusterName=no\nclustername=Disk # this one\n")
    monkeypatch.setenv("SLURM_CONF", str(tmp_path / "slurm.conf"))
    assert cluster_name(Settings()) == "disk"
    monkeypatch.setenv("SLURM_CLUSTER_NAME", "variable")
    assert cluster_name(Settings()) == "variable"
    assert len(stand_ins.calls("scontrol")) == 1


def test_an_unknown_scheduler_gets_a_suggestion():
    with pytest.raises(UsageError, match="Did you mean 'slurm'"):
        get_scheduler(Settings(), "slurn")


def test_the_registry_loads_no_back_end():
    code = "import sys, seml_like.schedulers.registry; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"seml_like.schedulers.batch", "pymongo", "numpy"} & set(loaded)
