"""Requested against used resources, as `usage` shows them."""

from collections.abc import Callable, Iterator, Sequence

from seml_like.results.usage import BatchUsage, Resource
from seml_like.util.text import counted, human_bytes, human_duration
from seml_like.views.blocks import Block, Line, Table, message

_COLUMNS = ["", "requested", "median", "largest", "of request"]


def as_blocks(batches: Sequence[BatchUsage]) -> list[Block]:
    if not batches:
        return [
            message("No experiment in the selection has completed or reached a limit, so there is nothing to measure.")
        ]
    blocks: list[Block] = []
    for batch in batches:
        if blocks:
            blocks.append(Line(""))
        rows = [
            _row("memory", batch.memory_bytes, human_bytes),
            _row("time", batch.seconds, human_duration),
            _row("CPUs", batch.cpus, lambda cpus: f"{round(cpus, 1):g}"),
        ]
        blocks += [Line(_heading(batch)), Table(_COLUMNS, rows, right=_COLUMNS[1:])]
        if batch.suggested:
            options = ", ".join(f"{name}: {value}" for name, value in batch.suggested.items())
            blocks.append(Line(f"Suggested sbatch_options: {{{options}}}"))
        blocks += map(Line, _packing_lines(batch))
    return blocks


def _packing_lines(batch: BatchUsage) -> Iterator[str]:
    if not (keys := batch.packing):
        return
    yield "These runs are short beside what it costs to start them. Add to the sweep file:"
    if "preload" in keys:
        yield from ("  seml:", "    preload: true")
    if "experiments_in_a_row" in keys:
        yield from ("  slurm:", f"    experiments_in_a_row: {keys['experiments_in_a_row']}")
        yield f"    sbatch_options: {{time: {keys['time']}}}  # for all of them, in place of the time above"
    yield "Or give `start`: --set " + " ".join(f"{name}={str(value).lower()}" for name, value in keys.items())


def _heading(batch: BatchUsage) -> str:
    parts = [f"Batch {batch.batch_id}: {counted(batch.measured, 'run')}"]
    if batch.experiments_per_job > 1:
        parts.append(f"memory and CPUs for {batch.experiments_per_job} to a job")
    if batch.experiments_in_a_row > 1:
        parts.append(f"up to {batch.experiments_in_a_row} in a row within the requested time")
    if batch.out_of_memory:
        parts.append(f"{batch.out_of_memory} out of memory")
    if batch.time_limit:
        parts.append(f"{batch.time_limit} at the time limit")
    return ", ".join(parts)


def _row(name: str, resource: Resource, human: Callable[[float], str]) -> list[str]:
    amounts = (resource.requested, resource.median, resource.largest)
    share = f"{resource.largest / resource.requested:.0%}" if resource.largest and resource.requested else "-"
    return [name, *("-" if amount is None else human(amount) for amount in amounts), share]
