"""A network with its optimiser and schedule: one step, one validation, and the state of it all."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch

from batchmate.common.errors import OptionError
from batchmate.training.networks.architecture import Architecture, Forward, Tensors
from batchmate.training.networks.fused.kernels import Kernels
from batchmate.training.networks.fused.step import FusedStep, has_kernels
from batchmate.training.networks.tables import with_rows_of
from batchmate.training.trainer.objective import DRAW_WEIGHT, Losses, measure, value_target
from batchmate.training.trainer.settings import NetworkSettings
from batchmate.training.trainer.worker_group import ALONE, WorkerGroup

WARM_UP_SHARE = 0.02


def choose_device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise OptionError(f"--device must be auto, cpu or cuda, got {name!r}")
    cuda = name != "cpu" and torch.cuda.is_available()
    if name == "cuda" and not cuda:
        raise OptionError(
            "PyTorch finds no CUDA device; install its CUDA build, or use --device cpu"
        )
    return torch.device("cuda" if cuda else "cpu")


class Learner:
    def __init__(
        self,
        network: Architecture,
        settings: NetworkSettings,
        device: torch.device,
        group: WorkerGroup = ALONE,
    ) -> None:
        self.network = network.to(device)
        self._fuses, self._in_group = device.type == "cpu" and has_kernels(network), group.size > 1
        self._fused: FusedStep | None = None  # from the first step on
        self._synchronised = self.network if self._fuses else group.synchronised(self.network)
        self._settings, self._device = settings, device
        self._mixed = device.type == "cuda"
        self._optimiser = torch.optim.AdamW(
            network.parameter_groups(settings.learning_rate, settings.weight_decay),
            betas=(0.9, 0.99),
            fused=True,
        )
        self._schedule = torch.optim.lr_scheduler.LambdaLR(
            self._optimiser, lambda step: rate_at(step, settings.steps)
        )
        self._scaler = torch.GradScaler(device.type, enabled=self._mixed)

    @property
    def step(self) -> int:
        """How many have been taken."""
        return self._schedule.last_epoch

    @property
    def learning_rate(self) -> float:
        return float(self._schedule.get_last_lr()[0])

    @property
    def blend(self) -> float:
        """The next step's lambda."""
        start, end = self._settings.start_lambda, self._settings.end_lambda
        return start + (end - start) * min(self.step / max(self._settings.steps - 1, 1), 1)

    def learn(self, sample: Tensors) -> torch.Tensor:
        """Take a step. The loss stays on the device, so that a GPU is not waited for."""
        self.network.train()
        if self._fuses:
            return self._fused_step(sample)
        loss = self._losses(self._synchronised, sample, self.blend).loss
        torch.autograd.backward(self._scaler.scale(loss))
        self._optimise()
        return loss.detach()

    @torch.no_grad()
    def validate(self, samples: Iterable[Tensors]) -> dict[str, float]:
        """The target is the final one throughout, so that early and late losses compare."""
        self._catch_up()
        self.network.eval()
        totals, count = torch.zeros(len(Losses._fields), device=self._device), 0
        forward = self.network.with_fixed_weights()
        for sample in samples:
            size = len(sample["counts"])
            totals += torch.stack(self._losses(forward, sample, self._settings.end_lambda)) * size
            count += size
        return dict(zip(Losses._fields, (totals / count).tolist(), strict=True))

    def weights(self) -> dict[str, torch.Tensor]:
        """A copy, on the CPU."""
        self._catch_up()
        return {name: each.to("cpu", copy=True) for name, each in self.network.state_dict().items()}

    def state_dict(self) -> dict[str, Any]:
        self._catch_up()
        return {
            "weights": self.network.state_dict(),
            "optimiser": self._optimiser.state_dict(),
            "schedule": self._schedule.state_dict(),
            "scaler": self._scaler.state_dict(),
            "random": torch.get_rng_state(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._fused = None
        self.network.load_state_dict(state["weights"])
        self._optimiser.load_state_dict(state["optimiser"])
        for weights, averages in self._optimiser.state.items():
            averages |= {name: with_rows_of(weights, each) for name, each in averages.items()}
        self._schedule.load_state_dict(state["schedule"])
        if state["scaler"]:  # A run on the CPU has none.
            self._scaler.load_state_dict(state["scaler"])
        torch.set_rng_state(state["random"])

    def _optimise(self) -> None:
        self._scaler.step(self._optimiser)
        self._scaler.update()
        self._optimiser.zero_grad()
        self._schedule.step()

    def _fused_step(self, sample: Tensors) -> torch.Tensor:
        if not self._fused:
            assert has_kernels(self.network)
            self._fused = FusedStep(self.network, self._optimiser, Kernels(), self._in_group)
        # After each small operation, PyTorch's threads would spin on the cores that kernels need.
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            sample = {**sample, "target": value_target(sample, self.blend)}
            weights = {"draw_weight": DRAW_WEIGHT, "policy_weight": self._settings.policy_weight}
            loss = self._fused(sample, **weights)
            self._optimise()
        finally:
            torch.set_num_threads(threads)
        return torch.tensor(loss)

    def _catch_up(self) -> None:
        """Bring the network and the optimiser up to date with the kernels' tables."""
        if self._fused:
            self._fused.write_back()

    def _losses(self, forward: Forward, sample: Tensors, blend: float) -> Losses:
        sample = {name: each.to(self._device, non_blocking=True) for name, each in sample.items()}
        with torch.autocast(self._device.type, enabled=self._mixed):
            wdl, logits = forward(sample)
        return measure(wdl, logits, sample, blend=blend, policy_weight=self._settings.policy_weight)


def rate_at(step: int, steps: int) -> float:
    """The share of the learning rate: a short rise, then a straight fall to nothing."""
    return min((step + 1) / (WARM_UP_SHARE * steps + 1), 1 - step / steps)
