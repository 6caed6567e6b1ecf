"""Trains a small neural network to tell three spirals apart. Needs only NumPy.

By hand, with no database: python train.py with learning_rate=0.3
"""

import numpy as np

from seml_like import Experiment

ex = Experiment()

CLASSES = 3


@ex.config
def config():
    learning_rate = 0.1
    hidden_units = 16
    epochs = 40
    batch_size = 32


def spirals(points, rng):
    labels = rng.integers(CLASSES, size=points)
    radius = rng.uniform(0.1, 1, size=points)
    angle = 2 * np.pi * labels / CLASSES + 5 * radius + rng.normal(0, 0.35, size=points)
    return 2 * np.column_stack([radius * np.sin(angle), radius * np.cos(angle)]), labels


class Network:
    def __init__(self, hidden_units, rng):
        self.w1, self.b1 = rng.normal(0, 1, (2, hidden_units)), np.zeros(hidden_units)
        self.w2, self.b2 = rng.normal(0, hidden_units**-0.5, (hidden_units, CLASSES)), np.zeros(CLASSES)

    def forward(self, x):
        hidden = np.maximum(0, x @ self.w1 + self.b1)
        scores = hidden @ self.w2 + self.b2
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return hidden, odds / odds.sum(axis=1, keepdims=True)

    def step(self, x, labels, learning_rate):
        hidden, probabilities = self.forward(x)
        error = (probabilities - np.eye(CLASSES)[labels]) / len(x)
        hidden_error = (error @ self.w2.T) * (hidden > 0)
        self.w2 -= learning_rate * hidden.T @ error
        self.b2 -= learning_rate * error.sum(axis=0)
        self.w1 -= learning_rate * x.T @ hidden_error
        self.b1 -= learning_rate * hidden_error.sum(axis=0)

    def evaluate(self, x, labels):
        _, probabilities = self.forward(x)
        loss = -np.log(probabilities[np.arange(len(x)), labels] + 1e-12).mean()
        return loss, (probabilities.argmax(axis=1) == labels).mean()


@ex.automain
def main(learning_rate, hidden_units, epochs, batch_size, seed):
    # Every run sees the same data; the seed decides the first weights and the order of the batches.
    data_rng, rng = np.random.default_rng(0), np.random.default_rng(seed)
    (x, labels), validation = spirals(900, data_rng), spirals(600, data_rng)
    network = Network(hidden_units, rng)

    for epoch in range(1, epochs + 1):
        for batch in np.array_split(rng.permutation(len(x)), len(x) // batch_size):
            network.step(x[batch], labels[batch], learning_rate)
        loss, accuracy = network.evaluate(*validation)
        ex.log_scalar("loss", loss, epoch)
        ex.log_scalar("accuracy", accuracy, epoch)
        ex.progress(epoch, epochs)

    return {"accuracy": accuracy, "loss": loss}
