"""Writes the tables that are too long for the manual as CSV files, in the form of those in docs/results."""

import argparse
import csv
from collections.abc import Iterator
from pathlib import Path

from results import Contest, Results
from tables import FAMILIES, Column, Row, written

LONG_FAMILIES = ("matmul", "top_k", "ops", "reproducible")


def rows(contests: list[Contest], columns: list[Column]) -> Iterator[Row]:
    """A row for each case and thread count. A cell is empty if the run left its variant out."""
    found = {(each.case, each.threads, each.variant): each for each in contests}
    for case in dict.fromkeys(each.case for each in contests):
        for threads in sorted({each.threads for each in contests if each.case == case}):
            cells = ((found.get((case, threads, variant)), cell) for _, variant, cell in columns)
            yield [case, str(threads), *(written(cell(contest)) if contest else "" for contest, cell in cells)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the file that --benchmark_out wrote")
    parser.add_argument("folder", type=Path, help="for the CSV files")
    arguments = parser.parse_args()
    results = Results(arguments.results)
    arguments.folder.mkdir(exist_ok=True)
    for family, title, columns in FAMILIES:
        if family in LONG_FAMILIES and (contests := results.family(family)):
            header = [
                title,
                "Threads",
                *(name if variant in name else f"{name}, {variant}" for name, variant, _ in columns),
            ]
            with (arguments.folder / f"{family}.csv").open("w", encoding="utf-8", newline="") as file:
                csv.writer(file, lineterminator="\n").writerows([header, *rows(contests, columns)])


if __name__ == "__main__":
    main()
