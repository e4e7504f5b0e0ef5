"""The optimizers in PyTorch, fused where it has them so."""

import argparse
from typing import Any

import torch

SHORTEST_MUON_SIDE = 16


class Muon:
    """Jordan and others (2024), with steps of the size of Adam's (Liu and others, 2025). torch.optim.Muon
    takes no convolutions."""

    def __init__(self, weights: list[Any], dtype: Any) -> None:
        self.param_groups: list[dict[str, Any]] = [{"params": weights, "lr": 0.0}]
        self.means = [torch.zeros_like(part) for part in weights]
        self.dtype = dtype

    def orthogonalised(self, matrix: Any) -> Any:
        if matrix.shape[0] > matrix.shape[1]:
            return self.orthogonalised(matrix.T).T
        x = (matrix / (matrix.norm() + 1e-12)).to(self.dtype)
        for _ in range(5):
            gram = x @ x.T
            x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.7750, alpha=2.0315), x, beta=3.4445)
        return x

    def step(self) -> None:
        group = self.param_groups[0]
        for weights, mean in zip(group["params"], self.means):
            ahead = weights.grad.lerp_(mean.lerp_(weights.grad, 0.1), 0.9)
            matrix, change = (part.movedim(1, -1).view(len(part), -1) for part in (weights.detach(), ahead))
            matrix.sub_(self.orthogonalised(change), alpha=0.2 * max(matrix.shape) ** 0.5 * group["lr"])


def is_wide_matrix(part: Any) -> bool:
    return bool(min(len(part), part[0].numel()) >= SHORTEST_MUON_SIDE)


def make_optimizers(options: argparse.Namespace, parameters: list[Any]) -> list[Any]:
    """Muon leaves vectors and narrow matrices to AdamW."""
    adam = {"betas": (0.9, options.beta2), "fused": True}
    if options.optimizer == "muon":
        dtype = torch.bfloat16 if options.precision == "bfloat16" else parameters[0].dtype
        return [Muon([part for part in parameters if is_wide_matrix(part)], dtype),
                torch.optim.AdamW([part for part in parameters if not is_wide_matrix(part)], **adam)]
    kind, constants = {
        "sgd": (torch.optim.SGD, {"fused": True}),
        "momentum": (torch.optim.SGD, {"momentum": 0.9, "fused": True}),
        "nesterov": (torch.optim.SGD, {"momentum": 0.9, "nesterov": True, "fused": True}),
        "adam": (torch.optim.Adam, adam),
        "adamw": (torch.optim.AdamW, adam),
        "rmsprop": (torch.optim.RMSprop, {"foreach": True}),
        "adagrad": (torch.optim.Adagrad, {"fused": True}),
    }[options.optimizer]
    return [kind(parameters, lr=options.lr, **constants)]
