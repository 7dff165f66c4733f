import numpy as np
import pytest

from convoy.terrain.visibility.binary_heap import pop_min_item, sift_up


@pytest.mark.parametrize("seed", range(5))
def test_binary_heap_pops_by_priority_then_item(seed):
    rng = np.random.default_rng(seed)
    array, heap, rows, priorities = np.zeros(303), 3, 203, {}
    for item, priority in rng.integers(0, [100, 6], (600, 2)).tolist():
        if priority < priorities.get(item, np.inf):
            row = int(array[rows + item]) if item in priorities else len(priorities)
            sift_up(array, heap, rows, row, (float(priority), float(item)))
            priorities[item] = priority
        while priorities and rng.random() < 0.3:
            expected = min(priorities, key=lambda key: (priorities[key], key))
            assert pop_min_item(array, heap, rows, len(priorities)) == expected
            del priorities[expected]
