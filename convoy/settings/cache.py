"""Memoization with a least-recently-used cache that is bounded in bytes."""

import gc
import sys
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import wraps
from threading import Lock
from typing import Any, cast

DEFAULT_MAX_BYTES = 32 * 2**20
#: One entry per negotiator is retained at any size, or every run would recompute both.
MIN_ENTRY_COUNT = 2
#: Approximate size of an `_Entry` and its two dictionary slots.
ENTRY_OVERHEAD_BYTES = 256
MAX_SAMPLE_COUNT = 128


def estimate_bytes(value: object) -> int:
    """Estimate the memory of `value` and of the objects that it references.

    `value` must have no reference cycle. A long container is extrapolated from a sample, and a
    shared object is counted once per reference.
    """
    if isinstance(value, type):
        return 0
    if (buffer_size := getattr(value, "nbytes", None)) is not None:
        return int(buffer_size)
    referents = gc.get_referents(value)
    stride = len(referents) // MAX_SAMPLE_COUNT + 1
    return sys.getsizeof(value) + stride * sum(map(estimate_bytes, referents[::stride]))


@dataclass(slots=True, eq=False)
class _Entry:
    key: Hashable
    value: Any
    byte_count: int


def cache_by_size[F: Callable[..., Any]](
    max_bytes: int = DEFAULT_MAX_BYTES,
    *,
    get_size: Callable[[Any], int] | None = None,
    weak_first_argument: bool = False,
) -> Callable[[F], F]:
    """Return a decorator that memoizes a function in at most `max_bytes`.

    The `MIN_ENTRY_COUNT` most recently used entries are retained even if they exceed `max_bytes`.
    `get_size(result)` replaces the default size, which is `estimate_bytes` of arguments and result.
    With `weak_first_argument`, the cache does not keep the first argument alive.

    Every run makes about ten lookups, so a hit hashes its key once and takes no lock.
    """

    def decorate_function(function: F) -> F:
        entries: dict[Hashable, _Entry] = {}
        usage_order: OrderedDict[_Entry, None] = OrderedDict()
        lock = Lock()
        total_bytes = 0

        def insert_entry(key: Hashable, value: Any) -> Any:
            nonlocal total_bytes
            if get_size is None:
                byte_count = ENTRY_OVERHEAD_BYTES + estimate_bytes((key, value))
            else:
                byte_count = get_size(value)
            with lock:
                if key not in entries:  # another thread may have computed the same key
                    entries[key] = entry = _Entry(key, value, byte_count)
                    usage_order[entry] = None
                    total_bytes += byte_count
                while total_bytes > max_bytes and len(entries) > MIN_ENTRY_COUNT:
                    evicted, _ = usage_order.popitem(last=False)
                    del entries[evicted.key]
                    total_bytes -= evicted.byte_count
            return value

        @wraps(function)
        def get_result(*arguments: Any, **keywords: Any) -> Any:
            key = (weakref.ref(arguments[0]), arguments[1:]) if weak_first_argument else arguments
            if keywords:
                key = (key, frozenset(keywords.items()))
            try:
                entry = entries[key]
                usage_order.move_to_end(entry)
            except KeyError:
                pass
            else:
                return entry.value
            return insert_entry(key, function(*arguments, **keywords))

        return cast(F, get_result)

    return decorate_function
