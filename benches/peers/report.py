"""The comparison as a Markdown table and an SVG chart."""

from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import matplotlib
from matplotlib.figure import Figure

from rows import ROWS, Family, Row

US = "Tilewright"


@dataclass
class Outcome:
    row: Row
    # By contestant: the median over the rounds, and the formulation that it belongs to.
    seconds: dict[str, float]
    formulations: dict[str, str]

    @property
    def fastest_peer(self) -> str:
        return min((name for name in self.seconds if name != US), key=self.seconds.__getitem__)

    @property
    def ratio(self) -> float:
        return self.seconds[self.fastest_peer] / self.seconds[US]


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    value, unit = (seconds * 1e6, "µs") if seconds < 1e-3 else (seconds * 1e3, "ms")
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}"


def ratios_by_family(outcomes: list[Outcome]) -> dict[Family, list[float]]:
    """Only the families that were run."""
    ratios = {
        family: [outcome.ratio for outcome in outcomes if outcome.row.family is family]
        for family in Family
    }
    return {family: found for family, found in ratios.items() if found}


def span(ratios: list[float]) -> str:
    return f"{min(ratios):.2f} to {max(ratios):.2f}"


def summary(outcomes: list[Outcome]) -> str:
    means = [geometric_mean(ratios) for ratios in ratios_by_family(outcomes).values()]
    families = "1 family" if len(means) == 1 else f"{len(means)} families"
    run, total = len(outcomes), len(ROWS)
    rows = f"all {total}" if run == total else f"{run} of the {total}"
    return (
        f"Geometric mean over {families} ({rows} rows, each against its fastest peer): "
        f"{geometric_mean(means):.2f}x."
    )


def markdown(lines: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def family_table(outcomes: list[Outcome]) -> str:
    lines = [["family", "rows", "geometric mean", "range"], ["---", "---:", "---:", "---:"]]
    for family, ratios in ratios_by_family(outcomes).items():
        mean = f"{geometric_mean(ratios):.2f}x"
        lines.append([family.value, str(len(ratios)), mean, span(ratios)])
    return markdown(lines)


def title(outcomes: list[Outcome]) -> str:
    families = [
        f"{family.value} {geometric_mean(ratios):.2f}x ({span(ratios)})"
        for family, ratios in ratios_by_family(outcomes).items()
    ]
    pairs = ["; ".join(families[at : at + 2]) for at in range(0, len(families), 2)]
    return "\n".join([summary(outcomes), *pairs])


def table(outcomes: list[Outcome], peers: list[str], setup: str) -> str:
    names = [US, *peers]
    lines = [
        ["row", *names, "fastest peer", "speed-up"],
        ["---", *["---:"] * len(names), "---", "---:"],
    ]
    for outcome in outcomes:
        times = [duration(outcome.seconds.get(name)) for name in names]
        fastest = f"{outcome.fastest_peer}: `{outcome.formulations[outcome.fastest_peer]}`"
        lines.append([outcome.row.name, *times, fastest, f"{outcome.ratio:.2f}x"])
    parts = [markdown(lines), family_table(outcomes), summary(outcomes), setup]
    return "\n\n".join(filter(None, parts)) + "\n"


def save_chart(outcomes: list[Outcome], path: Path) -> None:
    figure = Figure(figsize=(8, 1.8 + 0.28 * len(outcomes)), layout="constrained")
    axes = figure.subplots()
    ratios = [outcome.ratio for outcome in outcomes]
    colours = ["#2a6fb0" if ratio >= 1 else "#d9822b" for ratio in ratios]
    bars = axes.barh([outcome.row.name for outcome in outcomes], ratios, color=colours)
    labels = [f"{outcome.ratio:.2f}x {outcome.fastest_peer}" for outcome in outcomes]
    axes.bar_label(bars, labels, padding=4, fontsize=9, bbox={"color": "white", "pad": 0})
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlim(0, 1.35 * max(*ratios, 1))
    axes.set_ylim(len(outcomes) - 0.4, -0.6)
    axes.set_xlabel(f"the fastest peer's time over {US}'s; above 1, {US} is faster")
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(title(outcomes), fontsize=10)
    path.parent.mkdir(parents=True, exist_ok=True)
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": US}):
        figure.savefig(path, metadata={"Date": None})
