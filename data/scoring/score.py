"""Sends labelled positions through an evaluator, and reports how the network did."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from batchmate.common.errors import DataError
from batchmate.data.binpack.chunks import OnDamage
from batchmate.data.files.sets import DataSet
from batchmate.data.scoring.rescoring import check_request, open_rescoring
from batchmate.data.scoring.sessions import NETWORK_ALONE, Scorer, ScoringMethod, SessionScorer
from batchmate.data.scoring.settings import ScoringSettings
from batchmate.data.scoring.tally import Figures, Tally
from batchmate.data.scoring.tasks import ScoringCursor, SlicePlanner
from batchmate.data.scoring.units import measure_units
from batchmate.nn.evaluator import Evaluator


def score(
    evaluator: Evaluator | Scorer,
    sets: Sequence[DataSet],
    settings: ScoringSettings,
    output: Path | None = None,
    *,
    threads: int = 1,
    method: ScoringMethod = NETWORK_ALONE,
    force: bool = False,
    on_damage: OnDamage | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Figures:
    """With `output`, also write rescored data, going on from wherever an earlier call stopped.

    `threads` and `method` are for an `Evaluator`, as a `Scorer` has its own.
    """
    total_bytes, positions = sum(each.size for each in sets), 0
    if output:
        check_request(sets, settings, output)
    measure_units({"data_sets": sets}, None if force else output, skip_damage=bool(on_damage))
    with ExitStack() as stack:
        if isinstance(evaluator, Scorer):
            scorer = evaluator
        else:
            scorer = stack.enter_context(closing(SessionScorer(evaluator, threads, method)))
        planner = SlicePlanner(sets, settings, scorer.identity.batch_size, on_damage)
        if output is None:
            tally, cursor = Tally(sets, settings, None), ScoringCursor()
            consume = tally.add
        else:
            network = scorer.identity._asdict()
            job = stack.enter_context(open_rescoring(sets, settings, output, network, force=force))
            tally, cursor, consume = job.tally, job.cursor, job.add
        earlier, began = sum(tally.scored()), time.perf_counter()
        tasks = planner.tasks(cursor, tally.scored())
        for task in stack.enter_context(closing(scorer.evaluated(tasks))):
            consume(task)
            positions += len(task.piece.rows)
            if settings.limit:
                progress(earlier + positions, settings.limit)
            else:
                progress(task.bytes_done, total_bytes)
    if not earlier + positions:
        raise DataError(f"there is no position to score in {', '.join(each.name for each in sets)}")
    rate = positions / (time.perf_counter() - began)
    return tally.figures() | {"positions_per_second": round(rate, 3 if 0 < rate < 10 else None)}
