"""The search's constants. They do not carry over between network families, so each has a set."""

import reprlib
from collections.abc import Mapping
from typing import NamedTuple

from batchmate.common.errors import OptionError

SEARCH_PREFIX = "search."  # before a parameter's name in a network's metadata
FAMILIES = ("native", "lc0", "crazyara")
# A tree model's file holds the values in which it differs.
BORROWED = {"trees": "native", "custom": "native"}
# A user's priors and values enter the tree as they come.
OWN_DEFAULTS = {
    "custom": {
        "PolicyTemperature": 1,
        "RootTemperature": 1,
        "ScoutEffort": 0,
        "ScoutPrior": 0,
        "Discount": 0,
        "MopUp": 0,
        "Rule50Damping": 0,
        "NodeShare": 0,
    }
}

# On a CPU their evaluations are so slow that scouting is next to free.
PLAY_ON_CPU = {"lc0": {"ScoutEffort": 64.0}, "crazyara": {"ScoutEffort": 64.0}}


class Parameter(NamedTuple):
    name: str
    field: str
    low: float
    high: float
    defaults: tuple[float, float, float]  # in the order of FAMILIES
    # How far `batchmate tune` tries it on either side: a change that costs a few Elo. None for one
    # that games cannot judge, or whose effect another has.
    step: float | None
    meaning: str
    needs_clock: bool = False  # it acts on the clock, or its price is time

    def parse(self, value: object) -> float:
        try:
            if self.low <= (number := float(str(value))) <= self.high:
                return number
        except ValueError:
            pass
        raise OptionError(
            f"{self.name} must be auto or a number from {self.low:g} to {self.high:g}, "
            f"not {value!r}"
        )


# fmt: off
PARAMETERS = (
    Parameter("CPuct", "cpuct", 0.01, 100, (1.1, 1.745, 2.5), 0.25,
              "Weight of exploration at a node with few visits."),
    Parameter("CPuctFactor", "cpuct_factor", 0, 100, (2, 3.894, 1), 0.6,
              "Adds this times ln(1 + visits / CPuctBase) to CPuct."),
    Parameter("CPuctBase", "cpuct_base", 1, 1e9, (16384, 38739, 19652), None,
              "Visits at which exploration starts to grow."),
    Parameter("Surprise", "surprise", 0, 100, (1.3, 0, 0), 0.4,
              "Widens the search where a side does worse than evaluated; narrows it if better."),
    Parameter("FpuReduction", "fpu_reduction", -2, 2, (0.12, 0.33, 0), 0.08,
              "An untried move is worth its parent less this times the root of the priors tried."),
    Parameter("FpuOwnShare", "fpu_own_share", 0, 1, (0.4, 0, 0), 0.15,
              "Share of the parent's worth there that is its evaluation, not its searched value."),
    Parameter("FpuLossWeight", "fpu_loss_weight", 0, 1, (0, 0, 1), None,
              "How far that value is then moved towards a loss."),
    Parameter("PolicyTemperature", "policy_temperature", 0.1, 10, (1.35, 1.359, 1.7), 0.12,
              "Above 1, priors are flatter."),
    Parameter("RootTemperature", "root_temperature", 0.1, 10, (1.5, 1, 1), 0.2,
              "A further temperature for the root's priors."),
    Parameter("Sharpness", "sharpness", 0, 100, (4, 0, 0), 0.7,
              "Above 0, the visits of a node's better moves count for more in its value."),
    Parameter("OwnWeight", "own_weight", 1, 100, (3, 1, 1), 0.7,
              "A node's own evaluation counts as this many visits in its value."),
    Parameter("PriorWeight", "prior_weight", 0, 100, (3, 0, 0), 1.2,
              "A tried move counts there as this times its prior, on top of its visits."),
    Parameter("Discount", "discount", 0, 0.1, (0.002, 0, 0), 0.001,
              "Share of a value that is lost with each ply that is no capture or pawn move."),
    Parameter("Rule50Damping", "rule50_damping", 0, 1, (0.5, 0, 0), 0.15,
              "Share of a value that is lost over the second half of the fifty-move count."),
    Parameter("MopUp", "mop_up", 0, 1, (1, 0, 0), None,
              "In a won ending without pawns, the share of a value that is progress towards mate."),
    Parameter("MovesLeftSlope", "moves_left_slope", 0, 1, (0.0027, 0.0027, 0), 0.001,
              "Value of ending a won game one ply sooner, if the network predicts moves left."),
    Parameter("MovesLeftCap", "moves_left_cap", 0, 1, (0.0345, 0.0345, 0.0345), 0.012,
              "The most that moves left can add to a value."),
    Parameter("ScoutEffort", "scout_effort", 0, 1000, (1, 0, 0), None,
              "Positions searched for a forced gain of material, for each visit to the root."),
    Parameter("ScoutPrior", "scout_prior", 0, 10, (1, 1, 1), None,
              "The prior of a move that forces such a gain."),
    Parameter("BatchShare", "batch_share", 0.001, 1, (0.25, 0.125, 0.125), 0.03,
              "A batch takes at most this many leaves for each playout so far.", True),
    Parameter("CollisionShare", "collision_share", 0, 4, (0.25, 0.25, 0.25), 0.08,
              "A batch is closed after this many collisions for each playout so far.", True),
    Parameter("NodeShare", "node_share", 0, 100, (0.5, 0, 0), None,
              "Caps the visits in flight at a node at one plus this share of its visits."),
    Parameter("DepthGrowth", "depth_growth", 1.1, 4, (1.7, 1.5, 1.5), None,
              "Each step of `depth` stands for this many times the playouts."),
    Parameter("MovesToPlanFor", "moves_to_plan_for", 4, 100, (14, 14, 14), 3,
              "A move aims at the clock over this; early stops give much of that back.", True),
    Parameter("DoubtExtension", "doubt_extension", 1, 8, (2, 2, 2), 0.4,
              "A move takes up to this many times as long while a rival has the better value.",
              True),
    Parameter("PruningFactor", "pruning_factor", 0.5, 8, (1.33, 1.33, 1.33), 0.25,
              "A move is played once its lead times this is more than the playouts left.", True),
)
# fmt: on


def find_parameter(name: str) -> Parameter:
    for parameter in PARAMETERS:
        if parameter.name.lower() == name.strip().lower():
            return parameter
    known = ", ".join(parameter.name for parameter in PARAMETERS)
    raise OptionError(f"{reprlib.repr(name)} is not a search parameter; they are {known}")


def choose_parameters(
    family: str, metadata: Mapping[str, str], chosen: Mapping[str, float], *, on_cpu: bool = False
) -> dict[str, float]:
    """By field: the user's choice, else the network file's, else the family's default."""
    values = {}
    for parameter in PARAMETERS:
        default = parameter.defaults[FAMILIES.index(BORROWED.get(family, family))]
        default = OWN_DEFAULTS.get(family, {}).get(parameter.name, default)
        if on_cpu:
            default = PLAY_ON_CPU.get(family, {}).get(parameter.name, default)
        value = chosen.get(parameter.name, metadata.get(SEARCH_PREFIX + parameter.name, default))
        values[parameter.field] = parameter.parse(value)
    return values
