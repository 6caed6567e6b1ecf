import datetime
import tempfile
from pathlib import Path

import numpy as np

from seml_like import Experiment

ex = Experiment()
ex.add_config(model={"width": 1}, label="plain")

BONUS = 0


@ex.automain
def main(model, seed, _run):
    accuracy = np.float32(model["width"] * seed / 8 + BONUS)
    for step in range(1, 4):
        ex.log_scalar("loss", np.float64(seed * 6 / step + model["width"]), step)
    if (model["width"], seed) == (4, 2):
        raise ValueError("<b>diverged</b>")
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(bytes([0, 255, seed]))
        ex.add_artifact(file.name, "weights.bin")
    _run.info["day"] = datetime.date(2020, 1, seed)
    result = {"accuracy": accuracy, "curve": np.arange(20) * seed, "by_class": {0: (1, 2)}}
    # Too large for a document.
    return {**result, "text": "x" * 17_000_000} if seed == 3 else result
