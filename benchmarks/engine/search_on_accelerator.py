"""SIMULATED: how busy the search keeps a device that takes a set time for each batch."""

import argparse
import time

from batchmate.board.game import Game
from batchmate.engine.bench import POSITIONS
from batchmate.engine.clock import Budget
from batchmate.engine.limits import Control
from batchmate.engine.search_run import SearchRun
from batchmate.engine.workers import Workers
from batchmate.nn.network import Network, load_network
from batchmate.search.parameters import choose_parameters
from batchmate.search.search import Search
from benchmarks.nn.simulated_accelerator import SimulatedAccelerator

SETTLING, MEASURED = 1.0, 2.0


def busy_share(network: Network, fen: str, batch_size: int, seconds: float) -> float:
    accelerator = SimulatedAccelerator(network, batch_size=batch_size, seconds=seconds)
    workers = Workers(accelerator.sessions(1))
    search = Search(512, choose_parameters(network.family, network.metadata, {}), resident=True)
    search.start(Game(fen))
    start = time.perf_counter()
    run = SearchRun(search, Control(), Budget(deadline=SETTLING + MEASURED), prune=False)
    run.serve(workers, search.lines)
    workers.close()
    if run.error:
        raise run.error
    return accelerator.devices[0].busy_share(start + SETTLING, start + SETTLING + MEASURED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a network, whose family's encoding is used")
    network = load_network(parser.parse_args().model)
    for batch_size, seconds in [(16, 0.0008), (256, 0.0013), (1024, 0.003)]:
        shares = [f"{busy_share(network, fen, batch_size, seconds):.1%}" for fen in POSITIONS[:3]]
        print(f"simulated, batch {batch_size} in {1000 * seconds:g} ms: busy", *shares)


if __name__ == "__main__":
    main()
