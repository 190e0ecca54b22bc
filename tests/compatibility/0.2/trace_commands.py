"""`mantissa diff` on a trace that release 0.2 wrote, with its new ops, dtypes and numerics.

Usage: trace_commands.py MANTISSA. It needs only Python's own library.
"""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

MANTISSA = Path(sys.argv[1]).resolve()
STORED = Path(__file__).resolve().parent / "stored/trace.json"


def diff_against(other: Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([MANTISSA, "diff", STORED, other], capture_output=True, text=True, check=False)


class Commands(unittest.TestCase):
    def test_it_agrees_with_itself(self) -> None:
        self.assertEqual(diff_against(STORED).returncode, 0)

    def test_it_is_read_to_its_end(self) -> None:
        events = json.loads(STORED.read_bytes())
        events[-1]["args"]["results"][0]["fingerprint"] = "0" * 16
        with tempfile.TemporaryDirectory() as folder:
            other = Path(folder, "other.json")
            other.write_text(json.dumps(events), encoding="utf-8")
            outcome = diff_against(other)
        self.assertEqual(outcome.returncode, 1)
        self.assertIn("nearest", outcome.stdout)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[2:])
