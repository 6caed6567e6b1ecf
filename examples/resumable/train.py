"""A small network that learns two spirals. However often it is stopped and resumed, it ends with the same result."""

import numpy as np

from seml_like import Experiment

ex = Experiment()


@ex.config
def config():
    epochs = 2000
    lr = 0.1
    width = 64
    save_every = 100


def spirals(count=2048):
    labels = np.arange(count) % 2
    radius = np.linspace(0.1, 1, count)
    angle = 8 * radius + np.pi * labels
    return 3 * np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1), labels


def fresh_state(seed, width):
    # The generator is part of the state: a resumed run must shuffle as an undisturbed one would.
    rng = np.random.default_rng(seed)
    return {"rng": rng, "w1": rng.normal(size=(2, width)), "b1": rng.normal(size=width), "w2": np.zeros(width)}


def predict(state, points):
    hidden = np.tanh(points @ state["w1"] + state["b1"])
    return hidden, 0.5 + 0.5 * np.tanh(hidden @ state["w2"] / 2)


def train_one_epoch(state, points, labels, lr):
    for batch in np.array_split(state["rng"].permutation(len(labels)), 64):
        hidden, probability = predict(state, points[batch])
        error = (probability - labels[batch]) / len(batch)
        back = np.outer(error, state["w2"]) * (1 - hidden**2)
        state["w2"] -= lr * hidden.T @ error
        state["w1"] -= lr * points[batch].T @ back
        state["b1"] -= lr * back.sum(axis=0)


def squared_error(state, points, labels):
    return np.mean((predict(state, points)[1] - labels) ** 2)


@ex.automain
def main(epochs, lr, width, save_every, seed):
    points, labels = spirals()
    done, state = ex.checkpoints.latest() or (0, fresh_state(seed, width))
    for epoch in range(done + 1, epochs + 1):
        train_one_epoch(state, points, labels, lr)
        ex.log_scalar("error", squared_error(state, points, labels), epoch)
        ex.progress(epoch, epochs)
        must_stop = ex.warned()
        if must_stop or epoch % save_every == 0:
            ex.checkpoints.save(epoch, state)
        if must_stop:
            ex.reschedule()
    return {"error": squared_error(state, points, labels)}
