"""`batchmate` with no command. It uses argparse, as Typer is too slow to come before `uciok`."""

import argparse
import contextlib
import os
import sys
from typing import NoReturn

from batchmate import __version__
from batchmate.common.errors import OptionError
from batchmate.engine.options import Options
from batchmate.uci.channel import Channel
from batchmate.uci.protocol import Protocol

FLAGS = {
    "--model": "WeightsFile",
    "--provider": "Provider",
    "--precision": "Precision",
    "--batch-size": "BatchSize",
    "--threads": "Threads",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"batchmate: {message}\n")


def speak_uci(arguments: list[str]) -> NoReturn:
    name = f"Batchmate {__version__}"
    parser = Parser(allow_abbrev=False, argument_default=argparse.SUPPRESS)
    parser.add_argument("--version", action="version", version=name)
    for flag, option in FLAGS.items():
        parser.add_argument(flag, dest=option)
    try:
        options = Options().changed(vars(parser.parse_args(arguments)))
    except OptionError as error:
        parser.error(str(error))
    with contextlib.suppress(KeyboardInterrupt):
        Protocol(Channel.take_standard_streams(), options, name).run()
    sys.stderr.flush()
    # An orderly exit would wait for, or crash under, a thread that is still inside ONNX Runtime.
    os._exit(0)
