import textwrap

import pytest

from seml_like import ConfigError
from seml_like.sweep.load import load_sweep


@pytest.fixture
def write(tmp_path):
    """Saves a sweep file beside an empty train.py."""
    (tmp_path / "train.py").touch()

    def write(content):
        path = tmp_path / "sweep.yaml"
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())
        return path

    return write


@pytest.fixture
def load(write):
    """Loads the text. What a sweep needs and the text lacks is added at the end, so line numbers hold."""

    def load(text, overrides=None):
        text = textwrap.dedent(text).strip("\n")
        if not any(block in text for block in ("fixed", "grid", "random")):
            text += "\nfixed: {a: 1}"
        if "seml:" not in text:
            text += "\nseml: {executable: train.py}"
        return load_sweep(write(text), overrides)

    return load


@pytest.fixture
def refused(load, tmp_path):
    """Asserts that the text is refused at that line, in one line that has those words."""

    def refused(text, line, words):
        with pytest.raises(ConfigError) as caught:
            load(text)
        message = str(caught.value)
        assert message.startswith(f"{tmp_path / 'sweep.yaml'}:{line}: ")
        assert words in message
        assert "\n" not in message

    return refused
