"""`mantissa inspect`, and the keys that traces and `mantissa verify` gained after release 0.1.

Usage: report_commands.py MANTISSA. It needs only Python's own library.
"""

import json
import os
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

MANTISSA = Path(sys.argv[1]).resolve()


class Commands(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        header = json.dumps({"w": {"dtype": "F32", "shape": [1, 4], "data_offsets": [0, 16]}}).encode()
        values = struct.pack("<4f", 1, -70000, 1e-9, float("inf"))
        (self.folder / "w.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + values)

    def start(self, arguments: str, **variables: str) -> bytes:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("MANTISSA_")}
        environment |= {"MANTISSA_DEVICE": "cpu", **variables}
        return subprocess.check_output([MANTISSA, *arguments.split()], cwd=self.folder, env=environment)

    def test_inspect(self) -> None:
        (tensor,) = json.loads(self.start("inspect w.safetensors --json"))["tensors"]
        described = [tensor[key] for key in ("name", "stored_type", "dtype", "shape", "bytes")]
        self.assertEqual(described, ["w", "F32", "fp32", [1, 4], 16])
        values = tensor["values"]
        self.assertEqual((values["largest"], values["non_finite"]), (70000, 1))
        for name, lost in (("bf16", 0), ("fp16", 1), ("fp8_e4m3", 1), ("fp8_e5m2", 1)):
            self.assertEqual((values["overflowing"][name], values["flushed"][name]), (lost, lost))
        self.assertIsNone(json.loads(self.start("inspect w.safetensors --list --json"))["tensors"][0]["values"])

    def test_verify_reports_version_2(self) -> None:
        report = json.loads(self.start("verify --only eigen --json"))
        self.assertTrue(report["formats_of_version_2"] and report["ops_of_version_2"])
        self.assertEqual([result["mismatches_of_version_2"] for result in report["results"]], [[]])

    def test_a_traced_op_has_its_kind_and_numerics(self) -> None:
        (self.folder / "x.fvecs").write_bytes(struct.pack("<i2f", 2, 0, 2))
        self.start("search x.fvecs x.fvecs", MANTISSA_TRACE="run.json")
        events = json.loads((self.folder / "run.json").read_bytes())
        ops = [event["args"] for event in events if event.get("cat") == "op"]
        self.assertIn(("search", 1), [(op["kind"], op["numerics_version"]) for op in ops])


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[2:])
