"""A convolutional classifier in PyTorch, from easgd's --layers, with its channels last."""

import json
from typing import Any

import numpy as np
import torch
from layers_torch import build_network
from mlp_task import load, option_parser
from replicas_torch import prepare_threads, train

SIDE_PER_SHIFT = 14  # as in easgd, an image moves by up to this part of its side
SCORED_AT_ONCE = 100

parser = option_parser()
parser.add_argument("--layers", required=True)
parser.add_argument("--augment", default="none", help="flip, shift, both with a comma, or none")
parser.add_argument("--label-smoothing", type=float, default=0)
parser.set_defaults(period=4, beta2=0.99)
options = parser.parse_args()
prepare_threads(options)
task = load(options)
shape = (*task.axes, 1)[:3]


def shifted_views(images: Any) -> Any:
    """rows x down x across x height x width x channels, over one copy that is mirrored at its edges."""
    down, across = (max(side // SIDE_PER_SHIFT, 1) if side > 1 else 0 for side in shape[:2])
    padded = torch.nn.functional.pad(images.movedim(-1, 1), (across, across, down, down), "reflect")
    return padded.movedim(1, -1).contiguous().unfold(1, shape[0], 1).unfold(2, shape[1], 1).movedim(3, -1)


def main() -> None:
    torch.manual_seed(options.seed)
    network = build_network(options.layers, shape, task.outputs, options.activation)
    x = torch.from_numpy(task.x).view(-1, *shape).to(getattr(torch, options.precision))
    y, batches = torch.from_numpy(task.y).long(), torch.from_numpy(task.batches).long()
    shifts, flips = "shift" in options.augment, "flip" in options.augment
    x = shifted_views(x) if shifts else x
    # Flips alternate by epoch (Jordan, 2024).
    flipped = (batches + torch.arange(batches.numel()).view_as(batches) // len(x)) % 2 == 1

    def loss_at(replica: int, step: int) -> Any:
        rows = batches[replica, step]
        if shifts:
            images = x[rows, torch.randint(x.shape[1], rows.shape), torch.randint(x.shape[2], rows.shape)]
        else:
            images = x.index_select(0, rows)
        if flips:
            chosen = flipped[replica, step].nonzero()[:, 0]
            images.index_copy_(0, chosen, images.index_select(0, chosen).flip(2))
        return torch.nn.functional.cross_entropy(network(images), y.index_select(0, rows),
                                                 label_smoothing=options.label_smoothing)

    moments = [part for part in network.buffers() if part.is_floating_point()]
    seconds = train(options, list(network.parameters()), moments, task.rates, loss_at)
    network.eval()
    with torch.no_grad():
        test_x = torch.from_numpy(task.test_x).view(-1, *shape)
        scores = np.concatenate([network(part).numpy() for part in test_x.split(SCORED_AT_ONCE)])
    print(json.dumps({"seconds": seconds, "quality": task.quality(scores)}))


main()
