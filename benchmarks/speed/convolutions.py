"""Times a gradient step and a policy's step of four convolutional networks, on one thread.

Each figure is the least CPU time among interleaved calls. PyTorch has its better layout, plain or
channels last, and its fused Adam. In bfloat16 it has autocast.
"""

import argparse
import contextlib
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import torch
from arithmetic import peak_flops
from tables import print_table
from torch import Tensor, nn

from rlcore.compiler import machine
from rlcore.compiler.function import Compiled, Options
from rlcore.compiler.notices import Precision
from rlcore.learners.adam import Adam
from rlcore.learners.flat import FlatParameters

ACTIONS = 6
ENVS = 8
LR = 1e-4
ROUNDS = 5
SECONDS_A_ROUND = 0.04  # for each contender
LAYOUTS = {"plain": torch.contiguous_format, "channels last": torch.channels_last}
NO_TERMS = SimpleNamespace()

Action = Callable[[], object]


@dataclass(frozen=True)
class Network:
    image: tuple[int, int, int]
    convolutions: list[tuple[int, int, int, int]]  # channels, size, stride and padding
    dense: int
    rows: int

    def build(self) -> nn.Sequential:
        torch.manual_seed(0)
        model, channels = nn.Sequential(), self.image[0]
        for outputs, *others in self.convolutions:
            model.extend([nn.Conv2d(channels, outputs, *others), nn.ReLU()])
            channels = outputs
        width = model(torch.zeros(1, *self.image)).numel()
        head = [nn.Linear(width, self.dense), nn.ReLU(), nn.Linear(self.dense, ACTIONS)]
        return model.extend([nn.Flatten(), *head])

    def batch(self, rows: int) -> SimpleNamespace:
        rng = np.random.default_rng(0)
        return SimpleNamespace(
            obs=rng.random((rows, *self.image), np.float32),
            action=rng.integers(ACTIONS, size=(rows, 1)),
            target=rng.standard_normal((rows, 1), np.float32),
        )

    def operations(self) -> int:
        """In a step's products: forward, and two gradients, of which the first layer has one."""
        x, total = torch.zeros(1, *self.image), 0
        for index, layer in enumerate(self.build()):
            x = layer(x)
            if isinstance(layer, nn.Conv2d | nn.Linear):
                total += x.numel() * layer.weight[0].numel() * (3 if index else 2)
        return 2 * total * self.rows


NETWORKS = {
    "MinAtar": Network((4, 10, 10), [(16, 3, 1, 0)], 128, rows=128),
    "MiniGrid": Network((3, 7, 7), [(16, 2, 1, 0), (32, 2, 1, 0), (64, 2, 1, 0)], 64, rows=128),
    "board": Network((2, 6, 7), [(32, 3, 1, 1)] * 4, 64, rows=256),
    "Atari": Network((4, 84, 84), [(32, 8, 4, 0), (64, 4, 2, 0), (64, 3, 1, 0)], 512, rows=256),
}


def loss_of(model: nn.Module, batch: SimpleNamespace) -> Tensor:
    return nn.functional.mse_loss(model(batch.obs).gather(1, batch.action), batch.target)


def compiled_step(network: Network, precision: Precision, profile: bool) -> Action:
    model = network.build()
    flat = FlatParameters(list(model.parameters()))
    adam = Adam(flat, eps=1e-8)
    adam.set_lr(LR)

    def step(batch: SimpleNamespace, _: object) -> tuple[Tensor]:
        loss = loss_of(model, batch)
        gradients = torch.autograd.grad(loss, flat.parameters)
        with torch.no_grad():
            flat.set_gradient(gradients)
            adam.apply(flat.gradient)
        return (loss.detach(),)

    function = Compiled(step, Options(True, precision=precision), "the step", training=True)
    return _on(function, network.batch(network.rows), profile)


def compiled_policy(network: Network, profile: bool) -> Action:
    model = network.build()

    def act(batch: SimpleNamespace, _: object) -> tuple[Tensor]:
        return (model(batch.obs).argmax(1),)

    function = Compiled(act, Options(True), "the policy", by_row=True, few_rows=True)
    return _on(function, SimpleNamespace(obs=network.batch(ENVS).obs), profile)


def _on(function: Compiled, batch: SimpleNamespace, profile: bool) -> Action:
    if profile:
        print(f"\n{function.profile(batch, NO_TERMS).table(25)}", flush=True)
    return lambda: function(batch, NO_TERMS)


def eager_step(network: Network, layout: torch.memory_format, autocast: bool) -> Action:
    model = network.build().to(memory_format=layout)
    adam = torch.optim.Adam(model.parameters(), LR, fused=True)
    columns = vars(network.batch(network.rows))
    batch = SimpleNamespace(**{name: torch.from_numpy(x) for name, x in columns.items()})
    batch.obs = batch.obs.contiguous(memory_format=layout)

    def step() -> None:
        adam.zero_grad()
        with torch.autocast("cpu", torch.bfloat16) if autocast else contextlib.nullcontext():
            loss = loss_of(model, batch)
        loss.backward()
        adam.step()

    return step


def eager_policy(network: Network, layout: torch.memory_format) -> Action:
    model = network.build().to(memory_format=layout)
    obs = torch.from_numpy(network.batch(ENVS).obs).contiguous(memory_format=layout)
    return torch.inference_mode()(lambda: model(obs).argmax(1))


def least_seconds(actions: dict[str, Action]) -> dict[str, float]:
    least = dict.fromkeys(actions, np.inf)
    for _ in range(ROUNDS):
        for name, action in actions.items():
            end = time.thread_time() + SECONDS_A_ROUND
            while (started := time.thread_time()) < end:
                action()
                least[name] = min(least[name], time.thread_time() - started)
    return least


def compared(
    ours: Action, theirs: Callable[[torch.memory_format], Action]
) -> tuple[float, float, str]:
    """Our seconds, PyTorch's, and the layout in which it took those."""
    seconds = least_seconds({"ours": ours} | {name: theirs(x) for name, x in LAYOUTS.items()})
    layout = min(LAYOUTS, key=seconds.__getitem__)
    return seconds["ours"], seconds[layout], layout


def step_row(name: str, precision: Precision, peak: float, profile: bool) -> list[str]:
    network = NETWORKS[name]
    ours, theirs, layout = compared(
        compiled_step(network, precision, profile),
        lambda layout: eager_step(network, layout, autocast=precision == "bfloat16"),
    )
    operations = network.operations()
    return [
        f"{name}, {network.rows} rows",
        f"{operations / 1e6:,.0f}",
        f"{ours * 1e3:.2f}",
        f"{theirs * 1e3:.2f}, {layout}",
        f"{theirs / ours:.2f}",
        f"{operations / ours / peak:.0%}",
    ]


def policy_row(name: str, profile: bool) -> list[str]:
    network = NETWORKS[name]
    ours, theirs, layout = compared(
        compiled_policy(network, profile), lambda layout: eager_policy(network, layout)
    )
    return [name, f"{ours * 1e6:,.1f}", f"{theirs * 1e6:,.1f}, {layout}", f"{theirs / ours:.2f}"]


PARTS = ("float32", "bfloat16", "acting")


def report(
    names: Iterable[str] = NETWORKS, parts: Iterable[str] = PARTS, profile: bool = False
) -> None:
    torch.set_num_threads(1)
    peak = peak_flops()
    print(f"\nOne core's peak in float32: {peak / 1e9:.0f} GFLOP/s.")
    if "bfloat16" in parts and not machine.HAS_BFLOAT16:
        # Our step would keep float32, and autocast would be emulated, so no ratio would be fair.
        print("This processor gains nothing from bfloat16, so that table is left out.")
        parts = set(parts) - {"bfloat16"}
    for precision in ("float32", "bfloat16"):
        if precision in parts:
            print_table(
                f"gradient step in {precision} | MFLOP | compiled, ms | PyTorch, ms | ratio | "
                "share of the float32 peak",
                [step_row(name, precision, peak, profile) for name in names],
            )
    if "acting" in parts:
        print_table(
            f"acting for {ENVS} envs | compiled, µs | PyTorch, µs | ratio",
            [policy_row(name, profile) for name in names],
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=NETWORKS)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--profile", action="store_true", help="list the slowest kernels too")
    options = parser.parse_args()
    report(options.networks, options.only, options.profile)
