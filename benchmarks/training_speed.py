"""Training throughput beside a plain DataLoader loop, for the same small network and batch, in one run."""

import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from tabulate import tabulate
from torch.utils.data import DataLoader, Dataset

import learned
import sim
from learned.training import table
from learned.training.hardware import claim
from learned.training.trainer import Trainer

STEPS, ROUNDS = 12, 4


class Windows(Dataset):
    """The usual way: each example is cut and turned to a random heading by itself, on the host."""

    def __init__(self, rows, length):
        self.rows, self.length, self.rng = np.array(rows[:, :9]), length, np.random.default_rng(0)

    def __len__(self):
        return (len(self.rows) - self.length) // 10

    def __getitem__(self, index):
        window = self.rows[10 * index : 10 * index + self.length].copy()
        angle = self.rng.uniform(0, 2 * np.pi)
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]], np.float32)
        for column in (0, 3, 6):
            window[:, column : column + 2] = window[:, column : column + 2] @ turn
        return window[:, :6].T, window[:, 6:8]


def plain_loop(name, recipe, data, device):
    network = learned.build(name).to(device)
    optimizer = torch.optim.Adam(network.parameters(), 1e-4)
    length = round(recipe.segment * data.rate) if network.spec.kind == "sequence" else network.spec.window
    batch = round(recipe.batch_seconds * data.rate / length)
    batches = iter(DataLoader(Windows(data.rows, length), batch, shuffle=True))

    def step():
        imu, velocity = (tensor.to(device) for tensor in next(batches))
        target = velocity if network.spec.kind == "sequence" else velocity.mean(dim=1)
        loss = torch.nn.functional.mse_loss(network(imu), target)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    return step


def seconds_a_step(step):
    began = time.perf_counter()
    for _ in range(STEPS):
        loss = step()
    loss.item()  # waits for a GPU
    return (time.perf_counter() - began) / STEPS


def main():
    rows = []
    with tempfile.TemporaryDirectory() as folder, claim(None) as hardware:
        data = table.open_table([sim.walk(600, seed) for seed in range(2)], 200.0, False, Path(folder), False)
        for name in ("lightnit-s", "lstm", "tcn"):
            recipe = learned.Recipe.preset("fast", name)
            network = learned.build(name, head=recipe.head, standardize=recipe.standardize)
            trainer = Trainer(network, recipe, data, data, hardware, 0)
            steps = plain_loop(name, recipe, data, hardware.device), lambda: trainer.step(0.01)  # noqa: B023
            plain, ours = np.min([[seconds_a_step(step) for step in steps] for _ in range(ROUNDS)], axis=0)
            rows.append(
                [
                    name,
                    *(f"{recipe.batch_seconds / one:.0f}" for one in (plain, ours)),
                    f"{plain / ours:.1f}×",
                ]
            )
        print(f"Seconds of IMU data trained on per second ({hardware.name})\n")
    print(tabulate(rows, ["Network", "Plain loop", "`learned.train`", "Speed-up"], "pipe"))


if __name__ == "__main__":
    main()
