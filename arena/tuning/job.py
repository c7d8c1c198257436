"""`batchmate tune` as a long job. Its state is the journal of pairs, which is replayed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from batchmate.arena.client.limits import MoveLimit
from batchmate.arena.match.journal import Journal
from batchmate.arena.match.referee import MatchRules
from batchmate.arena.match.standing import PairResult, Standing
from batchmate.arena.openings import Opening, OpeningSettings
from batchmate.arena.tuning.constants import choose_constants
from batchmate.arena.tuning.games import Conditions, Trial, play_trials
from batchmate.arena.tuning.products import (
    HISTORY,
    MODEL,
    history_interval,
    rounded,
    write_history,
    write_model,
)
from batchmate.arena.tuning.spsa import Constant, Spsa, Values, usual_rate
from batchmate.cluster.pools import open_pool
from batchmate.common.errors import JobError, OptionError
from batchmate.common.job import Job, folder_job
from batchmate.common.pool import TICK_SECONDS, Pool
from batchmate.engine.options import Options, find_option
from batchmate.model.built_in import DEFAULT, network_for
from batchmate.nn.network import load_network
from batchmate.nn.settings import needs_a_gpu
from batchmate.search.parameters import choose_parameters

FORMAT_VERSION = 1
HASH_MEGABYTES = 64  # Each core has two engines, and their searches are short.
PAIRS_IN_A_GPU_TASK = 8  # Ray starts a process for each, and so the network is loaded again.
PRODUCTS = ("pairs.jsonl", HISTORY, MODEL)


@dataclass(frozen=True, kw_only=True)
class Tuning:
    model: Path | None
    names: Sequence[str]  # as NAME or NAME:STEP; none means all
    options: Mapping[str, str]  # for both sides; a tuned constant's is its start
    limit: MoveLimit
    pairs: int
    rate: float | None
    openings: OpeningSettings  # whose seed draws the steps' signs too
    rules: MatchRules

    def settings(self) -> dict[str, object]:
        settings = asdict(self.openings) | asdict(self.rules)
        del settings["book"], settings["timeout"]
        own = {"names": self.names, "options": self.options, "pairs": self.pairs, "rate": self.rate}
        return settings | own | {"limit": str(self.limit)}


class Tuned(NamedTuple):
    starts: Values
    values: Values
    standing: Standing
    model: Path | None


def tune(
    tuning: Tuning,
    output: Path,
    *,
    cluster: str | None = None,
    workers: int | None = None,
    force: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Tuned:
    given = {find_option(name).name: value for name, value in tuning.options.items()}
    if "WeightsFile" in given:
        raise OptionError("give the network as --model")
    options = Options().changed(given)
    network = load_network(tuning.model or network_for(output, force=force), options["BatchSize"])
    chosen = options.chosen_parameters()
    gpu = needs_a_gpu(options["Provider"], network_suits_one=network.suits_a_gpu)
    opening_of = tuning.openings.load()
    inputs = [network.path, *filter(None, [tuning.openings.book])]
    with folder_job(
        "tune", output, settings=tuning.settings(), inputs=inputs, products=PRODUCTS, force=force
    ) as job:
        journal = Journal(job)
        state = job.state
        if not state:
            starts = choose_parameters(network.family, network.metadata, chosen, on_cpu=not gpu)
            constants = choose_constants(
                tuning.names,
                starts,
                on_clock=bool(tuning.limit.tc),
                has_moves_left=network.encoding.predicts_moves_left,
            )
            rate = tuning.rate or usual_rate(tuning.pairs)
            state = {"version": FORMAT_VERSION, "constants": constants, "rate": rate}
        spsa, standing = restore(job, state, tuning), Standing()

        def count(pair: PairResult) -> None:
            spsa.record(pair.number, sum(pair.half_points) - 2)
            standing.add(pair)
            progress(standing.games // 2, tuning.pairs)

        for pair in journal:
            count(pair)
        if spsa.playable():
            # Each node of a cluster has the built-in network, wherever it is installed.
            shared = [] if network.path.samefile(DEFAULT) else [network.path.absolute()]
            both = {"Hash": str(HASH_MEGABYTES), "WeightsFile": str(shared[0]) if shared else ""}
            conditions = Conditions(tuple((both | given).items()), tuning.limit, tuning.rules)
            with open_pool(
                cluster, workers, threads=options["Threads"], gpu=gpu, shared=shared
            ) as pool:
                together = PAIRS_IN_A_GPU_TASK if cluster and gpu else 1
                work = partial(play_trials, conditions)
                for pair in play_the_rest(spsa, pool, work, opening_of, together):
                    if not job.state:  # Not sooner, so that a mistyped command bars no other.
                        job.save(state)
                    journal.append(pair)
                    count(pair)
                    if standing.games // 2 % history_interval(spsa) == 0:
                        write_history(spsa, output)
        write_history(spsa, output)
        values = rounded(spsa.history[-1])
        return Tuned(
            spsa.history[0], values, standing, write_model(network.path, chosen | values, output)
        )


def restore(job: Job, state: Mapping[str, Any], tuning: Tuning) -> Spsa:
    """A run keeps the starts, steps and rate that it began with, though an upgrade changes them."""
    try:
        if state["version"] > FORMAT_VERSION:
            raise JobError(f"{job.folder} is a later Batchmate's; upgrade to go on with it")
        constants = [Constant(*fields) for fields in state["constants"]]
        return Spsa(constants, tuning.pairs, state["rate"], tuning.openings.seed)
    except (KeyError, TypeError):
        raise JobError(f"the record in {job.folder} is damaged; choose another output") from None


def play_the_rest(
    spsa: Spsa,
    pool: Pool,
    work: Callable[[Sequence[Trial]], list[PairResult]],
    opening_of: Callable[[int], Opening],
    together: int,
) -> Iterator[PairResult]:
    """Yield pairs as they finish. The caller records each in `spsa`, which frees later ones."""
    running: dict[Future[list[PairResult]], list[int]] = {}
    while playable := spsa.playable():
        taken = {number for numbers in running.values() for number in numbers}
        free = [number for number in playable if number not in taken]
        while free and len(running) < pool.size:
            numbers, free = free[:together], free[together:]
            trials = [Trial(number, opening_of(number), spsa.sides(number)) for number in numbers]
            running[pool.submit(work, trials)] = numbers
        for future in wait(running, TICK_SECONDS, FIRST_COMPLETED).done:
            del running[future]
            yield from future.result()
