"""Times one peer on the job that compare.py gives on standard input. main.rs does the same for us.

The answer on standard output has, for each task, the median seconds of each formulation.
"""

import json
import statistics
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load_file, save_file

from rows import Array, Inputs


class Prepared(NamedTuple):
    """A formulation with its inputs converted and its output allocated."""

    run: Callable[[], object]
    result: Callable[[], Array]


# For each op, the ways to write it. Each takes the inputs and a thread count.
Formulations = Mapping[str, Mapping[str, Callable[[Inputs, int], Prepared]]]


def disagreement(theirs: Array, ours: Array, tolerance: float) -> str | None:
    if (theirs.dtype, theirs.shape) != (ours.dtype, ours.shape):
        return f"{theirs.dtype} {theirs.shape} against our {ours.dtype} {ours.shape}"
    # Comparing bits first is many times faster than arithmetic on halves.
    bits = f"u{ours.itemsize}"
    differ = theirs.view(bits) != ours.view(bits)
    error = np.abs(theirs[differ].astype(np.float32) - ours[differ]).max(initial=0)
    return None if error <= tolerance else f"off by {error}, where {tolerance} is allowed"


def times(run: Callable[[], object], seconds: float, at_least: int) -> list[float]:
    taken: list[float] = []
    deadline = perf_counter() + seconds
    while len(taken) < at_least or perf_counter() < deadline:
        started = perf_counter()
        run()
        taken.append(perf_counter() - started)
    return taken


def measure(
    formulations: Formulations, job: dict[str, Any], task: dict[str, Any]
) -> dict[str, float]:
    """The first round checks and times every formulation. Later ones name the fastest."""
    if task["op"] not in formulations:
        return {}
    inputs, first_round = load_file(task["inputs"]), task["formulation"] is None
    answer = Path(task["answer"])
    ours = load_file(answer)["answer"] if first_round and answer.exists() else None
    medians: dict[str, float] = {}
    for name, prepare in formulations[task["op"]].items():
        if not first_round and name != task["formulation"]:
            continue
        run, result = prepare(inputs, job["threads"])
        run()
        if ours is not None and (why := disagreement(result(), ours, task["tolerance"])):
            sys.exit(f"{task['name']}: the answer of `{name}` is {why}")
        if not answer.exists():
            save_file({"answer": result()}, answer)
        warm_up = times(run, job["seconds"] / 4, at_least=1)
        hopeless = medians and min(warm_up) > 2 * min(medians.values())
        medians[name] = statistics.median(warm_up if hopeless else times(run, job["seconds"], 3))
        del run, result  # Its threads must be gone before the next one starts.
    return medians


def serve(formulations: Formulations) -> None:
    job = json.load(sys.stdin)
    # Halide prints its warnings.
    with redirect_stdout(sys.stderr):
        medians = [measure(formulations, job, task) for task in job["tasks"]]
    json.dump(medians, sys.stdout)
