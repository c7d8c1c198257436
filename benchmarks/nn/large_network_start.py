"""How long a 400 MB Lc0 network takes to give its first answer on the CPU, and then again.

The file is made here: random weights in the shape of Lc0's largest attention networks.
"""

import gzip
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.nn.generated_networks import transformer


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.pb.gz")
        content = gzip.compress(transformer(20, 1024), compresslevel=1)
        print(f"file: {path.write_bytes(content) / 1e6:.0f} MB")
        command = [
            sys.executable,
            "-m",
            "batchmate",
            "eval",
            "-",
            "--provider",
            "cpu",
            "--model",
            path,
        ]
        for label in ("first start", "later start", "later start"):
            start = time.perf_counter()
            subprocess.run(
                command,
                input=b"startpos",
                stdout=subprocess.DEVNULL,
                env=os.environ | {"BATCHMATE_CACHE": folder},
                check=True,
            )
            print(f"{label}: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
