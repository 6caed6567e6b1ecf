import pytest


@pytest.mark.parametrize("text", ["", "slurm:", "slurm: []", "slurm: {sbatch_options: ~}"])
def test_no_settings_are_one_empty_alternative(load, text):
    assert load(text).slurm == [{}]


def test_alternatives_are_kept_as_asked_for(load):
    sweep = load("""
        slurm:
          - experiments_per_job: "4"
            max_simultaneous_jobs: 2
            sbatch_options_template: GPU
            sbatch_options: {-c: 2, --mem: !remove , mem-per-cpu: 2G}
          - bsub_options: {-q: night, n: 2}
    """)
    assert sweep.slurm == [
        {
            "experiments_per_job": 4,
            "max_simultaneous_jobs": 2,
            "sbatch_options_template": "GPU",
            "sbatch_options": {"cpus-per-task": 2, "mem": None, "mem-per-cpu": "2G"},
        },
        {"bsub_options": {"q": "night", "n": 2}},
    ]


@pytest.mark.parametrize(
    ("written", "value"),
    [
        *((text, text) for text in ("12:00:00", "0-08:00", "1,2", "0123", "2024_01", "1e5", "1.10", "2025-01-02")),
        ("~", None),
        ("None", None),
        ("4", 4),
        ("true", True),
        ("''", ""),
        ("[a, 01]", ["a", "01"]),
    ],
)
def test_values_reach_sbatch_as_typed(load, written, value):
    sweep = load(f"slurm:\n  sbatch_options:\n    x-y: {written}")
    assert (repr(sweep.slurm[0]["sbatch_options"]["x-y"]), sweep.notices) == (repr(value), [])


def test_a_time_that_seml_made_sixty_times_longer_gets_a_notice(load):
    sweep = load("slurm: {sbatch_options: {time: 12:00}}")
    assert sweep.slurm[0]["sbatch_options"] == {"time": "12:00"}
    assert "write 12:00:00" in sweep.notices[0]


def test_old_keys_are_mapped_with_a_notice_each(load, tmp_path):
    sweep = load("""
        seml: {executable: train.py, db_collection: old}
        slurm: {name: job, output_dir: logs, max_jobs_per_batch: 6}
    """)
    assert sweep.slurm == [{"max_simultaneous_jobs": 6}]
    assert (sweep.seml["name"], sweep.seml["output_dir"]) == ("job", str(tmp_path / "logs"))
    assert "db_collection" not in sweep.seml
    assert ["old key" in notice for notice in sweep.notices] == [True] * 4


def test_new_keys_beat_old_ones(load):
    sweep = load("""
        seml: {executable: train.py, name: new}
        slurm: {name: old, max_jobs_per_batch: 6, max_simultaneous_jobs: 2}
    """)
    assert (sweep.seml["name"], sweep.slurm) == ("new", [{"max_simultaneous_jobs": 2}])


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("slurm: gpu", 1, "a mapping"),
        ("slurm:\n- {}\n- sbatch_option: {}", 3, "Did you mean 'sbatch_options'?"),
        ("slurm:\n  experiments_per_job: 0", 2, "1 or more"),
        ("slurm:\n  sbatch_options:\n    mem: 1G\n    mem-per-cpu: 1G", 4, "'mem' and 'mem-per-cpu' together"),
        ("slurm:\n  sbatch_options:\n    c: 1\n    cpus-per-task: 2", 4, "another spelling"),
        ("slurm:\n  sbatch_options:\n    mem=1G:", 3, "not the name of an option"),
        ("slurm:\n  sbatch_options:\n    gres: {gpu: 1}", 3, "a single value"),
        ('slurm:\n  sbatch_options:\n    qos: "a\\nb"', 3, "control character"),
    ],
)
def test_faulty_blocks(refused, text, line, words):
    refused(text, line, words)
