"""Per-negotiator state for the global `random` and `numpy.random` generators, which NegMAS uses."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any, ClassVar

import numpy as np

#: The generators are process-wide, and the visual server steps models in several threads.
_GENERATOR_LOCK = RLock()

_STANDARD_RANDOM_CLASS = random.Random


class _SeededRandom(random.Random):
    """Replaces `random.Random`, whose default seed is entropy from the operating system."""

    seed_generator: ClassVar[random.Random]

    def __init__(self, x: Any = None) -> None:
        super().__init__(self.seed_generator.getrandbits(64) if x is None else x)


class IsolatedRandomState:
    """The generator states that `random.seed(seed)` and `np.random.seed(seed % 2**32)` produce."""

    def __init__(self, seed: int) -> None:
        self._seed_generator = _STANDARD_RANDOM_CLASS(f"instances {seed}")
        self._inactive_state: tuple[Any, Any, Any] = (
            random.Random(seed).getstate(),
            np.random.MT19937(0),
            {"has_gauss": 0},
        )
        with self.activate_generators():
            np.random.seed(seed % 2**32)

    @contextmanager
    def activate_generators(self) -> Iterator[None]:
        """Install this state in the global generators, and restore the caller's state on exit.

        Within the block, `random.Random()` is also seeded. NegoLog's agents draw from such objects.
        """
        with _GENERATOR_LOCK:
            self._swap_state()
            _SeededRandom.seed_generator = self._seed_generator
            previous_class, vars(random)["Random"] = random.Random, _SeededRandom
            try:
                yield
            finally:
                vars(random)["Random"] = previous_class
                self._swap_state()

    def _swap_state(self) -> None:
        python_state, bit_generator, numpy_state = self._inactive_state
        self._inactive_state = (
            random.getstate(),
            np.random.get_bit_generator(),
            np.random.get_state(legacy=False),
        )
        random.setstate(python_state)
        # `set_bit_generator` is 100 times faster than `set_state`, but clears the cached Gaussian.
        np.random.set_bit_generator(bit_generator)
        if numpy_state["has_gauss"]:
            np.random.set_state(numpy_state)
