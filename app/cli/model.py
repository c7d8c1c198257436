"""`batchmate model`"""

from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from batchmate.cli.shared import (
    BatchSize,
    Chess960,
    Force,
    Json,
    Model,
    Precision,
    Provider,
    notify,
    show,
)
from batchmate.common.errors import ModelError, OptionError
from batchmate.common.terminal import echo

MAX_CALIBRATION_POSITIONS = 10_000

AnyFile = Annotated[Path | None, typer.Argument(help="Network file; the same as --model.")]
File = Annotated[Path, typer.Argument(help="Network file.")]
Output = Annotated[Path, typer.Argument(help="The ONNX file to write.")]

app = typer.Typer()
group = typer.Typer(
    help="Describe, convert, quantize or prepare a network.",
    epilog="Example: batchmate model info maia-1900.pb.gz",
)
app.add_typer(group, name="model")


@group.command(epilog="Example: batchmate model info maia-1900.pb.gz")
def info(file: AnyFile = None, model: Model = None, as_json: Json = False) -> None:
    """Describe a network."""
    from batchmate.nn.network import load_network

    network = load_network(either(file, model))
    facts = {
        "path": str(network.path),
        "family": network.family,
        "sha256": network.digest,
        "weights": network.signature.weight_count,
        "precision": network.signature.precision,
    }
    if as_json:
        ports = {"inputs": network.inputs, "outputs": network.outputs}
        tensors = {side: [tensor._asdict() for tensor in ports[side]] for side in ports}
        extras = {"auxiliary_outputs": network.auxiliary, "metadata": dict(network.metadata)}
        show(facts | tensors | extras, as_json=True)
    else:
        echo(*network.describe(), sep="\n")
        show({name: facts[name] for name in ("weights", "precision", "sha256")}, as_json=False)
        for key, value in network.metadata.items():
            echo(f"{key}: {value}")


@group.command(epilog="Example: batchmate model convert maia-1900.pb.gz maia-1900.onnx")
def convert(
    file: File,
    output: Output,
    precision: Annotated[str, typer.Option(help="fp32 or fp16.")] = "fp32",
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write an Lc0 network as ONNX."""
    from batchmate.common.outputs import claim_output
    from batchmate.nn.network import blaming, load_network
    from batchmate.nn.providers.cpu_session import open_cpu_session
    from batchmate.nn.providers.runtime import in_fp16

    if precision.lower() not in ("fp32", "fp16"):
        raise OptionError(f"the precision must be fp32 or fp16, got {precision!r}")
    network = load_network(file)
    with claim_output(output, [network.path], force=force):
        with blaming(network.path):
            if network.signature.precision == "int8":
                raise ModelError("it is in int8, and already ONNX")
            source = in_fp16(network) if precision.lower() == "fp16" else network.source
            open_cpu_session(network, source).try_out()
        show(write_model(output, source), as_json=as_json)


@group.command(epilog="Example: batchmate model quantize maia-1900.pb.gz maia-1900-int8.onnx")
def quantize(
    file: File,
    output: Output,
    positions: Annotated[
        Path | None,
        typer.Option(help="Lines as for `eval`; by default the network plays games of its own."),
    ] = None,
    chess960: Chess960 = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write a network in int8, which is faster on a CPU, and report the accuracy lost."""
    from batchmate.board.formats.epd import read_positions
    from batchmate.common.outputs import claim_output
    from batchmate.nn.network import blaming, load_network
    from batchmate.nn.onnx.int8.quantize import quantize

    network, games = load_network(file), None
    if positions:
        found = read_positions(positions, chess960=chess960)
        games = list(islice(found, MAX_CALIBRATION_POSITIONS))
    with claim_output(output, filter(None, [network.path, positions]), force=force):
        with blaming(network.path):
            content, accuracy = quantize(network, games)
        show(write_model(output, content) | asdict(accuracy), as_json=as_json)


@group.command(epilog="Example: batchmate model prepare BT4.pb.gz")
def prepare(
    file: AnyFile = None,
    model: Model = None,
    provider: Provider = "tensorrt",
    precision: Precision = "auto",
    batch_size: BatchSize = 0,
    device: Annotated[list[int] | None, typer.Option(min=0, help="A GPU; may be repeated.")] = None,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Discard its engines and measured speeds first.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Do the slow part of a network's first start ahead: above all, build its TensorRT engine."""
    from batchmate.nn.evaluator import Evaluator
    from batchmate.nn.network import blaming, load_network
    from batchmate.nn.providers.start_up import discard_prepared
    from batchmate.nn.settings import check_request

    request = replace(check_request(provider, precision, batch_size, device or ()), job="play")
    network = load_network(either(file, model), batch_size)
    if rebuild:
        with blaming(network.path):
            discard_prepared(network, request)
    with Evaluator.for_job(network, request, notify) as evaluator:
        names = ("provider", "precision", "batch_size")
        show({name: getattr(evaluator, name) for name in names}, as_json=as_json)


def either(file: Path | None, model: Path | None) -> Path | None:
    if file and model:
        raise OptionError("name the network once, with or without --model")
    return file or model


def write_model(output: Path, source: Path | bytes) -> dict[str, object]:
    from batchmate.common.files import atomic_write
    from batchmate.nn.cache import content_of

    with atomic_write(output) as file:
        return {"output": str(output), "bytes": file.write(content_of(source))}
