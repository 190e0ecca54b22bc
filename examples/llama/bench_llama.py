"""Times examples/llama and llama.cpp in turns, at equal bits for each weight, and gives both perplexities.

Without llama.cpp, it shows what `reproducible` and a trace cost in decoding.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

PROMPT_TOKENS, DECODED_TOKENS, WINDOW = 512, 128, 512
POLICIES = {"F16": "bf16", "Q8_0": "bf16,weights=int8", "Q4_0": "bf16,weights=int4"}


def output_of(*command: object, given: str = "", **variables: str) -> str:
    done = subprocess.run(
        list(map(str, command)),
        input=given,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout + done.stderr


def numbers(pattern: str, text: str) -> list[float]:
    return [float(found) for found in re.findall(pattern, text)]


@dataclass(frozen=True)
class Ours:
    program: Path
    model: Path
    policy: str

    def speed(self, phase: str, prompt: int, tokens: int, threads: int, **variables: str) -> float:
        """As in llama-bench, a run that is not timed comes first."""
        text = output_of(
            *(self.program, "--model", self.model, "--tokens", tokens, "--ignore-end", "--warm-up"),
            given=" ".join(map(str, range(1000, 1000 + prompt))),
            MANTISSA_POLICY=self.policy,
            MANTISSA_NUM_THREADS=str(threads),
            **variables,
        )
        return numbers(phase + r".* (\S+) tokens/s", text)[0]

    def decoding_speed(self, threads: int, **variables: str) -> float:
        """As in llama-bench, decoding starts from an empty cache."""
        return self.speed("decoding", 1, DECODED_TOKENS + 1, threads, **variables)

    def speeds(self, threads: int) -> tuple[float, float]:
        return self.speed("prompt", PROMPT_TOKENS, 1, threads), self.decoding_speed(threads)

    def perplexity(self, text: Path) -> float:
        front = (sys.executable, Path(__file__).with_name("llama.py"), "--program", self.program, "--model", self.model)
        return numbers(
            r"perplexity +(\S+)",
            output_of(*front, "--perplexity", text, "--context", WINDOW, MANTISSA_POLICY=self.policy),
        )[0]


@dataclass(frozen=True)
class Theirs:
    programs: Path
    model: Path

    def speeds(self, threads: int) -> tuple[float, float]:
        """Each is the better of those with and without its flash attention."""
        sizes = ("-p", PROMPT_TOKENS, "-n", DECODED_TOKENS, "-t", threads, "-r", 1, "-fa", "0,1")
        found = numbers(
            r'"avg_ts": ([\d.]+)', output_of(self.programs / "llama-bench", "-m", self.model, *sizes, "-o", "json")
        )
        return max(found[0::2]), max(found[1::2])

    def perplexity(self, text: Path) -> float:
        return numbers(
            r"PPL = (\S+)",
            output_of(
                self.programs / "llama-perplexity", "-m", self.model, "-f", text, "-c", WINDOW, "-t", os.cpu_count()
            ),
        )[0]


def print_comparison(arguments: argparse.Namespace) -> None:
    print(
        "| Policy | llama.cpp | Prompt tokens/s | Speed-up | Decoding tokens/s | Speed-up | Perplexity | llama.cpp's |"
        "\n|---|---|--:|--:|--:|--:|--:|--:|"
    )
    for name, policy in POLICIES.items():
        with tempfile.TemporaryDirectory() as folder:
            both = Ours(arguments.program, arguments.model, policy), Theirs(arguments.llama_cpp, Path(folder, "gguf"))
            output_of(arguments.llama_cpp / "llama-quantize", arguments.gguf, both[1].model, name)
            runs = [
                [[each.speeds(threads) for each in both] for _ in range(arguments.rounds)]
                for threads in arguments.threads
            ]
            cells = [f"`{policy}`", name]
            for phase in (0, 1):
                medians = [[median(turn[who][phase] for turn in turns) for who in (0, 1)] for turns in runs]
                cells += [
                    " / ".join(f"{ours:.0f}" for ours, _ in medians),
                    " / ".join(f"{ours / theirs:.2f}" for ours, theirs in medians),
                ]
            cells += [f"{each.perplexity(arguments.text):.2f}" if arguments.text else "-" for each in both]
        print(f"| {' | '.join(cells)} |", flush=True)


def cost_medians(ours: Ours, threads: int, rounds: int) -> list[float]:
    """The decoding speeds of the policy alone, under `reproducible`, and with a trace."""
    reproducible = replace(ours, policy=f"{ours.policy},reproducible")
    with tempfile.TemporaryDirectory() as folder:
        turns = [
            (
                ours.decoding_speed(threads),
                reproducible.decoding_speed(threads),
                ours.decoding_speed(threads, MANTISSA_TRACE=f"{folder}/{turn}.trace"),
            )
            for turn in range(rounds)
        ]
    return [median(speeds) for speeds in zip(*turns, strict=True)]


def print_costs(arguments: argparse.Namespace) -> None:
    print("| Policy | Times as long under `reproducible` | With a trace |\n|---|--:|--:|")
    for policy in ("fp32", *POLICIES.values()):
        ours = Ours(arguments.program, arguments.model, policy)
        runs = [cost_medians(ours, threads, arguments.rounds) for threads in arguments.threads]
        cells = [" / ".join(f"{speeds[0] / speeds[way]:.2f}" for speeds in runs) for way in (1, 2)]
        print(f"| `{policy}` | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, required=True, help="the built example")
    parser.add_argument("--model", type=Path, required=True, help="a Hugging Face folder")
    parser.add_argument("--gguf", type=Path, help="the same model, as llama.cpp converts it to F16")
    parser.add_argument("--llama-cpp", type=Path, help="the folder with llama.cpp's programs")
    parser.add_argument("--text", type=Path, help="for the perplexities")
    parser.add_argument("--threads", type=int, nargs="+", default=sorted({1, os.cpu_count() or 1}))
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if (arguments.gguf is None) != (arguments.llama_cpp is None):
        parser.error("--gguf and --llama-cpp need each other")
    if arguments.text and not arguments.llama_cpp:
        parser.error("--text needs --gguf and --llama-cpp")
    (print_comparison if arguments.llama_cpp else print_costs)(arguments)


if __name__ == "__main__":
    main()
