import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seml_like.journal.claims import COMPLETED, REVOKED
from seml_like.journal.folder import RunFolder
from seml_like.journal.stream import StreamWriter, read_events
from seml_like.runner.claiming import claim

values = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False) | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


def written(folder, items):
    path = folder / "stream.jsonl"
    writer = StreamWriter(path)
    for item in items:
        writer.write("metric", value=item)
    writer.close()
    return path


@given(st.lists(values, max_size=6), st.lists(st.floats(0, 1), max_size=5))
def test_a_stream_that_shows_in_pieces_gives_each_event_once(tmp_path_factory, items, cuts):
    path = written(tmp_path_factory.mktemp("journal"), items)
    whole, seen, offset = path.read_bytes(), [], 0

    for cut in [*sorted(cuts), 1]:
        shown = whole[: int(len(whole) * cut)]
        # NFS may know the new size before it has the data.
        path.write_bytes(shown if cut == 1 else shown + b"\0" * 3 + whole[len(shown) + 3 :])
        for end, event in read_events(path, offset):
            offset = end
            seen.append(event["value"])

    assert seen == json.loads(json.dumps(items))


@given(st.binary(max_size=40).filter(lambda garbage: b"\0" not in garbage))
def test_a_damaged_line_hides_none_of_the_others(tmp_path_factory, garbage):
    path = written(tmp_path_factory.mktemp("journal"), [1, 2])
    first, second = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(first + garbage + b"\n" + second)

    assert [event["value"] for _, event in read_events(path)] == [1, 2]


def test_the_stream_goes_on_after_a_write_that_was_cut_short(tmp_path, monkeypatch):
    writer, write = StreamWriter(tmp_path / "stream.jsonl"), os.write

    def fill_up(descriptor, data):
        write(descriptor, data[:9])
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "write", fill_up)
        with pytest.raises(OSError, match="No space"):
            writer.write("metric", value=1)
    writer.write_last("completed", value=2)

    assert [event["event"] for _, event in read_events(tmp_path / "stream.jsonl")] == ["completed"]


def test_one_of_many_racing_tasks_gets_the_claim(tmp_path):
    folder = RunFolder(tmp_path)
    folder.create()

    with ThreadPoolExecutor(8) as pool:
        for experiment_id in range(50):
            won = list(pool.map(claim, [folder] * 8, [experiment_id] * 8, map(str, range(8))))
            assert [generation for generation in won if generation is not None] == [0]


def test_a_chain_ends_with_a_revocation_or_a_result_whichever_is_first(tmp_path):
    folder = RunFolder(tmp_path)
    folder.create()
    assert [claim(folder, 1, "a"), claim(folder, 1, "a"), claim(folder, 2, "a")] == [0, 1, 0]
    folder.claims(2).take(1, COMPLETED)

    assert [folder.claims(one).revoke() for one in (1, 2, 3)] == [True, False, True]

    assert folder.claims(1).holders()[-1] == REVOKED
    assert [folder.claims(one).is_superseded(0) for one in (1, 2)] == [True, False]
    assert [claim(folder, one, "a") for one in (1, 2, 3)] == [None] * 3
