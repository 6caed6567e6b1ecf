"""A collection that seml 0.5.7 wrote on a real Slurm, dumped while it ran, with its paths and job id replaced.

1 is COMPLETED, 2 FAILED, 3 RUNNING in task 2, 4 PENDING and 5 STAGED.
"""

from pathlib import Path

from bson import json_util


def restore(project, job_id=1234567):
    text = Path(__file__).with_name("sweep_by_seml.json").read_text()
    dump = json_util.loads(text.replace("/project", str(project.folder)).replace("1234567", str(job_id)))
    for name, documents in dump.items():
        project.collection.database[name].insert_many(documents)
    (project.folder / "logs").mkdir()
    return list(project.collection.find())
