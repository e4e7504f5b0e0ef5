"""One replica of a ReLU classifier in PyTorch on Gloo, by DistributedDataParallel or local SGD."""

import json
import math
import os
import threading
import time
from typing import Any

import torch
import torch.distributed as dist
from mlp_task import load, option_parser
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook
from torch.distributed.algorithms.model_averaging.utils import average_parameters

parser = option_parser()
parser.add_argument("--method", choices=("local", "ddp", "ddp-fp16", "ddp-powersgd"), default="local")
parser.add_argument("--matrix-rank", type=int, default=4, help="of PowerSGD's approximation")
parser.add_argument("--rank", type=int, required=True)
parser.add_argument("--address", required=True, help="HOST:PORT, where rank 0 listens")
parser.add_argument("--cap", type=float, required=True, help="seconds of training after which it gives up")
options = parser.parse_args()
if options.method != "local":
    options.period = 1
task = load(options)


def build_network() -> Any:
    layers = []
    for weights, biases in task.layers:
        layer = torch.nn.Linear(*weights.shape)
        layer.load_state_dict({"weight": torch.from_numpy(weights.T), "bias": torch.from_numpy(biases)})
        layers += [layer, torch.nn.ReLU(inplace=True)]
    return torch.nn.Sequential(*layers[:-1])


def distribute(network: Any) -> Any:
    if options.method == "local":
        return network
    # With several buckets, PowerSGD's chained collectives reach Gloo in a different order on each rank.
    bucket_mib = 1024 if options.method == "ddp-powersgd" else None
    model = torch.nn.parallel.DistributedDataParallel(network, bucket_cap_mb=bucket_mib, init_sync=False,
                                                      gradient_as_bucket_view=True)
    if options.method == "ddp-fp16":
        model.register_comm_hook(None, default_hooks.fp16_compress_hook)
    if options.method == "ddp-powersgd":
        state = powerSGD_hook.PowerSGDState(None, options.matrix_rank, start_powerSGD_iter=2,
                                            orthogonalization_epsilon=1e-8)
        model.register_comm_hook(state, powerSGD_hook.powerSGD_hook)
    return model


def report(seconds: float, quality: float) -> None:
    if options.rank == 0:
        print(json.dumps({"seconds": seconds, "quality": quality}), flush=True)


def give_up() -> None:
    report(options.cap, math.nan)
    os._exit(0)


def train(model: Any) -> float:
    optimizer = torch.optim.SGD(model.parameters(), lr=options.lr, momentum=0.9, nesterov=True, fused=True)
    x, y = torch.from_numpy(task.x), torch.from_numpy(task.y).long()
    batches = torch.from_numpy(task.batches[options.rank])
    # Rank 0 gives up first, so that it reports before it can lose a partner.
    timer = threading.Timer(options.cap + options.rank, give_up)
    timer.daemon = True
    dist.barrier()
    timer.start()
    began = time.perf_counter()
    for step, (rows, rate) in enumerate(zip(batches, task.rates.tolist()), 1):
        optimizer.param_groups[0]["lr"] = rate
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(x.index_select(0, rows)), y.index_select(0, rows)).backward()
        optimizer.step()
        if options.method == "local" and step % options.period == 0:
            average_parameters(model.parameters(), dist.group.WORLD)
    timer.cancel()
    return time.perf_counter() - began


def main() -> None:
    torch.set_flush_denormal(True)
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"tcp://{options.address}",
                            world_size=options.replicas, rank=options.rank)
    network = build_network()
    seconds = train(distribute(network))
    with torch.no_grad():
        report(seconds, task.quality(network(torch.from_numpy(task.test_x)).numpy()))
    dist.destroy_process_group()


main()
