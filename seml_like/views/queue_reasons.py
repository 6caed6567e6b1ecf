"""Plain words for the codes by which a scheduler says why a job waits."""

import re

# The first pattern that matches the whole code wins.
_MEANINGS = {
    r"Priority": "jobs of higher priority are ahead",
    r"Resources": "waits for nodes to come free",
    r"JobArrayTaskLimit": "as many tasks of the array are running as max_simultaneous_jobs allows",
    r"InARow": "its job is running, and others are ahead of it there",  # our own code
    r"BeginTime": "the earliest start time has not come yet",
    r"Dependency": "waits for another job",
    r"DependencyNeverSatisfied": "depends on a job that did not end as required",
    r"JobHeldUser": "held until `release`",
    r"JobHeldAdmin": "held by an administrator",
    r"JobHoldMaxRequeue": "held after too many requeues",
    r"Licenses": "waits for a licence",
    r"Reservation": "waits for its reservation",
    r"Reservation(Deleted|Invalid)": "its reservation cannot be used",
    r"ReqNodeNotAvail|NodeDown": "a node that it needs is down or reserved",
    r"Partition(Down|Inactive)": "the partition is not starting jobs",
    r"PartitionTimeLimit": "asks for more time than the partition allows",
    r"PartitionNodeLimit": "asks for a number of nodes that the partition cannot give",
    r"PartitionConfig": "asks for more than the partition has",
    r"BadConstraints": "no node meets its constraints",
    r"MaxMemPerLimit": "asks for more memory than is allowed",
    r"InvalidAccount|AccountNotAllowed": "its account cannot be used here",
    r"InvalidQOS|QOSNotAllowed": "its QOS cannot be used here",
    r"(QOS|Assoc)Max\w+Per(Job|Node)(Limit)?": "asks for more than one job may have",
    r"QOSMin\w+": "asks for less than its QOS requires",
    r"(QOS|Assoc)Grp(\w+(?<!Run)Minutes|Wall)(Limit)?": "the budget of compute time would be exceeded",
    r"(QOS|Assoc)\w*(Max|Grp|Limit)\w*|Max\w+PerAccount": "running jobs already use all that a limit allows",
}


def in_plain_words(reason: str) -> str:
    """The meaning, followed by the code for looking it up. A reason that we do not know stays as it is."""
    # Tasks that share a row of the queue have their reasons joined by commas.
    meanings = dict.fromkeys(filter(None, (_meaning(code.strip()) for code in reason.split(","))))
    return f"{', or '.join(meanings)} ({reason})" if meanings else reason


def _meaning(code: str) -> str | None:
    return next((words for pattern, words in _MEANINGS.items() if re.fullmatch(pattern, code)), None)
