"""What the improvement loop can be told, beyond how its games are played. This module is light."""

from dataclasses import dataclass
from typing import ClassVar

from batchmate.common.errors import OptionError
from batchmate.training.selfplay.settings import MAX_GAMES, MAX_NODES, RangeChecked


@dataclass(frozen=True, kw_only=True)
class GenerationSettings(RangeChecked):
    """What each generation does. A run goes on only with the settings that it began with."""

    games: int = 1000
    window: int = 4  # generations whose games are trained on
    architecture: str | None = None
    steps: int | None = None  # by default, enough for PASSES
    train_batch_size: int = 1024
    learning_rate: float = 0.003
    weight_decay: float = 0.2
    policy_weight: float = 0.3
    score_share: float = 0.75  # of the value target; the rest is the game's result
    match_games: int = 200
    match_nodes: int | None = None  # by default as in self-play
    gate: float = 0.55  # the score that promotes

    RANGES: ClassVar = {
        "games": (1, MAX_GAMES),
        "window": (1, 10_000),
        "steps": (1, 10**12),
        "train_batch_size": (2, 262_144),
        "learning_rate": (1e-9, 10),
        "weight_decay": (0, 1000.0),
        "policy_weight": (0, 1000.0),
        "score_share": (0, 1.0),
        "match_games": (2, 1_000_000),
        "match_nodes": (2, MAX_NODES),
        "gate": (0.5, 1),
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.match_games % 2:
            raise OptionError(f"--match-games are played in pairs, got {self.match_games}")


@dataclass(frozen=True, kw_only=True)
class LoopOptions(RangeChecked):
    """What may change from one run of the command to the next."""

    generations: int = 10  # in the folder
    hours: float | None = None
    drop_old_data: bool = False
    device: str = "auto"
    force: bool = False

    RANGES: ClassVar = {"generations": (1, 1_000_000), "hours": (0, 1e6)}
