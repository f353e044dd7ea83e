"""Splitting rows into slabs by the data's shape alone, so that sums are the same on any number of threads."""

_MOST_SLABS = 512  # four for each of 128 cores
_LEAST_COST = 2e6
_SUM_COST = 400  # of work for each element of a slab's sums, which are cleared and added up on one thread
_SUMS_SHARE = 0.02  # of X's elements, for the slabs' partial sums
_SUMS_ALLOWANCE = 1 << 19  # elements that partial sums may always take


def slab_rows(rows: int, row_elements: float, row_cost: float, sum_elements: int, multiple: int) -> int:
    """The rows in a slab, a multiple of `multiple`, where each slab has its own `sum_elements` of sums."""
    affordable = max(_SUMS_ALLOWANCE, _SUMS_SHARE * rows * row_elements) / max(sum_elements, 1)
    repaid = rows * row_cost / max(_LEAST_COST, _SUM_COST * sum_elements)
    slabs = max(1, int(min(_MOST_SLABS, repaid, max(affordable, 8))))
    # A power of two shares out evenly over most machines' cores.
    slabs = 1 << slabs.bit_length() - 1
    return -(-rows // (slabs * multiple)) * multiple
