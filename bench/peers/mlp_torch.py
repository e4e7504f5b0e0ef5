"""A dense network in PyTorch."""

import json
from typing import Any

import torch
from layers_torch import ACTIVATIONS
from mlp_task import load, option_parser
from replicas_torch import prepare_threads, train

options = option_parser().parse_args()
prepare_threads(options)
task = load(options)
activation = ACTIVATIONS[options.activation]().forward


def forward(parameters: list[Any], x: Any) -> Any:
    for weights, biases in zip(parameters[:-2:2], parameters[1::2]):
        x = activation(torch.addmm(biases, x, weights))
    return torch.addmm(parameters[-1], x, parameters[-2])


def main() -> None:
    parameters = [torch.from_numpy(part).requires_grad_() for layer in task.layers for part in layer]
    x, y = torch.from_numpy(task.x).to(getattr(torch, options.precision)), torch.from_numpy(task.y)
    y = y if task.regression else y.long()
    batches = torch.from_numpy(task.batches)
    loss = torch.nn.functional.mse_loss if task.regression else torch.nn.functional.cross_entropy

    def loss_at(replica: int, step: int) -> Any:
        rows = batches[replica, step]
        value = loss(forward(parameters, x.index_select(0, rows)), y.index_select(0, rows))
        return value / 2 if task.regression else value

    seconds = train(options, parameters, [], task.rates, loss_at)
    with torch.no_grad():
        scores = forward(parameters, torch.from_numpy(task.test_x)).numpy()
    print(json.dumps({"seconds": seconds, "quality": task.quality(scores)}))


main()
