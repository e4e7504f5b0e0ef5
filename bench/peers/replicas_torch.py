"""PyTorch's training loop: one process on every core, or forked replicas that average in shared memory."""

import argparse
import multiprocessing
import os
import time
from collections.abc import Callable
from typing import Any

import torch
from mlp_task import Array
from rules_torch import make_optimizers


def average(tensors: list[Any], replica: int, board: list[Any], barrier: Any) -> None:
    with torch.no_grad():
        for own, posted in zip(tensors, board):
            posted[replica] = own
        barrier.wait()
        for own, posted in zip(tensors, board):
            torch.mean(posted, dim=0, out=own)
        barrier.wait()


def prepare_threads(options: argparse.Namespace) -> None:
    """Comes before any work on tensors: OpenMP's threads do not survive a fork."""
    torch.set_flush_denormal(True)
    if options.replicas > 1:
        torch.set_num_threads(1)


def train(options: argparse.Namespace, parameters: list[Any], buffers: list[Any], rates: Array,
          loss_at: Callable[[int, int], Any]) -> float:
    """Trains the tensors in place, and returns the seconds. `loss_at` takes a replica and a step."""
    averaged = parameters + buffers
    board = [torch.stack([part.detach()] * options.replicas).share_memory_() for part in averaged]
    cores = sorted(os.sched_getaffinity(0))
    context = multiprocessing.get_context("fork")
    barrier = context.Barrier(options.replicas)
    optimizers = make_optimizers(options, parameters)

    def gradient_at(replica: int, step: int) -> None:
        for part in parameters:
            part.grad = None
        with torch.autocast("cpu", torch.bfloat16, enabled=options.precision == "bfloat16"):
            loss = loss_at(replica, step)
        loss.backward()

    def run(replica: int) -> float:
        if options.replicas > 1:
            os.sched_setaffinity(0, {cores[replica % len(cores)]})
        torch.manual_seed(options.seed * options.replicas + replica)
        gradient_at(replica, 0)  # oneDNN compiles its kernels at their first use, which is not work
        barrier.wait()
        began = time.perf_counter()
        for step, rate in enumerate(rates.tolist()):
            gradient_at(replica, step)
            for optimizer in optimizers:
                optimizer.param_groups[0]["lr"] = rate
                optimizer.step()
            if options.replicas > 1 and (step + 1) % options.period == 0:
                average(averaged, replica, board, barrier)
        return time.perf_counter() - began

    for replica in range(1, options.replicas):
        context.Process(target=run, args=(replica,), daemon=True).start()
    return run(0)
