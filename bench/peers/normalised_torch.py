"""A classifier with batch normalisation in PyTorch: alone, as a rank of DDP, or under easgd.torch.Elastic."""

import json
import time
from typing import Any

import torch
from mlp_task import load, option_parser
from torch import nn

parser = option_parser()
parser.add_argument("--method", choices=("alone", "ddp", "elastic"), default="alone")
parser.add_argument("--rank", type=int, default=0, help="for DDP")
parser.add_argument("--address", help="HOST:PORT, where DDP's rank 0 listens")
options = parser.parse_args()
options.period = 1
task = load(options)
x, y = torch.from_numpy(task.x), torch.from_numpy(task.y).long()

torch.set_flush_denormal(True)
torch.manual_seed(options.seed)
layers = []
for weights, _ in task.layers:
    layers += [nn.Linear(*weights.shape), nn.BatchNorm1d(weights.shape[1]), nn.ReLU(inplace=True)]
network = nn.Sequential(*layers[:-2])
optimizer = torch.optim.SGD(network.parameters(), lr=options.lr, momentum=0.9, nesterov=True, fused=True)


def backward(model: Any, rows: Any) -> Any:
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model(x.index_select(0, rows)), y.index_select(0, rows))
    loss.backward()
    return loss


def train_in_step() -> tuple[int, float]:
    model = network
    if options.method == "ddp":
        torch.distributed.init_process_group("gloo", f"tcp://{options.address}", world_size=options.replicas,
                                             rank=options.rank)
        model = nn.parallel.DistributedDataParallel(network, gradient_as_bucket_view=True)
    began = time.perf_counter()
    for rows, rate in zip(torch.from_numpy(task.batches[options.rank]), task.rates.tolist()):
        optimizer.param_groups[0]["lr"] = rate
        backward(model, rows)
        optimizer.step()
    return options.rank, time.perf_counter() - began


def train_elastic() -> tuple[int, float]:
    from easgd.torch import Elastic

    run = Elastic(network, optimizer, rows=len(x), batch=options.batch, epochs=options.epochs,
                  schedule="linear", seed=options.seed)
    began = time.perf_counter()  # MPI has started, as Gloo has for the peer
    with run:
        for rows in run:
            run.step(backward(network, rows))
    return run.rank, time.perf_counter() - began


rank, seconds = train_elastic() if options.method == "elastic" else train_in_step()
if rank == 0:
    with torch.no_grad():
        quality = task.quality(network.eval()(torch.from_numpy(task.test_x)).numpy())
    print(json.dumps({"seconds": seconds, "quality": quality}), flush=True)
if options.method == "ddp":
    torch.distributed.destroy_process_group()
