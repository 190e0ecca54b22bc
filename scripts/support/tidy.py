"""Runs clang-tidy on each file of a configured build folder, on all cores."""

import argparse
import functools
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
ANALYZER_OPTIONS = [f"--extra-arg={word}" for word in ("-Xclang", "-analyzer-config", "-Xclang", "max-nodes=30000")]
QUICK_OPTIONS = ["--checks=-clang-analyzer-*,-bugprone-suspicious-include"]

TESTS = Path(__file__).resolve().parents[2] / "tests"

# From version 21 on it does not search the system's headers, which makes it several times as fast.
CLANG_TIDY = "clang-tidy-22"
# It reads only those precompiled headers that its own version made.
CLANG = "clang++-22"

# For omp.h. Debian's packages with Clang's own exclude each other.
GCC_HEADERS = subprocess.run(["g++", "-print-file-name=include"], capture_output=True, text=True, check=True).stdout
CLANG_OPTIONS = ["-Wno-unknown-warning-option", f"-idirafter{GCC_HEADERS.strip()}"]

# CMake's name for a header to precompile. It is compiled through a source with this name and ".cxx".
PRECOMPILED = "cmake_pch.hxx"

Command = dict[str, str]


def with_output(command: Command, output: str) -> list[str]:
    words = shlex.split(command["command"])
    words[words.index("-o") + 1] = output
    return words


def units(command: Command, is_deep: bool) -> list[Command]:
    """A *batch* is a file in which CMake includes a folder's sources. Only tests stay together, to save time.

    Users compile each of the other sources alone, where a neighbour cannot make up for a missing include.
    """
    file = Path(command["file"])
    if file.parent.name != "Unity":
        return [command]
    sources = re.findall(r'#include "(.+)"', file.read_text(encoding="utf-8"))
    if not sources:
        sys.exit(f"{file}: found no source in this batch")
    if not is_deep and all(Path(source).is_relative_to(TESTS) for source in sources):
        return [command]
    start = command["command"].removesuffix(f"-c {file}") + "-x c++ -c "  # The simulator reads .cu files as C++.
    return [command | {"file": source, "command": start + source} for source in sources]


@functools.cache
def file_digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def fingerprint(commands: list[Command], options: list[str]) -> str:
    """Of all that decides a file's findings: its commands, what they include, and the checks."""
    settings = [folder / ".clang-tidy" for folder in Path(commands[0]["file"]).parents]
    inputs = [Path(__file__), *filter(Path.exists, settings)]
    digest = hashlib.sha256(str(options).encode())
    for command in commands:
        digest.update(command["command"].encode())
        listing = subprocess.run(
            [*with_output(command, "-"), "-M"], cwd=command["directory"], capture_output=True, text=True, check=False
        )
        digest.update(listing.stderr.encode())
        inputs += [Path(command["directory"], name) for name in shlex.split(listing.stdout.replace("\\\n", ""))[1:]]
    digest.update(b"".join(map(file_digest, inputs)))
    return digest.hexdigest()


def precompile(command: Command) -> None:
    """Clang's driver takes HEADER.pch for `-include HEADER`."""
    output = command["file"].removesuffix(".cxx") + ".pch"
    Path(output).unlink(missing_ok=True)
    words = [CLANG, *with_output(command, output)[1:], *CLANG_OPTIONS, "-fpch-instantiate-templates"]
    subprocess.run(words, cwd=command["directory"], check=True)


def findings(database: Path, commands: list[Command], options: list[str]) -> str:
    """Empty if the file is clean. That is remembered until something changes."""
    file = commands[0]["file"]
    stamp = database / fingerprint(commands, options)
    if stamp.exists():
        return ""
    extras = [*options, *(f"--extra-arg={word}" for word in CLANG_OPTIONS)]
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
    parser.add_argument("--deep", action="store_true", help="also run the static analyzer")
    arguments = parser.parse_args()
    options = ANALYZER_OPTIONS if arguments.deep else QUICK_OPTIONS

    commands: list[Command] = json.loads((arguments.build / "compile_commands.json").read_text(encoding="utf-8"))
    commands = [entry for entry in commands if not any(repeat in entry["command"] for repeat in REPEATS)]
    commands = [unit for entry in commands for unit in units(entry, arguments.deep)]
    for entry in commands:
        entry["command"] = re.sub(
            r" -f(sched|vect-)\S+", "", entry["command"]
        )  # Clang does not know these of g++'s options.
    database: Path = arguments.build / "tidy"
    database.mkdir(exist_ok=True)
    (database / "compile_commands.json").write_text(json.dumps(commands), encoding="utf-8")

    headers = [command for command in commands if PRECOMPILED in command["file"]]
    by_file: dict[str, list[Command]] = {}
    for command in commands:
        if command not in headers and any(part in command["file"] for part in arguments.only or [""]):
            by_file.setdefault(command["file"], []).append(command)
    if not by_file:
        sys.exit(f"No file of {arguments.build} matches {' or '.join(arguments.only)}")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(precompile, headers))
        reports = [
            report
            for report in pool.map(lambda entries: findings(database, entries, options), by_file.values())
            if report
        ]
    if reports:
        sys.exit("".join(reports))


if __name__ == "__main__":
    main()
