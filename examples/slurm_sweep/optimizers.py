"""Each optimizer turns a gradient into a direction, and keeps what it must remember in `state`."""

import numpy as np


def sgd(gradient, state):
    return gradient


def adagrad(gradient, state):
    state["squares"] = state.get("squares", 0) + gradient**2
    return gradient / (np.sqrt(state["squares"]) + 1e-8)


OPTIMIZERS = {"sgd": sgd, "adagrad": adagrad}
