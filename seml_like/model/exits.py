"""What an exit record says by itself, with no word from the scheduler."""

import re
import signal

from seml_like.model.documents import LOCAL, Document
from seml_like.model.outcome import EndedBy, ExitRecord, Outcome, signal_name
from seml_like.model.states import Cause, State

_GPU_OUT_OF_MEMORY = re.compile(
    r"(CUDA|HIP|MPS backend|XPU)( error:)? out of memory|(cuda|torch)[\w.]*\.OutOfMemoryError"
    r"|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation|(CUBLAS|CUDNN|CUSOLVER|CUSPARSE)_STATUS_ALLOC_FAILED"
    r"|RESOURCE_EXHAUSTED: Out of memory|OOM when allocating tensor(?!.*device:CPU)"
    r"|Out of memory allocating [\d,]+ bytes"
)
_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT)
# From a shell, `env` or a container runtime that could not run the command.
_LAUNCHER_EXIT_CODES = (126, 127, 255)

CANCELLED_BY_USER = "cancelled with a seml-like command"
SUCCESS = Outcome(State.COMPLETED, None, "the script returned its result")
OUT_OF_MEMORY = "the kernel killed it when the job used up its memory"


def outcome_of_exit(record: ExitRecord, attempt: Document) -> Outcome | None:
    """None if only the scheduler can say why the attempt ended, and whether it will run again."""
    found = _classify(record, attempt.get("ending") or {}, attempt.get("script_started", False))
    if found is None and attempt.get("scheduler") == LOCAL:
        found = State.KILLED, Cause.TIME_LIMIT, "it stopped to continue later, and a local worker cannot requeue it"
    if found is None:
        return None
    evidence = {"exit record": record.describe()}
    return Outcome(*found, record.exit_code, record.signal, attempt.get("node"), record.peak_memory_bytes, evidence)


def _classify(record: ExitRecord, ending: Document, started: bool) -> tuple[State, Cause | None, str] | None:
    said = ending.get("event")
    if said == "completed":
        return State.COMPLETED, None, SUCCESS.detail
    if record.ended_by == EndedBy.SUPERSEDED:
        return State.INTERRUPTED, Cause.CANCELLED, CANCELLED_BY_USER
    if record.ended_by == EndedBy.INTERRUPT:
        return State.INTERRUPTED, Cause.CANCELLED, "its local worker was stopped"
    if record.ended_by == EndedBy.STALL:
        return State.KILLED, Cause.STALLED, "no progress, metric or output within stall_timeout"
    if record.oom_killed:
        return State.KILLED, Cause.OUT_OF_MEMORY, OUT_OF_MEMORY
    if record.ended_by == EndedBy.SCHEDULER or said == "rescheduled":
        return None
    if record.disk_full:
        return State.FAILED, Cause.ERROR, "the disk or its quota is full (No space left on device)"
    if said == "interrupted":
        return State.INTERRUPTED, Cause.CANCELLED, "the script was interrupted (KeyboardInterrupt)"
    if said == "failed":
        error = ending.get("error") or "the script raised an exception"
        return State.FAILED, Cause.GPU_OUT_OF_MEMORY if ending.get("gpu") else Cause.ERROR, error
    return _classify_silent_exit(record, started)


def _classify_silent_exit(record: ExitRecord, started: bool) -> tuple[State, Cause | None, str]:
    """The script left no last word."""
    last_lines = record.output.strip().splitlines()[-5:]
    if record.ended_by == EndedBy.LAUNCH or (not started and record.exit_code in _LAUNCHER_EXIT_CODES):
        return State.KILLED, Cause.LAUNCH_FAILURE, f"the script could not be started: {''.join(last_lines[-1:])}"
    gpu_lines = [line for line in last_lines if mentions_gpu_out_of_memory(line)]
    if gpu_lines and (record.exit_code or record.signal == signal.SIGABRT):
        return State.FAILED, Cause.GPU_OUT_OF_MEMORY, gpu_lines[-1].strip()
    if record.signal in _CRASHES:
        return State.KILLED, Cause.SIGNAL, f"it crashed with {signal_name(record.signal)}"
    if record.signal:
        return State.KILLED, Cause.SIGNAL, f"killed by {signal_name(record.signal)}, with no sign of a limit"
    if record.exit_code:
        return State.FAILED, Cause.ERROR, f"the script exited with code {record.exit_code}"
    return State.FAILED, Cause.ERROR, "the script exited with code 0 before its main function returned"


def mentions_gpu_out_of_memory(text: str) -> bool:
    return _GPU_OUT_OF_MEMORY.search(text) is not None
