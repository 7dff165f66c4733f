"""Reduces the frequency of garbage collection while many objects are allocated."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

GC_ALLOCATION_THRESHOLD = 200_000


@contextmanager
def raise_gc_threshold() -> Iterator[None]:
    """Raise the generation-0 threshold to `GC_ALLOCATION_THRESHOLD` within the block.

    Long-lived objects trigger full collections, which also traverse the objects of every library.
    These take a quarter of a negotiation's time, and over half the time of loading a large sweep.
    """
    previous_thresholds = gc.get_threshold()
    # Preserve a threshold that the user or another thread has disabled or already raised.
    is_below_threshold = 0 < previous_thresholds[0] < GC_ALLOCATION_THRESHOLD
    if is_below_threshold:
        gc.set_threshold(GC_ALLOCATION_THRESHOLD)
    try:
        yield
    finally:
        if is_below_threshold:
            gc.set_threshold(*previous_thresholds)
