"""Predicts missing ratings by matrix factorization, the way a longer job on a cluster would be written.

It saves a checkpoint after each epoch, so a retry or a requeue carries on where the last attempt stopped.
"""

import tempfile
from pathlib import Path

import numpy as np
from optimizers import OPTIMIZERS

from seml_like import Experiment

ex = Experiment()


@ex.config
def config():
    data = {"users": 1000, "items": 500, "ratings": 60_000}
    model = {"rank": 8, "weight_decay": 0.01}
    optimizer = {"name": "sgd", "lr": 0.05}
    epochs = 30
    batch_size = 512


def load_ratings(users, items, ratings):
    """Made-up ratings with five hidden factors, split into training and validation rows."""
    rng = np.random.default_rng(0)
    tastes, traits = rng.normal(0, 0.7, (users, 5)), rng.normal(0, 0.7, (items, 5))
    # Items follow the users in one table of factors.
    pairs = np.column_stack([rng.integers(users, size=ratings), users + rng.integers(items, size=ratings)])
    stars = predict(np.vstack([tastes, traits]), pairs) + rng.normal(0, 0.3, ratings)
    split = ratings * 9 // 10
    return (pairs[:split], stars[:split]), (pairs[split:], stars[split:])


def predict(factors, pairs):
    return (factors[pairs[:, 0]] * factors[pairs[:, 1]]).sum(axis=1)


def rmse(factors, pairs, stars):
    return np.sqrt(np.mean((predict(factors, pairs) - stars) ** 2))


def gradient(factors, pairs, stars, weight_decay):
    error = (predict(factors, pairs) - stars)[:, None, None]
    total = np.zeros_like(factors)
    np.add.at(total, pairs, error * factors[pairs[:, ::-1]] + weight_decay * factors[pairs])
    return total


@ex.automain
def main(data, model, optimizer, epochs, batch_size, seed):
    (pairs, stars), validation = load_ratings(**data)
    first_factors = np.random.default_rng(seed).normal(0, 0.1, (data["users"] + data["items"], model["rank"]))
    done, state = ex.checkpoints.latest() or (0, {"factors": first_factors, "optimizer": {}})
    factors, step = state["factors"], OPTIMIZERS[optimizer["name"]]

    for epoch in range(done + 1, epochs + 1):
        # Seeded by the epoch, so that a resumed run draws what an unbroken one would.
        order = np.random.default_rng([seed, epoch]).permutation(len(stars))
        for batch in np.array_split(order, len(order) // batch_size):
            slope = gradient(factors, pairs[batch], stars[batch], model["weight_decay"])
            factors -= optimizer["lr"] * step(slope, state["optimizer"])
        ex.log_scalar("train_rmse", rmse(factors, pairs, stars), epoch)
        ex.log_scalar("val_rmse", rmse(factors, *validation), epoch)
        ex.checkpoints.save(epoch, state)
        ex.progress(epoch, epochs)

    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "factors.npy"), factors)
        ex.add_artifact(str(Path(folder, "factors.npy")))
    return {"val_rmse": rmse(factors, *validation), "train_rmse": rmse(factors, pairs, stars)}
