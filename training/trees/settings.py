"""What a tree model's run can be told. This module is light, for the sake of `--help`."""

import contextlib
import math
import re
from dataclasses import dataclass

from batchmate.common.errors import OptionError
from batchmate.training.trainer.settings import CommonSettings

KINDS = ("gbdt", "forest")
OBJECTIVES = ("regression", "wdl")
GROWTHS = ("depth", "leaf")
NAMED_SHARES = {"all": 1, "half": 1 / 2, "third": 1 / 3, "twothirds": 2 / 3}


@dataclass(frozen=True, kw_only=True)
class TreeSettings(CommonSettings):
    """None stands for a default that depends on the rest."""

    kind: str = "gbdt"
    objective: str | None = None
    steps: int | None = None  # trees, or with the objective "wdl" threes of trees
    growth: str = "depth"
    max_depth: int | None = None  # 0 is no limit, here and for the leaves
    max_leaves: int | None = None
    learning_rate: float | None = None
    row_rate: str = "auto"
    feature_rate: str = "auto"
    min_samples: int = 20
    min_gain: float = 0.0
    max_memory: int = 2048  # MiB
    validate_every: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, choices in (("kind", KINDS), ("objective", OBJECTIVES), ("growth", GROWTHS)):
            if (value := getattr(self, name)) not in (None, *choices):
                raise OptionError(f"--{name} must be {' or '.join(choices)}, got {value!r}")
        if self.is_forest and self.learning_rate:
            raise OptionError("a forest is the mean of its trees, and takes no --learning-rate")
        if (self.learning_rate or 0) > 1:
            raise OptionError(f"--learning-rate for trees is at most 1, got {self.learning_rate}")
        if self.depth == 0 and self.leaves == 0:
            raise OptionError("--max-depth and --max-leaves cannot both be unlimited")
        self.share_of_rows(1)
        self.share_of_features(1)

    @property
    def is_forest(self) -> bool:
        return self.kind == "forest"

    @property
    def usual_steps(self) -> int:
        return 100 if self.is_forest else 300

    @property
    def trees(self) -> int:
        return self.steps or self.usual_steps

    @property
    def depth(self) -> int:
        if self.max_depth is not None:
            return self.max_depth
        return 0 if self.growth == "leaf" else 12 if self.is_forest else 7

    @property
    def leaves(self) -> int:
        if self.max_leaves is not None:
            return self.max_leaves
        return 0 if self.growth == "depth" else 2048 if self.is_forest else 128

    def share_of_rows(self, count: int) -> float:
        # A bootstrap sample holds that share of the rows. XGBoost draws without replacement.
        return parse_share("--row-rate", self.row_rate, count, "0.632" if self.is_forest else "all")

    def share_of_features(self, count: int) -> float:
        usual = "all" if not self.is_forest else "sqrt" if self.objective == "wdl" else "third"
        return parse_share("--feature-rate", self.feature_rate, count, usual)


def parse_share(flag: str, text: str, count: int, auto: str) -> float:
    """The share of `count` things that `text` stands for."""
    word = re.sub(r"^(one|a(?=.*(third|half)))|[-_ ]", "", text.strip().lower())
    if word == "auto":
        return parse_share(flag, auto, count, auto)
    if word in ("sqrt", "log2"):
        return max(math.ceil(math.sqrt(count) if word == "sqrt" else math.log2(count)), 1) / count
    with contextlib.suppress(ValueError):
        if 0 < (share := NAMED_SHARES.get(word) or float(text)) <= 1:
            return share
    raise OptionError(
        f"{flag} is a rate above 0 and at most 1, or all, half, third, two-thirds, sqrt, log2 or "
        f"auto; got {text!r}"
    )
