"""Times Tilewright and other frameworks on the same files and cores. Needs Linux.

They take turns, each in a process of its own, so no idle thread pool spins. In the first round a
peer tries each of its formulations, and each answer is checked against Tilewright's; later rounds
repeat the fastest. A figure is the median over the rounds of each round's median call.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from report import US, Outcome, save_chart, table
from rows import ROWS, Row

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
RESULTS = ROOT / "target" / "peers"
# By package name.
PEERS = {
    "torch": "PyTorch",
    "onnxruntime": "ONNX Runtime",
    "jax": "JAX",
    "halide": "Halide",
    "devito": "Devito",
    "numba": "Numba",
}
# Peers get huge pages, as Tilewright does, and keep freed memory, so no call pays for page faults.
PEER_ENVIRONMENT = {
    "THP_MEM_ALLOC_ENABLE": "1",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0"
    f":glibc.malloc.trim_threshold={1 << 40}",
    # A pool of compiling processes would take cores from what is being timed.
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "JAX_PLATFORMS": "cpu",
    "JAX_CPU_ENABLE_ASYNC_DISPATCH": "false",
}


@dataclass
class Contestant:
    name: str
    command: list[str]
    environment: dict[str, str]


def parse_arguments() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(prog="benches/peers/run", description=__doc__)
    add = parser.add_argument
    add("--rows", type=re.compile, default="", metavar="REGEX", help="only the rows that match")
    add("--peers", nargs="+", choices=PEERS, default=list(PEERS), help="only these peers")
    add("--threads", type=int, default=cores, help="default: %(default)s")
    add("--rounds", type=int, default=3, help="default: %(default)s")
    add("--seconds", type=float, default=0.15, help="for each row and round; default: %(default)s")
    add("--cargo-profile", default="bench", help="`dev` builds sooner, to check answers only")
    arguments = parser.parse_args()
    if not 1 <= arguments.threads <= cores:
        parser.error(f"--threads must be 1 to {cores}, the cores that this process may use")
    if arguments.rounds < 1 or not 0 <= arguments.seconds <= 60:
        parser.error("--rounds must be at least 1, and --seconds 0 to 60")
    return arguments


def output_of(name: str, command: list[str], stdin: str, environment: dict[str, str]) -> str:
    done = subprocess.run(
        command,
        input=stdin,
        stdout=subprocess.PIPE,
        text=True,
        cwd=ROOT,
        env=os.environ | environment,
        check=False,
    )
    if done.returncode != 0:
        sys.exit(f"{name} failed with status {done.returncode}")
    return done.stdout


def build_ours(profile: str) -> Contestant:
    command = ["cargo", "build", "--package=tilewright", "--bench=peers", f"--profile={profile}"]
    messages = output_of("cargo", [*command, "--message-format=json-render-diagnostics"], "", {})
    [binary] = filter(None, (json.loads(line).get("executable") for line in messages.splitlines()))
    return Contestant(US, [binary, "--job-on-stdin"], {})


def build_ours_for_python() -> Contestant:
    """The rows that are called from Python on both sides."""
    module = ROOT / "python" / "tests" / "kernels"
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--force-reinstall", str(module)]
    output_of("pip", command, "", {"CARGO_TARGET_DIR": str(ROOT / "target")})
    return Contestant(US, [sys.executable, str(HERE / "with_tilewright.py")], PEER_ENVIRONMENT)


def compete(
    contestants: list[Contestant], rows: list[Row], folder: Path, arguments: argparse.Namespace
) -> list[Outcome]:
    """We come first, and write the answers that the others are checked against."""
    outcomes = [Outcome(row, {}, {}) for row in rows]
    samples: dict[tuple[str, str], list[float]] = {}
    for number in range(arguments.rounds):
        for who in contestants:
            print(f"round {number + 1} of {arguments.rounds}: {who.name}", file=sys.stderr)
            tasks = [
                {
                    "name": outcome.row.name,
                    "op": outcome.row.op,
                    "inputs": str(folder / outcome.row.name),
                    "answer": str(folder / f"{outcome.row.name} answer"),
                    "tolerance": outcome.row.tolerance,
                    "formulation": outcome.formulations.get(who.name),
                }
                for outcome in outcomes
            ]
            job = {"threads": arguments.threads, "seconds": arguments.seconds, "tasks": tasks}
            replies = json.loads(output_of(who.name, who.command, json.dumps(job), who.environment))
            for outcome, medians in zip(outcomes, replies, strict=True):
                if medians:
                    outcome.formulations[who.name] = min(medians, key=medians.get)
                    rounds = samples.setdefault((who.name, outcome.row.name), [])
                    rounds.append(min(medians.values()))
                    outcome.seconds[who.name] = statistics.median(rounds)
    return [outcome for outcome in outcomes if len(outcome.seconds) > 1]


def describe_setup(arguments: argparse.Namespace) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = ", ".join(f"{PEERS[peer]} {version(peer)}" for peer in arguments.peers)
    return (
        f"{model[1] if model else os.uname().machine}; threads: {arguments.threads}; "
        f"rounds: {arguments.rounds}; Cargo profile: {arguments.cargo_profile}; {versions}."
    )


def main() -> None:
    arguments = parse_arguments()
    rows = [row for row in ROWS if arguments.rows.search(row.name)]
    if not rows:
        sys.exit("\n  ".join(["no row matches; the rows are", *(row.name for row in ROWS)]))
    peers = [
        Contestant(name, [sys.executable, str(HERE / f"with_{peer}.py")], PEER_ENVIRONMENT)
        for peer, name in PEERS.items()
        if peer in arguments.peers
    ]
    ours = [build_ours(arguments.cargo_profile)]
    if any(row.op.startswith("python_") for row in rows):
        ours.append(build_ours_for_python())
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.threads])

    RESULTS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=RESULTS) as folder:
        for row in rows:
            save_file(row.inputs(np.random.default_rng(0)), Path(folder, row.name))
        outcomes = compete([*ours, *peers], rows, Path(folder), arguments)
    if not outcomes:
        sys.exit("none of these peers runs any of these rows")

    text = table(outcomes, [peer.name for peer in peers], describe_setup(arguments))
    (RESULTS / "peers.md").write_text(text, encoding="utf-8")
    # Only the whole comparison replaces the published chart.
    whole = rows == ROWS and len(peers) == len(PEERS) and arguments.cargo_profile == "bench"
    chart = (ROOT / "docs" / "img" if whole else RESULTS) / "peers.svg"
    save_chart(outcomes, chart)
    print(text, end="")
    print(f"wrote {RESULTS / 'peers.md'} and {chart}", file=sys.stderr)


if __name__ == "__main__":
    main()
