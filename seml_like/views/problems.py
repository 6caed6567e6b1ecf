"""The words of each warning."""

from seml_like.model import problems
from seml_like.util.text import about, listed

_MOST_NOTES, _MOST_FIELDS = 3, 5
_READ_THE_ENVIRONMENT = "Have the program read it from the environment"


def problem_text(problem: problems.Problem) -> str:
    match problem:
        case str():
            return problem
        case problems.FolderUnreadable(folder, error):
            return f"The run folder {folder} cannot be read from here: {error}."
        case problems.FolderOutOfSight(folder, ids):
            template = (
                "The run folder {folder} cannot be seen from here, so {experiments} keep{s} {its} state. If the "
                "project has moved, run `update-working-dir`. If it is gone, reset or delete {experiments}."
            )
            return about(ids, template, folder=folder)
        case problems.NoMajority():
            return "No majority of the replica set confirms writes, so the journals are kept."
        case problems.JournalNotStored(number, folder, error):
            return f"The journal of experiment {number} is kept in {folder}, but was not stored to its end: {error}."
        case problems.JournalFlawed(number, notes):
            return f"In the journal of experiment {number}, {'; '.join(notes[:_MOST_NOTES])}."
        case problems.JournalMissing(number, folder):
            return (
                f"The journal of experiment {number} is missing from {folder}, so it keeps its state. "
                "If the journal is gone for good, cancel or reset it."
            )
        case problems.JobUntraceable(ids):
            return (
                about(ids, "The database no longer says which job has {experiments}, so the scheduler cannot be asked.")
                + " A result will still be stored; if none comes, use `cancel` or `reset`."
            )
        case problems.Repaired(number, fields):
            return (
                f"The document of experiment {number} was damaged, and has been repaired "
                f"({listed(fields, _MOST_FIELDS)}). Its field `repairs` has what was found."
            )
        case problems.EnvironmentUnreadable(path, error):
            return f"The environment of `add` cannot be read ({path}: {error}); using this shell's."
        case problems.WarnedAtOnce(place, lead, limit, by_sbatch_option):
            name = "The lead of the sbatch option `signal`" if by_sbatch_option else "seml.reschedule_timeout"
            return (
                f"{place}: {name} ({lead} s) is not below the time limit ({limit} s), so each job is warned as soon "
                "as it starts. Shorten it, or ask for more time."
            )
        case problems.SecretInConfig(place, name):
            return f"{place}: {name} looks like a secret, and a sweep's values are stored. {_READ_THE_ENVIRONMENT}."
        case problems.SecretInFile(name):
            return (
                f"{name} seems to hold a secret, so it is not frozen: runs read it as it is then. "
                f"{_READ_THE_ENVIRONMENT} (in Hydra, ${{oc.env:NAME}}), "
                "or name the file in seml.freeze to store it all the same."
            )
        case problems.SearchStuck(batch_id, error):
            return f"The search of batch {batch_id} cannot go on: {error}"
        case problems.SearchFilteredOut(batch_id):
            return (
                f"With this filter, the search of batch {batch_id} gets no new trials. Select its whole batch instead."
            )
        case problems.WebhookFailed(error):
            return f"The webhook was not reached ({error}). Check WEBHOOK_URL in the settings."
        case problems.OutcomeNotTaken(error):
            return f"ON_END has not taken an outcome ({error}). This `watch` or the next tries again."
        case problems.MirrorBehind(tool, error):
            if error is None:
                return f"The mirror to {tool} goes on in the background."
            return f"The mirror to {tool} is behind: {error.rstrip('.')}. `watch` or `mirror` catches up."
