"""Gives each fork the random numbers of a new process: fresh ones, except where the import has set a seed."""

from __future__ import annotations

import random
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

# PyTorch does not say where its seed came from. It draws 53 bits or more, and people choose small numbers.
_LARGEST_CHOSEN_TORCH_SEED = 2**32


class Randomness:
    def __init__(self) -> None:
        self._seeded: dict[int, random.Random] = {}  # by `id`, which stays taken while they are held here
        self._entropy: set[int] = set()  # what NumPy has drawn from the system for its generators
        self._renewals: list[Callable[[], object]] = []

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Notes which generators are given a seed, which their state does not show."""
        seed, set_state, draw = random.Random.seed, random.Random.setstate, secrets.randbits
        shared = _shared_generator()

        def noting_seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
            seed(generator, a, version)
            self._seeded[id(generator)] = generator
            if a is None:
                del self._seeded[id(generator)]

        def noting_state(generator: random.Random, state: Any) -> None:
            set_state(generator, state)
            self._seeded[id(generator)] = generator

        def noting_entropy(bits: int) -> int:
            entropy = draw(bits)
            self._entropy.add(entropy)
            return entropy

        with ExitStack() as restore:
            for owner, name, replacement in (
                (random.Random, "seed", noting_seed),
                (random.Random, "setstate", noting_state),
                (random, "seed", partial(noting_seed, shared)),
                (random, "setstate", partial(noting_state, shared)),
                (secrets, "randbits", noting_entropy),
            ):
                restore.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, replacement)
            yield

    def take_stock(self, objects: list[Any]) -> None:
        """Finds the generators among all objects, once the import is over."""
        shared = _shared_generator()
        if id(shared) in self._seeded:  # Python itself seeds it anew in a fork
            self._renewals.append(partial(shared.setstate, shared.getstate()))
        own = [each for each in instances(objects, random.Random) if each is not shared]
        self._renewals += [each.seed for each in own if id(each) not in self._seeded]
        if numpy := sys.modules.get("numpy.random"):
            unseeded = list(filter(self._is_unseeded, instances(objects, getattr(numpy, "BitGenerator", ()))))
            self._renewals += [each.__init__ for each in unseeded]
            legacy = [each for each in instances(objects, numpy.RandomState) if each._bit_generator in unseeded]
            self._renewals += [partial(_drop_spare_normal, each) for each in legacy]
        torch = sys.modules.get("torch")
        if hasattr(torch, "default_generator") and torch and torch.initial_seed() > _LARGEST_CHOSEN_TORCH_SEED:
            self._renewals.append(torch.default_generator.seed)

    def renew(self) -> None:
        for renewal in self._renewals:
            renewal()

    def _is_unseeded(self, bit_generator: Any) -> bool:
        entropy = getattr(bit_generator._seed_seq, "entropy", None)
        return isinstance(entropy, int) and entropy in self._entropy


def instances(objects: list[Any], kind: Any) -> list[Any]:
    """The objects of this class. `isinstance` would make a lazy object load."""
    kinds = {each for each in set(map(type, objects)) if issubclass(each, kind)}
    return [each for each in objects if type(each) in kinds]


def _shared_generator() -> Any:
    """The one behind the functions of the module `random`."""
    return getattr(random.getstate, "__self__")  # noqa: B009


def _drop_spare_normal(state: Any) -> None:
    """Forgets the second of a pair of normal numbers, which is how a RandomState draws them."""
    state.set_state({**state.get_state(legacy=False), "has_gauss": 0})
