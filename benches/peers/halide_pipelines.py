"""The pyramid, camera, recursive blur and bilateral grid of examples/images, in Halide.

The hand schedules follow the plans of Halide's own applications for such work, with some
variations. Sizes are constants, as they are in our graphs.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import halide as hl
import numpy as np

x, y, z, c, xi, yi, yo = (hl.Var(name) for name in ["x", "y", "z", "c", "xi", "yi", "yo"])
GUARD, ROUND_UP = hl.TailStrategy.GuardWithIf, hl.TailStrategy.RoundUp
# The width and the height.
Size = tuple[int, int]
# The output, and each hand schedule by name. That takes the floats in a vector.
Pipeline = tuple[hl.Func, dict[str, Callable[[int], None]]]


def stage(value: hl.Expr, *dims: hl.Var) -> hl.Func:
    result = hl.Func()
    result[dims or (x, y)] = value
    return result


def clamped(of: Any, size: Size) -> hl.Func:
    return hl.BoundaryConditions.repeat_edge(of, [(0, size[0]), (0, size[1])])


def pyramid(image: hl.ImageParam, size: Size) -> Pipeline:
    def halved(at: Callable[[int], hl.Expr]) -> hl.Expr:
        return at(-1) + 3 * (at(0) + at(1)) + at(2)

    def shrunk(fine: hl.Func) -> tuple[hl.Func, hl.Func]:
        down = stage(halved(lambda by: fine[x, 2 * y + by]))
        return down, stage(halved(lambda by: down[2 * x + by, y]) * hl.f32(1 / 64))

    def enlarged(coarse: hl.Func) -> hl.Expr:
        rows = stage(0.75 * coarse[x, y // 2] + 0.25 * coarse[x, y // 2 - 1 + 2 * (y % 2)])
        beside = hl.select(x % 2 == 0, hl.f32(rows[x // 2 - 1, y]), hl.f32(rows[x // 2 + 1, y]))
        return 0.75 * rows[x // 2, y] + 0.25 * beside

    sizes = [(-(-size[0] >> level), -(-size[1] >> level)) for level in range(7)]
    levels, downs = [stage(image[x, y])], []
    for level in range(6):
        down, coarse = shrunk(clamped(levels[level], sizes[level]))
        downs.append(down)
        levels.append(coarse)
    results = [levels[6]]
    for level in reversed(range(6)):
        fine = clamped(levels[level], sizes[level])
        detail = fine[x, y] - enlarged(clamped(levels[level + 1], sizes[level + 1]))
        boosted = detail + detail / (0.75 + 400 * detail * detail)
        results.insert(0, stage(enlarged(clamped(results[0], sizes[level + 1])) + boosted))

    def in_pairs(result: hl.Func, tail: hl.TailStrategy, lanes: int) -> None:
        result.split(x, x, xi, 2, tail).unroll(xi).vectorize(x, lanes, tail)

    def schedule(sliding: int, keeps_rows: bool, lanes: int) -> None:
        out = results[0].split(y, yo, y, 64, GUARD).parallel(yo)
        in_pairs(out, GUARD, lanes)
        for down, level in zip(downs, levels[1:]):
            level.compute_root().split(y, yo, y, 16, GUARD).parallel(yo).vectorize(x, lanes)
            if keeps_rows:
                down.compute_at(level, y).vectorize(x, lanes)
        for number, result in enumerate(results[1:6], start=1):
            in_pairs(result.align_bounds(x, 2), ROUND_UP, lanes)
            if number <= sliding:
                result.store_at(out, yo).compute_at(out, y)
            else:
                result.compute_root().parallel(y, 16, GUARD)

    return results[0], {
        f"{sliding} levels slide{note}": partial(schedule, sliding, keeps_rows)
        for sliding in [0, 1, 3]
        for note, keeps_rows in [("", False), (", rows stored", True)]
    }


MATRIX = [[400, -110, -34], [-60, 370, -54], [-8, -130, 394]]
CURVE = np.floor(255 * (np.arange(1024) / 1023) ** (1 / 2.2) + 0.5).astype(np.uint8)


def camera(image: hl.ImageParam, size: Size) -> Pipeline:
    curve = hl.Buffer(CURVE)
    raw = hl.BoundaryConditions.mirror_interior(image, [(0, size[0]), (0, size[1])])
    apart = stage(hl.mux(c, [raw[2 * x + at % 2, 2 * y + at // 2] for at in range(4)]), x, y, c)

    def colours(row: int, column: int) -> list[hl.Expr]:
        def at(down: int, across: int) -> hl.Expr:
            v, u = row + down, column + across
            return apart[x // 2 + u // 2, y // 2 + v // 2, 2 * (v % 2) + u % 2]

        own, across, down = 4 * at(0, 0), at(0, -1) + at(0, 1), at(-1, 0) + at(1, 0)
        corners = at(-1, -1) + at(-1, 1) + at(1, -1) + at(1, 1)
        found = [own, across + down, corners] if row == column else [2 * across, own, 2 * down]
        return found[::-1] if row else found

    def chosen(colour: int) -> hl.Expr:
        def in_row(row: int) -> hl.Expr:
            return hl.select(x % 2 == 0, colours(row, 0)[colour], colours(row, 1)[colour])

        return hl.select(y % 2 == 0, in_row(0), in_row(1))

    linear = [stage(chosen(colour)) for colour in range(3)]
    mixed = [sum(weight * hl.i32(of[x, y]) for weight, of in zip(row, linear)) for row in MATRIX]
    corrected = stage(hl.u16(hl.clamp(hl.mux(c, mixed) >> 10, 0, 1023)), c, x, y)
    out = stage(curve[hl.min(corrected[c, x, y], 1023)], c, x, y)
    out.bound(c, 0, 3).output_buffer().dim(0).set_bounds(0, 3).dim(1).set_stride(3)

    def schedule(vectors: int, stores: bool, lanes: int) -> None:
        out.split(y, yo, y, 32, GUARD).parallel(yo).tile(x, y, xi, yi, vectors * lanes, 2, GUARD)
        out.reorder(c, xi, yi, x, y).unroll(c).vectorize(xi).unroll(yi)
        if stores:
            apart.store_at(out, yo).compute_at(out, y).reorder(c, x, y).unroll(c)
            apart.vectorize(x, 2 * lanes, ROUND_UP)
            corrected.compute_at(out, x).reorder_storage(x, y, c).unroll(c)
            corrected.bound_extent(x, vectors * lanes).bound_extent(y, 2).vectorize(x).unroll(y)

    return out, {
        f"strips, {vectors} vectors{note}": partial(schedule, vectors, stores)
        for vectors in [2, 4]
        for note, stores in [(", inlined", False), ("", True)]
    }


def recursive(image: hl.ImageParam, size: Size) -> Pipeline:
    def down_and_up(of: Any, height: int) -> tuple[hl.Func, hl.Func]:
        mean = stage(hl.undef(hl.Float(32)))
        mean[x, 0] = of[x, 0]
        row = hl.RDom([(1, height - 1)])
        mean[x, row.x] = hl.f32(0.9) * mean[x, row.x - 1] + hl.f32(0.1) * of[x, row.x]
        back = height - 1 - row.x
        mean[x, back] = hl.f32(0.9) * mean[x, back + 1] + hl.f32(0.1) * mean[x, back]
        return mean, stage(mean[y, x])

    first = down_and_up(image, size[1])
    passes = [first, down_and_up(first[1], size[0])]

    def schedule(vectors: int, in_registers: bool, lanes: int) -> None:
        for mean, turned in passes:
            turned.compute_root().tile(x, y, x, yo, xi, yi, lanes, vectors * lanes)
            turned.vectorize(xi).parallel(yo)
            mean.compute_at(turned, yo).update(0).vectorize(x)
            for update in [1, 2]:
                along = mean.rvars(update)[0]
                mean.update(update).reorder(x, along).vectorize(x)
            if in_registers:
                turned.split(yi, y, yi, lanes).unroll(yi)
                square = mean.in_(turned).compute_at(turned, y).vectorize(x).unroll(y)
                flipped = square.in_(turned).compute_at(turned, y).reorder_storage(y, x)
                flipped.vectorize(x).unroll(y)

    return passes[1][1], {
        f"strips of {vectors} vectors{note}": partial(schedule, vectors, in_registers)
        for vectors in [2, 4]
        for note, in_registers in [("", False), (", shuffled", True)]
    }


def bilateral(image: hl.ImageParam, size: Size) -> Pipeline:
    def binomial(at: Callable[[int], hl.Expr]) -> hl.Func:
        return stage(at(-2) + at(2) + 4 * (at(-1) + at(1)) + 6 * at(0), x, y, z, c)

    last = [-(-side // 8) - 1 for side in size]
    block = hl.RDom([(-4, 8), (-4, 8)])
    pixel = hl.clamp(clamped(image, size)[8 * x + block.x, 8 * y + block.y], 0.0, 1.0)
    cells = stage(hl.f32(0), x, y, z, c)
    cells[x, y, hl.i32(2 + 10 * pixel + 0.5), c] += hl.mux(c, [pixel, hl.f32(1)])
    bins = binomial(lambda by: cells[x, y, z + by, c])
    across = binomial(lambda by: bins[hl.clamp(hl.likely(x + by), 0, last[0]), y, z, c])
    down = binomial(lambda by: across[x, hl.clamp(y + by, 0, last[1]), z, c])

    level = 2 + 10 * hl.clamp(image[x, y], 0.0, 1.0)
    low = hl.i32(level)

    def in_row(row: hl.Expr, number: hl.Expr) -> hl.Expr:
        beside = hl.min(x // 8 + 1, last[0])
        return hl.lerp(down[x // 8, row, number, c], down[beside, row, number, c], hl.f32(x % 8) / 8)

    def in_bin(number: hl.Expr) -> hl.Expr:
        below = hl.min(y // 8 + 1, last[1])
        return hl.lerp(in_row(y // 8, number), in_row(below, number), hl.f32(y % 8) / 8)

    parts = stage(hl.lerp(in_bin(low), in_bin(low + 1), level - low), x, y, c)
    out = stage(parts[x, y, 0] / parts[x, y, 1])

    def schedule(vector: int, is_by_cell: bool, _: int) -> None:
        out.split(y, yo, y, 8, GUARD).parallel(yo).vectorize(x, vector)
        across.compute_root().reorder(c, x, z, y).parallel(y).vectorize(x, vector).unroll(c)
        bins.compute_at(across, y).reorder(c, z, x, y).vectorize(x, vector).unroll(c)
        cells.compute_at(bins, y).update().reorder(c, block.x, block.y, x, y).unroll(c)
        down.compute_at(out, yo).reorder(c, x, y, z).vectorize(x, vector).unroll(c)
        if is_by_cell:
            down.reorder_storage(c, z, x, y)

    return out, {
        f"rows of cells, {vector} lanes{note}": partial(schedule, vector, is_by_cell)
        for vector in [8, 16]
        for note, is_by_cell in [("", False), (", bins together", True)]
    }
