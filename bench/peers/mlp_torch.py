"""A ReLU network in PyTorch: one process on every core, or forked replicas that average in shared memory."""

import json
import multiprocessing
import time
from typing import Any

import torch
from mlp_task import load, option_parser

options = option_parser().parse_args()
task = load(options)

OPTIMIZERS = {
    "sgd": (torch.optim.SGD, {"fused": True}),
    "momentum": (torch.optim.SGD, {"momentum": 0.9, "fused": True}),
    "nesterov": (torch.optim.SGD, {"momentum": 0.9, "nesterov": True, "fused": True}),
    "adam": (torch.optim.Adam, {"fused": True}),
    "adamw": (torch.optim.AdamW, {"fused": True}),
    "rmsprop": (torch.optim.RMSprop, {"foreach": True}),
    "adagrad": (torch.optim.Adagrad, {"fused": True}),
}


def forward(parameters: list[Any], x: Any) -> Any:
    for weights, biases in zip(parameters[:-2:2], parameters[1::2]):
        x = torch.addmm(biases, x, weights).relu_()
    return torch.addmm(parameters[-1], x, parameters[-2])


def average(parameters: list[Any], replica: int, board: list[Any], barrier: Any) -> None:
    with torch.no_grad():
        for own, posted in zip(parameters, board):
            posted[replica] = own
        barrier.wait()
        for own, posted in zip(parameters, board):
            torch.mean(posted, dim=0, out=own)
        barrier.wait()


def train(start: list[Any], replica: int, board: list[Any], barrier: Any) -> tuple[list[Any], float]:
    parameters = [part.clone().requires_grad_() for part in start]
    kind, constants = OPTIMIZERS[options.optimizer]
    optimizer = kind(parameters, lr=options.lr, **constants)
    x, y = torch.from_numpy(task.x), torch.from_numpy(task.y)
    y = y.unsqueeze(1) if task.regression else y.long()
    loss = torch.nn.functional.mse_loss if task.regression else torch.nn.functional.cross_entropy
    barrier.wait()
    began = time.perf_counter()
    for step, (rows, rate) in enumerate(zip(torch.from_numpy(task.batches[replica]), task.rates.tolist()), 1):
        optimizer.param_groups[0]["lr"] = rate
        optimizer.zero_grad()
        value = loss(forward(parameters, x.index_select(0, rows)), y.index_select(0, rows))
        (value / 2 if task.regression else value).backward()
        optimizer.step()
        if options.replicas > 1 and step % options.period == 0:
            average(parameters, replica, board, barrier)
    return parameters, time.perf_counter() - began


def main() -> None:
    torch.set_flush_denormal(True)
    if options.replicas > 1:
        torch.set_num_threads(1)
    start = [torch.from_numpy(part) for layer in task.layers for part in layer]
    board = [torch.stack([part] * options.replicas).share_memory_() for part in start]
    context = multiprocessing.get_context("fork")
    barrier = context.Barrier(options.replicas)
    for replica in range(1, options.replicas):
        context.Process(target=train, args=(start, replica, board, barrier), daemon=True).start()
    parameters, seconds = train(start, 0, board, barrier)
    with torch.no_grad():
        scores = forward(parameters, torch.from_numpy(task.test_x)).numpy()
    print(json.dumps({"seconds": seconds, "quality": task.quality(scores)}))


main()
