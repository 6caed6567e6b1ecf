"""What error messages and output say about a failure, whatever program wrote them."""

import re
from collections.abc import Iterator

from seml_like.model.states import Cause
from seml_like.util.quick import dataclass

_GPU_OUT_OF_MEMORY = re.compile(
    r"(CUDA|HIP|MPS backend|XPU)( error:)? out of memory|(cuda|torch)[\w.]*\.OutOfMemoryError"
    r"|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation|(CUBLAS|CUDNN|CUSOLVER|CUSPARSE)_STATUS_ALLOC_FAILED"
    r"|RESOURCE_EXHAUSTED: Out of memory|OOM when allocating tensor(?!.*device:CPU)"
    r"|Out of memory allocating [\d,]+ bytes|Cuda failure( \d+)? 'out of memory'"
)
# From Python, NumPy, Arrow, PyTorch, TensorFlow, C, C++, Java, Julia, R and Rust.
_OUT_OF_MEMORY = re.compile(
    r"\b(_Array|Arrow|OutOf)?MemoryError\b|DefaultCPUAllocator: (can't allocate|not enough) memory"
    r"|OOM when allocating tensor|Cannot allocate memory(?! in static TLS)|std::bad_alloc"
    r"|cannot allocate vector of size|memory allocation of \d+ bytes failed"
)
_LOST_PEER = re.compile(
    r"(?i)connection (closed|reset) by|connection refused|broken ?pipe|remote process exited|NCCL (error|communicator)"
    r"|collective operation timeout|timed out (waiting|after)|Dist(Backend|Network|Store)Error|gloo/transport"
)
_DEAD_WORKER = re.compile(r"(?i)\b(killed|SIGKILL|oom|137|workers?|child|subprocess|abruptly|EOFError)\b| -9\b")
_FAILED_WORKER = re.compile(r"ChildFailedError|Process(Exited|Raised)Exception|SystemExit|queue\.Empty|exit ?code")
_RANK_PREFIX = re.compile(r"\[(?:rank|default)(\d+)\]: ?")
# The trace of an exception that the program caught and printed begins where it was caught.
_OUTERMOST_FRAME = re.compile(r", in (<module>|_run_module_as_main|_bootstrap|_bootstrap_inner)$")


@dataclass(frozen=True)
class PrintedError:
    """An error that ended a process or a thread."""

    error: str
    lines: str
    rank: int | None = None
    lines_after: int | None = None  # None for a mere message, which the program may have survived


def mentions_gpu_out_of_memory(text: str) -> bool:
    return _GPU_OUT_OF_MEMORY.search(text) is not None


def cause_of_error(text: str) -> Cause:
    if mentions_gpu_out_of_memory(text):
        return Cause.GPU_OUT_OF_MEMORY
    return Cause.OUT_OF_MEMORY if _OUT_OF_MEMORY.search(text) else Cause.ERROR


def tells_of_a_lost_peer(text: str) -> bool:
    return _LOST_PEER.search(text) is not None


def tells_of_a_dead_worker(text: str) -> bool:
    return _DEAD_WORKER.search(text) is not None


def is_secondary(error: str) -> bool:
    """Whether the error only says that another process has failed."""
    return tells_of_a_lost_peer(error) or tells_of_a_dead_worker(error) or _FAILED_WORKER.search(error) is not None


def printed_errors(output: str) -> list[PrintedError]:
    """Python's uncaught exceptions in order, then any word of exhausted memory in the last lines that are no trace."""
    errors: list[PrintedError] = []
    open_traces: dict[int | None, list[str]] = {}
    other_lines: list[str] = []
    lines = list(_lines_by_rank(output))
    for number, (rank, line) in enumerate(lines, 1):
        if line.startswith("Traceback (most recent call"):
            open_traces[rank] = [line]
        elif rank not in open_traces:
            other_lines.append(line)
        elif line.startswith(" "):
            open_traces[rank].append(line)
        else:
            trace = [*open_traces.pop(rank), line]
            if _OUTERMOST_FRAME.search(trace[1]):
                errors.append(PrintedError(line, "\n".join(trace), rank, len(lines) - number))
    last_lines = other_lines[-3:]
    memory = [line.strip() for line in last_lines if cause_of_error(line) is not Cause.ERROR]
    return errors + [PrintedError(line, "\n".join(last_lines)) for line in memory]


def _lines_by_rank(output: str) -> Iterator[tuple[int | None, str]]:
    """Each line with its rank, if torch.distributed has marked it. The ranks' lines can be mixed."""
    for line in output.splitlines():
        prefix = _RANK_PREFIX.search(line)
        text = line[prefix.end() :] if prefix else line
        if text.strip():
            yield (int(prefix[1]) if prefix else None), text
