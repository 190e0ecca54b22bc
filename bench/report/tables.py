"""Turns the JSON output of mantissa_bench into Markdown tables of ratios."""

import argparse
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import geometric_mean

from results import OURS, Contest, Results

Row = list[str]
Cell = Callable[[Contest], float | str | None]
Column = tuple[str, str, Cell]
"""Its title, the variant that it shows, and what it shows of that."""


def written(value: float | str | None) -> str:
    """Numbers get about three digits."""
    if value is None or isinstance(value, str):
        return value or "-"
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f}"


def table(header: Row, rows: Iterable[Row]) -> str:
    """The first column to the left, the others to the right. Empty if there are no rows."""
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    if len(lines) == 2:
        return ""
    widths = [max(len(line[i]) for line in lines) for i in range(len(header))]
    cells = ([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])] for line in lines)
    return "\n" + "".join(f"| {' | '.join(line)} |\n" for line in cells)


def family_table(title: str, contests: list[Contest], columns: list[Column]) -> str:
    """A row for each case. A cell has a figure for each thread count."""

    def row(case: str) -> Iterator[str]:
        yield case
        for _, variant, cell in columns:
            values = [written(cell(each)) for each in contests if (each.case, each.variant) == (case, variant)]
            is_one_name = len(set(values)) == 1 and not values[0][0].isdigit()
            yield " / ".join(values[:1] if is_one_name else values) or "-"

    cases = dict.fromkeys(contest.case for contest in contests)
    return table([title, *(column[0] for column in columns)], (list(row(case)) for case in cases))


def speed_up(contest: Contest) -> float | None:
    return contest.speed_up


def peer(contest: Contest) -> str | None:
    return contest.fastest_peer


def of_limit(contest: Contest) -> str | None:
    share = contest.ratio("peak", OURS) or contest.ratio("read", OURS)
    return f"{share:.0%}" if share else None


def time_in(unit: float) -> Cell:
    return lambda contest: contest.seconds[OURS] / unit


def ratio(numerator: str, denominator: str) -> Cell:
    return lambda contest: contest.ratio(numerator, denominator)


def speed_up_of(entrant: str) -> Cell:
    """Of one of Mantissa's other ways, over the fastest peer."""
    return lambda contest: (
        min(contest.peer_seconds.values()) / contest.seconds[entrant] if contest.peer_seconds else None
    )


def for_dtypes(*cells: tuple[str, Cell]) -> list[Column]:
    return [(title.format(dtype), dtype, cell) for dtype in ("fp32", "bf16") for title, cell in cells]


KINDS = ("random", "ascending", "descending", "tied", "bf16")
FAMILIES: list[tuple[str, str, list[Column]]] = [
    ("peak", "Peak", [("GFLOP/s", "", lambda contest: contest.rate("machine"))]),
    ("bandwidth", "Plain read", [("GB/s", "", lambda contest: contest.rate("machine"))]),
    (
        "matmul",
        "matmul (m x n x k)",
        for_dtypes(
            ("{} GFLOP/s", Contest.rate), ("Of limit", of_limit), ("Speed-up", speed_up), ("Fastest peer", peer)
        ),
    ),
    (
        "top_k",
        "top_k (rows x length)",
        [
            ("ms", "random", time_in(1e-3)),
            ("Time / read", "random", ratio(OURS, "read")),
            ("Fastest peer", "random", peer),
            *((f"Speed-up, {kind}" if kind == "random" else kind, kind, speed_up) for kind in KINDS),
        ],
    ),
    ("ops", "Op", for_dtypes(("{} µs", time_in(1e-6)), ("Speed-up", speed_up))),
    ("calls", "One call", [("ns", "", lambda contest: 1 / contest.rate()), ("Speed-up", "", speed_up)]),
    ("gpt2", "GPT-2", for_dtypes(("{} tokens/s", lambda contest: contest.rate() * 1e9), ("Speed-up", speed_up))),
    (
        "weights",
        "bf16 times Weights (m x n x k)",
        [
            ("plain, ms", "", lambda contest: contest.seconds["plain"] * 1e3),
            *(
                (f"Speed over it: {name}" if name == "tensor" else name, "", ratio("plain", name))
                for name in ("tensor", "fp8", "int8", "int4")
            ),
        ],
    ),
    ("packed", "Plain Weights against packed oneDNN", for_dtypes(("{} GFLOP/s", Contest.rate), ("Speed-up", speed_up))),
    (
        "attention",
        "Causal attention (queries x keys x size)",
        for_dtypes(("{} ms", time_in(1e-3)), ("Speed-up", speed_up)),
    ),
    (
        "search",
        "Vectors searched",
        [
            ("SearchIndex, ms", "", time_in(1e-3)),
            ("Speed-up", "", speed_up),
            *((name, "", speed_up_of(name)) for name in ("without VNNI", "unscreened", "nearest", "matmul_top_k")),
            ("Fastest peer", "", peer),
        ],
    ),
    (
        "reproducible",
        "reproducible matmul",
        for_dtypes(
            ("{} times as long, tuned", ratio("tuned fixed", "tuned free")),
            ("{} times as long, eigen", ratio("eigen fixed", "eigen free")),
        ),
    ),
    (
        "hopper",
        "Speed over plain fp32",
        [
            (name, "", ratio("fp32", name))
            for name in ("bf16 steps", "fp16 steps", "tf32 steps", "careful steps", "bf16x3", "bf16x6", "tf32x3")
        ],
    ),
    ("growth", "Ten times the rows of", [("Time", "", ratio("tenfold", "usual"))]),
    ("memory", "Memory beyond operands and results", [("MiB", "", lambda contest: max(contest.amount, 0) / 2**20)]),
]


def summary_rows(results: Results) -> Iterator[Row]:
    for kind, values in results.speed_ups().items():
        yield [kind, str(len(values)), *map(written, (geometric_mean(values), min(values), max(values)))]


def recording_rows(results: Results) -> Iterator[Row]:
    for contest in results.family("recording"):
        for name in contest.seconds:
            yield [name, written(1 / contest.rate(name))]


def finding_rows(results: Results) -> Iterator[Row]:
    """A gain within a tenth of its range holds, since two timings of the same work can differ by that much."""
    for contest in results.family("findings"):
        if not contest.least_gains:
            yield [contest.case, str(contest.threads), "no prediction", *["-"] * 4]
        for entrant, least in contest.least_gains.items():
            most = contest.most_gains.get(entrant, math.inf)
            measured = contest.seconds["before"] / contest.seconds[entrant]
            predicted = f"{least:.1f} or more" if math.isinf(most) else f"{least:.1f} to {most:.1f}"
            holds = "yes" if least / 1.1 <= measured <= most * 1.1 else "NO"
            yield [contest.case, str(contest.threads), *entrant.split(": "), predicted, written(measured), holds]


def report(results: Results) -> str:
    return (
        "".join(f"{name}: {text}\n" for name, text in results.libraries.items())
        + "\nA cell with two figures has them for one thread and for all.\n"
        + "".join(family_table(title, results.family(family), columns) for family, title, columns in FAMILIES)
        + table(["Program", "Threads", "Finding", "Change", "Predicted", "Measured", "Holds"], finding_rows(results))
        + table(["Recording", "ns"], recording_rows(results))
        + table(["Speed-up over the fastest peer", "Cases", "Geometric mean", "Least", "Most"], summary_rows(results))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the file that --benchmark_out wrote")
    sys.stdout.write(report(Results(parser.parse_args().results)))


if __name__ == "__main__":
    main()
