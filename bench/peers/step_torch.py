"""Takes in PyTorch the SGD step that led from before.h5 to after.h5 on rows.h5, in each folder named. Prints
for each parameter how far easgd's change is from that, as a share of its largest change."""

import json
import math
import sys
from pathlib import Path
from typing import Any

import h5py
import torch
from layers_torch import build_network, named_as_in_layout

LEAST_CHANGE = 1e-3  # below it, rounding the parameter hides the change


def read_parameters(run: Any) -> dict[str, Any]:
    """Those that a step changes, with PyTorch's order of axes."""
    vector = torch.from_numpy(run["model/parameters"][:]).double()
    return {part["name"]: vector[part["offset"]:][:math.prod(part["shape"])].view(part["shape"])
            .movedim(-1, min(1, len(part["shape"]) - 1)) for part in json.loads(run["model/layout"][()])
            if not part["name"].endswith((".means", ".variances"))}


def step_errors(folder: Path) -> dict[str, float]:
    with h5py.File(folder / "before.h5") as first, h5py.File(folder / "after.h5") as second:
        before, after = read_parameters(first), read_parameters(second)
        scaling = json.loads(second["model/schema"][()])["scaling"]
        settings = dict(second["settings"].attrs)
    with h5py.File(folder / "rows.h5") as rows:
        x, y = torch.from_numpy(rows["x"][:]).double(), torch.from_numpy(rows["y"][:])
    shape = (1, 1, *x.shape[1:])[-3:]
    x = (x.flatten(1) - torch.tensor(scaling["shift"])) * torch.tensor(scaling["factor"])
    outputs = y.shape[1] if y.is_floating_point() else int(y.max()) + 1
    network = build_network(settings["layers"], shape, outputs, settings["activation"])
    parameters = named_as_in_layout(network)
    if unmatched := parameters.keys() ^ before.keys():
        return dict.fromkeys(sorted(unmatched), math.inf)
    for name, part in parameters.items():
        part.detach().copy_(before[name])
    scores = network(x.view(-1, *shape))
    if y.is_floating_point():
        targets = scaling["targets"]
        shifts, factors = (torch.tensor([one[key] for one in targets]) for key in ("shift", "factor"))
        loss = torch.nn.functional.mse_loss(scores, (y - shifts) * factors, reduction="sum") / 2 / len(y)
    else:
        smoothing = settings.get("label_smoothing", 0)
        loss = torch.nn.functional.cross_entropy(scores, y, label_smoothing=smoothing)
    loss.backward()
    changes = {name: -settings["lr"] * part.grad for name, part in parameters.items()}
    errors = {name: (after[name] - before[name] - change).abs().max() for name, change in changes.items()}
    return {name: float(errors[name] / max(changes[name].abs().max(), LEAST_CHANGE)) for name in changes}


torch.set_default_dtype(torch.float64)
torch.set_num_threads(1)
print(json.dumps({"errors": [step_errors(Path(folder)) for folder in sys.argv[1:]]}))
