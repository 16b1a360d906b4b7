"""Halide's formulations: the filters of examples/images, under hand schedules and autoschedulers."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import halide as hl
import numpy as np

import halide_pipelines
from halide_pipelines import Pipeline, Size, stage, x, xi, y, yi
from rows import Inputs
from worker import Formulations, Prepared, serve

GAUSSIAN = [0.270682, 0.216745, 0.111281, 0.036633]


@dataclass
class Filter:
    out: hl.Func
    # The stages that a schedule may store: those always worth it, and those that may be.
    stored: list[hl.Func]
    optional: list[hl.Func]


def blur(image: hl.Func) -> Filter:
    third = hl.f32(1 / 3)
    across = stage((image[x - 1, y] + image[x, y] + image[x + 1, y]) * third)
    return Filter(stage((across[x, y - 1] + across[x, y] + across[x, y + 1]) * third), [], [across])


def gaussian(at: Callable[[int], hl.Expr]) -> hl.Func:
    sides = (hl.f32(GAUSSIAN[far]) * (at(-far) + at(far)) for far in [1, 2, 3])
    return stage(sum(sides, hl.f32(GAUSSIAN[0]) * at(0)))


def unsharp(image: hl.Func) -> Filter:
    down = gaussian(lambda step: image[x, y + step])
    blurred = gaussian(lambda step: down[x + step, y])
    return Filter(stage(2 * image[x, y] - blurred[x, y]), [down], [blurred])


def harris(image: hl.Func) -> Filter:
    def slope(at: Callable[[int, int], hl.Expr]) -> hl.Func:
        steps = [at(1, side) - at(-1, side) for side in [-1, 0, 1]]
        return stage((steps[0] + 2 * steps[1] + steps[2]) * hl.f32(1 / 12))

    def box_sum(of: hl.Func) -> hl.Expr:
        columns = [of[x + i, y - 1] + of[x + i, y] + of[x + i, y + 1] for i in [-1, 0, 1]]
        return columns[0] + columns[1] + columns[2]

    dx = slope(lambda along, side: image[x + along, y + side])
    dy = slope(lambda along, side: image[x + side, y + along])
    products = [stage(a[x, y] * b[x, y]) for a, b in [(dx, dx), (dy, dy), (dx, dy)]]
    xx, yy, xy = map(box_sum, products)
    out = stage(xx * yy - xy * xy - hl.f32(0.04) * (xx + yy) * (xx + yy))
    return Filter(out, [dx, dy], products)


def sliding(rows: int, all_stored: bool, of: Filter, target: hl.Target) -> None:
    """Parallel strips, with each stored stage in a ring of rows."""
    lanes = target.natural_vector_size(hl.Float(32))
    of.out.split(y, y, yi, rows).parallel(y).vectorize(x, lanes)
    for stored in of.stored + of.optional * all_stored:
        stored.store_at(of.out, y).compute_at(of.out, yi).vectorize(x, lanes)


def tiled(width: int, rows: int, all_stored: bool, of: Filter, target: hl.Target) -> None:
    """Overlapping tiles, with each stored stage computed for one tile at a time."""
    lanes = target.natural_vector_size(hl.Float(32))
    of.out.tile(x, y, xi, yi, width, rows).parallel(y).vectorize(xi, lanes)
    for stored in of.stored + of.optional * all_stored:
        stored.compute_at(of.out, x).vectorize(x, lanes)


def automatic(name: str, of: Filter, target: hl.Target) -> None:
    autoschedule(name, of.out, target)


def autoschedule(name: str, out: hl.Func, target: hl.Target, **settings: str) -> None:
    parameters = hl.AutoschedulerParams(name, {"parallelism": os.environ["HL_NUM_THREADS"]} | settings)
    hl.Pipeline(out).apply_autoscheduler(target, parameters)


def autoschedulers() -> list[str]:
    """Loads those that the package has."""
    plugins = {
        name: next(Path(hl.install_dir()).rglob(f"libautoschedule_{name.lower()}.so"), None)
        for name in ["Adams2019", "Mullapudi2016"]
    }
    for path in filter(None, plugins.values()):
        hl.load_plugin(str(path))
    return [name for name, path in plugins.items() if path]


Schedule = Callable[[Filter, hl.Target], None]


def prepare(
    define: Callable[[hl.Func], Filter], reach: int, schedule: Schedule, inputs: Inputs, threads: int
) -> Prepared:
    os.environ["HL_NUM_THREADS"] = str(threads)
    pixels, margin = inputs["image"].copy(), 0 if inputs["clamped"] else reach
    image = hl.ImageParam(hl.Float(32), 2)
    image.set_estimates([(0, size) for size in reversed(pixels.shape)])
    edged = hl.BoundaryConditions.repeat_edge(image) if inputs["clamped"] else image
    of = define(stage(edged[x + margin, y + margin]))
    out = np.zeros([size - 2 * margin for size in pixels.shape], np.float32)
    of.out.set_estimates([(0, size) for size in reversed(out.shape)])
    target = hl.get_host_target().with_feature(hl.TargetFeature.NoAsserts)
    schedule(of, target)
    compiled = of.out.compile_to_callable([image], target)
    return Prepared(partial(compiled, pixels, out), lambda: out)


Define = Callable[[hl.ImageParam, Size], Pipeline]


def prepare_pipeline(define: Define, schedule: str, inputs: Inputs, threads: int) -> Prepared:
    os.environ["HL_NUM_THREADS"] = str(threads)
    pixels = inputs["image"].copy()
    is_raw = pixels.dtype == np.uint16
    image = hl.ImageParam(hl.UInt(16) if is_raw else hl.Float(32), 2)
    image.set_estimates([(0, size) for size in reversed(pixels.shape)])
    result, schedules = define(image, (pixels.shape[1], pixels.shape[0]))
    out = np.zeros((*pixels.shape, 3), np.uint8) if is_raw else np.zeros_like(pixels)
    for dim, size in enumerate(reversed(out.shape)):
        result.set_estimate(result.args()[dim], 0, size)
        result.output_buffer().dim(dim).set_bounds(0, size)
    target = hl.get_host_target().with_feature(hl.TargetFeature.NoAsserts)
    if schedule in schedules:
        schedules[schedule](target.natural_vector_size(hl.Float(32)))
    else:
        # With its usual beam of 32, Adams2019 takes minutes over the pyramid.
        narrowed = {"beam_size": "2"} if schedule == "Adams2019" else {}
        autoschedule(schedule, result, target, **narrowed)
    compiled = result.compile_to_callable([image], target)
    return Prepared(partial(compiled, pixels, out), lambda: out)


def pipeline_formulations(define: Define, element: hl.Type) -> dict[str, Callable[..., Prepared]]:
    by_hand = define(hl.ImageParam(element, 2), (64, 64))[1]
    return {name: partial(prepare_pipeline, define, name) for name in [*by_hand, *AUTOSCHEDULERS]}


AUTOSCHEDULERS = autoschedulers()
STORAGE = [("", False), (", all stored", True)]
SCHEDULES: dict[str, Schedule] = {
    **{
        f"strips of {rows}{note}": partial(sliding, rows, all_stored)
        for rows in [32, 128]
        for note, all_stored in STORAGE
    },
    **{
        f"tiles of {width} x {rows}{note}": partial(tiled, width, rows, all_stored)
        for width, rows in [(256, 32), (1024, 16)]
        for note, all_stored in STORAGE
    },
    **{name: partial(automatic, name) for name in AUTOSCHEDULERS},
}
FORMULATIONS: Formulations = {
    define.__name__: {
        name: partial(prepare, define, reach, schedule) for name, schedule in SCHEDULES.items()
    }
    for define, reach in [(blur, 1), (unsharp, 3), (harris, 2)]
} | {
    define.__name__: pipeline_formulations(define, element)
    for define, element in [
        (halide_pipelines.pyramid, hl.Float(32)),
        (halide_pipelines.camera, hl.UInt(16)),
        (halide_pipelines.recursive, hl.Float(32)),
        (halide_pipelines.bilateral, hl.Float(32)),
    ]
}

if __name__ == "__main__":
    serve(FORMULATIONS)
