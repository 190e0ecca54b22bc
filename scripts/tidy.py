"""Runs clang-tidy on each file of a configured build folder, on all cores."""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Some files are compiled once for each kernel set. The three sets that are left hold every line of them.
REPEATS = ("_emulated.dir/", "_avx512.dir/")

# With its default budget, the analyzer spends most of the run on a few long templates.
ANALYZER_BUDGET = ["-Xclang", "-analyzer-config", "-Xclang", "max-nodes=30000"]

# From version 21 on it does not search the system's headers, which makes it several times as fast.
CLANG_TIDY = "clang-tidy-22"

# For omp.h. Debian's packages with Clang's own exclude each other.
GCC_HEADERS = subprocess.run(["g++", "-print-file-name=include"], capture_output=True, text=True, check=True).stdout

Command = dict[str, str]


def fingerprint(commands: list[Command]) -> str:
    """Of all that decides a file's findings: its commands, what they include, and the checks."""
    digest = hashlib.sha256(Path(__file__).read_bytes())
    for folder in Path(commands[0]["file"]).parents:
        if (folder / ".clang-tidy").exists():
            digest.update((folder / ".clang-tidy").read_bytes())
    for command in commands:
        words = shlex.split(command["command"])
        words[words.index("-o") + 1] = "-"
        digest.update(command["command"].encode())
        digest.update(
            subprocess.run([*words, "-E", "-C"], cwd=command["directory"], capture_output=True, check=False).stdout
        )
    return digest.hexdigest()


def findings(database: Path, commands: list[Command]) -> str:
    """Empty if the file is clean. That is remembered until something changes."""
    file = commands[0]["file"]
    stamp = database / fingerprint(commands)
    if stamp.exists():
        return ""
    extras = [
        f"--extra-arg={word}"
        for word in ("-Wno-unknown-warning-option", f"-idirafter{GCC_HEADERS.strip()}", *ANALYZER_BUDGET)
    ]
    result = subprocess.run(
        [CLANG_TIDY, "--quiet", "-p", str(database), *extras, file], capture_output=True, text=True, check=False
    )
    if result.returncode != 0:
        return result.stdout or result.stderr or f"{file}: clang-tidy failed\n"
    stamp.touch()
    return ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("only", nargs="*", help="parts of paths; without them, all files")
    arguments = parser.parse_args()

    commands: list[Command] = json.loads((arguments.build / "compile_commands.json").read_text(encoding="utf-8"))
    commands = [entry for entry in commands if not any(repeat in entry["command"] for repeat in REPEATS)]
    for entry in commands:
        entry["command"] = re.sub(r" -fsched\S+", "", entry["command"])  # Clang does not know these of g++'s options.
    database: Path = arguments.build / "tidy"
    database.mkdir(exist_ok=True)
    (database / "compile_commands.json").write_text(json.dumps(commands), encoding="utf-8")

    by_file: dict[str, list[Command]] = {}
    for command in commands:
        if any(part in command["file"] for part in arguments.only or [""]):
            by_file.setdefault(command["file"], []).append(command)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        reports = [
            report for report in pool.map(lambda entries: findings(database, entries), by_file.values()) if report
        ]
    if reports:
        sys.exit("".join(reports))


if __name__ == "__main__":
    main()
