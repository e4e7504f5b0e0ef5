"""Measures scaling, slow workers and the cost model of docs/clusters.md, with gradients that sleep.

    python3 bench/clusters.py [--build FOLDER] [--rounds N] [scaling] [slow-worker] [center] [hosts]

Times are medians of the rounds, and are of the whole call to easgd_minimize_float. `center` and `hosts` leave
out the set-up before the first step. They run on the private hosts of tests/cluster/hosts, so they need root.
"""

import argparse
import json
import math
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD, across_hosts, launcher

LINK_BYTES_PER_SECOND = 125e6
STRIPE_BYTES, MOST_STRIPES = 256 << 10, 32


@dataclass
class Sleeper:
    program: Path
    rounds: int

    def seconds(self, start: list[str], parameters: int, step: float, slowdown: float = 1,
                span: str = "call", **options: object) -> float:
        pairs = [str(word) for pair in {"optimizer": "sgd", "lr": 0.01, **options}.items() for word in pair]
        command = [*start, str(self.program), str(parameters), str(step), str(slowdown), *pairs]
        outputs = [subprocess.check_output(command, stdin=subprocess.DEVNULL) for _ in range(self.rounds)]
        return statistics.median(float(json.loads(output)[span]) for output in outputs)


def one_host(workers: int) -> list[str]:
    return launcher(workers + 1)


def behind_a_slow_link(workers: int, count: int = 1) -> list[str]:
    """Rank 0 is alone on node1, and the workers are on `count` other hosts, that many on each."""
    return across_hosts([1] + count * [workers], "--rate", f"{8 * LINK_BYTES_PER_SECOND:.0f}bit")


def scaling(sleeper: Sleeper) -> None:
    print("Steps of 5 ms on 10,000 parameters")
    rates = {}
    for workers in (1, 8, 32):
        steps = 600 * workers
        rates[workers] = steps / sleeper.seconds(one_host(workers), 10_000, 0.005, steps=steps)
        share = rates[workers] / (workers * rates[1])
        print(f"  {workers:2} workers: {rates[workers]:5.0f} steps/s, {share:.1%} of {workers} x one")


def slow_worker(sleeper: Sleeper) -> None:
    print("One worker of 4 is ten times slower")
    seconds = sleeper.seconds(one_host(4), 10_000, 0.005, 10, steps=2000)
    ideal = 2000 * 0.005 / (3 + 1 / 10)
    print(f"  {seconds:.2f} s, {seconds / ideal:.3f} x the ideal {ideal:.2f} s")

    print("One worker of 8 is five times slower")
    free, in_step = (sleeper.seconds(one_host(8), 10_000, 0.005, 5, steps=2000, method=method)
                     for method in ("easgd", "local"))
    print(f"  easgd {free:.2f} s, local {in_step:.2f} s: {in_step / free:.2f} x as fast")


def modelled_rate(workers: int, size: int, tau: int, step: float) -> float:
    """Steps a second, by the model of docs/clusters.md. `size` is the center's bytes."""
    one_way = size / LINK_BYTES_PER_SECOND
    stripes = max(1, min(workers // 2, size // STRIPE_BYTES, MOST_STRIPES))
    center_time = one_way * (1 + 1 / stripes)
    return tau * min(workers / (tau * step + 2 * one_way), 1 / center_time)


def center(sleeper: Sleeper) -> None:
    print(f"Across hosts at {8 * LINK_BYTES_PER_SECOND / 1e9:g} Gbit/s with transport rma, in steps a second")
    print("  parameters  step ms  tau  workers  measured  modelled  ratio")
    step = 0.025
    for parameters, tau, counts in [(235_146, 4, (1, 4, 8, 16, 24)), (1_000_000, 8, (2, 16))]:
        for workers in counts:
            model = modelled_rate(workers, 4 * parameters, tau, step)
            steps = math.ceil(6 * model)
            rate = steps / sleeper.seconds(behind_a_slow_link(workers), parameters, step, span="steps",
                                           steps=steps, tau=tau, transport="rma")
            print(f"  {parameters:10,} {1000 * step:8g} {tau:4} {workers:8} {rate:9.0f} {model:9.0f}",
                  f"{rate / model:6.2f}", flush=True)


def hosts(sleeper: Sleeper) -> None:
    count, each, parameters, step, steps = 8, 8, 235_146, 0.025, 240
    workers = count * each
    print(f"{count} hosts of {each} workers behind one link of {8 * LINK_BYTES_PER_SECOND / 1e9:g} Gbit/s,",
          f"with steps of {1000 * step:g} ms on {parameters:,} parameters")
    alone = steps / sleeper.seconds([], parameters, step, span="steps", steps=steps)
    with tempfile.TemporaryDirectory() as folder:
        run, program = Path(folder) / "run.h5", sleeper.program.with_name("easgd")
        rate = workers * steps / sleeper.seconds(behind_a_slow_link(each, count), parameters, step,
                                                 span="steps", steps=workers * steps, out=run, force="true")
        shown = json.loads(subprocess.check_output([program, "show", run, "--json"]))
    print(f"  {rate:.0f} steps/s, {rate / (workers * alone):.1%} of {workers} x one worker's {alone:.1f}")
    print("  in the last round:\n  host  steps between exchanges  bits  round trip, ms")
    for host in shown["host_totals"]:
        if host["link_exchanges"]:
            period = host["steps"] / host["workers"] / host["link_exchanges"]
            print(f"  {host['host']:4} {period:24.2f} {host['bits']:5g} {1000 * host['round_trip']:15.1f}")


def main() -> None:
    parts = {"scaling": scaling, "slow-worker": slow_worker, "center": center, "hosts": hosts}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--build", type=Path, default=BUILD)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no part named {', '.join(unknown)}")
    for name in arguments.parts:
        parts[name](Sleeper(arguments.build.resolve() / "sleeper", arguments.rounds))


if __name__ == "__main__":
    main()
