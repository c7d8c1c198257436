"""`batchmate doctor`"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from batchmate.cli.shared import BatchSize, Json, Precision, notify, show
from batchmate.common.terminal import echo

if TYPE_CHECKING:
    from batchmate.nn.doctor import Diagnosis, Finding

app = typer.Typer()


@app.command(epilog="Example: batchmate doctor --model BT4.pb.gz")
def doctor(
    model: Annotated[Path | None, typer.Option(help="By default a small random network.")] = None,
    precision: Precision = "auto",
    batch_size: BatchSize = 0,
    as_json: Json = False,
) -> None:
    """Run each provider, and say how fast it is or what it lacks."""
    from batchmate import __version__
    from batchmate.nn.doctor import diagnose

    diagnosis = diagnose(model, precision, batch_size, notify)
    diagnosis.versions["batchmate"] = __version__
    if as_json:
        show(asdict(diagnosis), as_json=True)
    else:
        print_diagnosis(diagnosis)


def print_diagnosis(diagnosis: "Diagnosis") -> None:
    for name, version in diagnosis.versions.items():
        echo(f"{name}: {version}")
    echo("NVIDIA cards:", "; ".join(diagnosis.cards) or "none found")
    echo("WebGPU adapters:", "; ".join(diagnosis.adapters) or "none found")
    echo("NVIDIA libraries loaded:", *diagnosis.libraries or ["none"], sep="\n  ")
    echo("model:", diagnosis.model)
    for provider, finding in diagnosis.providers.items():
        print_finding(provider, finding)


def print_finding(provider: str, finding: "Finding") -> None:
    if finding.works:
        echo(f"{provider}: works, in {finding.precision}")
    else:
        echo(f"{provider}: does not work: {finding.error}")
    for detail in finding.details:
        echo(f"  {detail}")
    for size, rate in finding.positions_per_second.items():
        echo(f"  batch size {size}: {rate} positions a second")
    if finding.install:
        echo(f"  to install: {finding.install}")
