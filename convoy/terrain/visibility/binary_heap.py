"""The priority queue of a search: an indexed binary min-heap in a float array.

Row k is the priority and the item at `array[heap + 2 * k]`, and `array[rows + item]` is the item's
row. The lower item wins a tie. The caller tracks the size.
"""

from convoy.jit import Vector, jit_inline

type HeapEntry = tuple[float, float]


@jit_inline
def _get_entry(array: Vector, heap: int, row: int) -> HeapEntry:
    return array[heap + 2 * row], array[heap + 2 * row + 1]


@jit_inline
def _set_entry(array: Vector, heap: int, rows: int, row: int, entry: HeapEntry) -> None:
    array[heap + 2 * row], array[heap + 2 * row + 1] = entry
    array[rows + int(entry[1])] = row


@jit_inline
def sift_up(array: Vector, heap: int, rows: int, row: int, entry: HeapEntry) -> None:
    """Store `entry`. `row` is the size to insert an item, or its row to decrease its priority."""
    while row and entry < _get_entry(array, heap, (row - 1) >> 1):
        _set_entry(array, heap, rows, row, _get_entry(array, heap, (row - 1) >> 1))
        row = (row - 1) >> 1
    _set_entry(array, heap, rows, row, entry)


@jit_inline
def pop_min_item(array: Vector, heap: int, rows: int, size: int) -> int:
    """Remove and return the item with the minimum priority."""
    min_item, last_row, row = int(array[heap + 1]), size - 1, 0
    while 2 * row + 1 < last_row:
        child = 2 * row + 1
        if child + 1 < last_row:
            child += _get_entry(array, heap, child + 1) < _get_entry(array, heap, child)
        _set_entry(array, heap, rows, row, _get_entry(array, heap, child))
        row = child
    sift_up(array, heap, rows, row, _get_entry(array, heap, last_row))
    return min_item
