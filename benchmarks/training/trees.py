"""Tree models against a fitted material count, with their time and memory.

python -m benchmarks.training.trees TRAINING... --validation HELD_OUT [--flags="--kind gbdt"]...
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile


def train(data: list[str], flags: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "batchmate", "train", "--json", "--output", folder]
        with subprocess.Popen([*command, *data, *flags.split()], stdout=subprocess.PIPE) as process:
            printed = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("train failed")
    figures = json.loads(printed)
    error, material = figures["value_error"], figures["material_error"]
    print(f"{flags}: {figures['positions']} positions, {figures['nodes']} nodes")
    print(f"  {usage.ru_utime + usage.ru_stime:.0f} CPU seconds, {usage.ru_maxrss >> 10} MiB")
    print(f"  error {error:.4f}, material's {material:.4f}: {error / material:.2f} (mark: below 1)")
    print(f"  ONNX differs from XGBoost by {figures['export_error']:.1e} (mark 1e-4)", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("training", nargs="+")
    parser.add_argument("--validation", required=True)
    parser.add_argument("--flags", action="append")
    given = parser.parse_args()
    for flags in given.flags or ("--kind gbdt", "--kind forest"):
        train([*given.training, "--validation-data", given.validation], flags)


if __name__ == "__main__":
    main()
