"""The fused pass for many outputs on dense X: two matrix products for each block of rows, with outputs in the lanes.

A block is centred into z = (x − centre, 1), in float32. Its scores are z θᵀ, and it adds zᵀ ∂loss/∂scores to the
gradient. The loss itself is taken in float64.
"""

from typing import NamedTuple

import numpy as np

from kernels_jit.linear.gradient_step import LOSS_COST, Examples
from kernels_jit.linear.losses import differentiate
from kernels_jit.linear.slabs import add_slabs, slab_rows
from kernels_jit.rows import Array, centre_row
from kernels_jit.runtime import claimed, jit, usable_threads
from kernels_jit.simd.memory import clear
from kernels_jit.simd.target import CACHE_LINE_BYTES, REGISTER_BYTES, TILE_ROWS
from kernels_jit.simd.vector import OCTET
from kernels_jit.tile.packing import aligned_empty, aligned_zeros
from kernels_jit.tile.row_tiles import PRODUCT_SPAN, group_size, product_tile

LEAST_OUTPUTS = 14  # with fewer, `gradient_step` is as fast
_LANES, _LINE = REGISTER_BYTES // 4, CACHE_LINE_BYTES // 4
_LOSS_ROWS = 2 * OCTET
_BLOCK_ROWS = TILE_ROWS * _LOSS_ROWS
_DEPTH = 96  # columns whose coefficients stay in the first-level cache
_NEGLIGIBLE = 1e-25  # a smaller derivative would make subnormal float32 products, which are very slow


class _Pass(NamedTuple):
    """`matrices` holds θᵀ, then a direction's transpose if there is one. Outputs fill so many `registers`."""

    loss: int
    centre: Array
    labels: Array
    weights: Array
    matrices: Array
    outputs: int
    registers: int


@jit("block")
def _multiply(
    registers: int, left: Array, across: int, along: int, height: int, depth: int, right: Array, out: Array
) -> None:
    """out[i] += Σ left[i × across + r × along] × right[r], for i below `height` and r below `depth`."""
    span = group_size(registers, PRODUCT_SPAN)
    for first in range(0, registers, span):
        for r in range(0, depth, _DEPTH):
            arrays, count = (left, right[r:], out), min(_DEPTH, depth - r)
            for i in range(0, height, TILE_ROWS):
                at = i * across + r * along
                product_tile(min(span, registers - first), arrays, count, at, across, along, i, first * _LANES)


@jit("block")
def _differentiate_rows(step: _Pass, first: int, count: int, scores: Array, at: int, room: Array) -> float:
    """Replace some rows of scores[0] by the loss's gradient, through a transposed copy. Returns their loss."""
    outputs, labels, weights = step.outputs, room[0], room[1]
    if count < _LOSS_ROWS:
        room[:] = 0
    for r in range(count):
        labels[r], weights[r] = step.labels[first + r], step.weights[first + r] if len(step.weights) else 1
        for m in range(len(scores)):
            row, transposed = scores[m, at + r], room[2 + m * outputs :]
            for k in range(outputs):
                transposed[k, r] = row[k]
    derivatives = room[2 : 2 + outputs]
    loss = differentiate(step.loss, derivatives, labels, weights, room[2 + outputs :])
    for r in range(count):
        row = scores[0, at + r]
        for k in range(outputs):
            row[k] = 0 if abs(derivatives[k, r]) < _NEGLIGIBLE else derivatives[k, r]
    return loss


@jit("block")
def _step_slab(
    first: int, stop: int, X: Array, step: _Pass, z: Array, scores: Array, room: Array, sums: Array
) -> float:
    size, loss = len(step.centre) + 1, 0.0
    clear(sums)
    for top in range(first, stop, _BLOCK_ROWS):
        count = min(_BLOCK_ROWS, stop - top)
        for r in range(count):
            centre_row(X, top + r, top + r + 2, step.centre, z[r])
            z[r, size - 1] = 1
        clear(scores)
        for m in range(len(scores)):
            _multiply(step.registers, z, z.shape[1], 1, count, size, step.matrices[m], scores[m])
        for r in range(0, count, _LOSS_ROWS):
            loss += _differentiate_rows(step, top + r, min(_LOSS_ROWS, count - r), scores, r, room)
        _multiply(step.registers, z, 1, z.shape[1], size, count, scores[0], sums)
    return loss


@jit("parallel")
def _step(
    queue: Array, worker: int, each: int, X: Array, step: _Pass, rooms: tuple[Array, ...], sums: Array, losses: Array
) -> None:
    z, scores, room = rooms
    for slab in claimed(queue):
        stop = min((slab + 1) * each, len(X))
        losses[slab] = _step_slab(slab * each, stop, X, step, z[worker], scores[worker], room[worker], sums[slab])


def _odd_lines(count: int) -> int:
    """Room for so many numbers in an odd number of cache lines, so that a tile's rows do not collide in the cache."""
    return (-(-count // _LINE) | 1) * _LINE


def float32_step(loss: int, examples: Examples, theta: Array, direction: Array | None = None) -> tuple[float, Array]:
    """`gradient_step`, to about seven digits."""
    (outputs, size), given = theta.shape, [theta] if direction is None else [theta, direction]
    rows, workers = len(examples.labels), usable_threads()
    height, length = -(-size // TILE_ROWS) * TILE_ROWS, _odd_lines(outputs)
    row_cost = (len(given) + 1) * size * length / 2 + outputs * LOSS_COST
    each = slab_rows(rows, size, row_cost, height * length // 2, _BLOCK_ROWS)
    losses = np.zeros(-(-rows // each))
    sums = aligned_empty((len(losses), height, length), np.float32)
    matrices = aligned_empty((len(given), size, length), np.float32)
    z = aligned_empty((workers, _BLOCK_ROWS, _odd_lines(height)), np.float32)
    scores = aligned_empty((workers, len(given), _BLOCK_ROWS, length), np.float32)
    rooms = z, scores, aligned_zeros((workers, 2 + len(given) * outputs, _LOSS_ROWS))
    with np.errstate(invalid="ignore", over="ignore"):
        z[:] = matrices[:, :, outputs:] = 0
        for transposed, matrix in zip(matrices, given, strict=True):
            transposed[:, :outputs] = matrix.T
        step = _Pass(loss, *examples[1:], matrices, outputs, -(-outputs // _LANES))
        _step.run(len(losses), rows * row_cost, each, examples.X, step, rooms, sums, losses)
        return float(losses.sum()), np.ascontiguousarray(add_slabs(sums)[:size, :outputs].T)
