"""What show and plot say of hosts, their links, and lost workers."""

import numpy as np
import pytest
from run_files import write_run
from test_plot import curves_of, draw, script_of, texts


def three_hosts(number, t):
    """Two workers on each. Worker 3 is away for one report, and the last row gives worker 5 up."""
    delegate = np.where((number == 2) | (number == 4), 1, np.nan)
    return {"host": number // 2, "lost": 1 * ((number == 3) & (t >= 0.5) | (number == 5) & (t == 1)),
            "sent_bytes": delegate * number * 1e6 * t, "received_bytes": delegate * 3e9 * t,
            "link_exchanges": delegate * 200 * t, "bits": delegate * np.where(t < 0.5, 8, number),
            "round_trip": delegate * 0.025}


@pytest.fixture
def run(easgd):
    write_run("run.h5", workers=6, worker=three_hosts, summary={"hosts": 3, "lost_workers": 1})
    return "run.h5"


def test_show_gives_each_hosts_link_and_losses(easgd, run):
    shown = easgd.json("show", run)
    first, second, third = shown["host_totals"]
    assert (first["workers"], first["sent_bytes"], first["bits"], first["lost"]) == (2, None, None, 0)
    assert second == {"host": 1, "workers": 2, "steps": 2000, "sent_bytes": 2e6, "received_bytes": 3e9,
                      "link_exchanges": 200, "bits": 2, "round_trip": 0.025, "lost": 1, "absent": 0}
    assert (third["lost"], third["absent"]) == (1, 1)
    assert [worker["worker"] for worker in shown["worker_totals"] if worker["absent"]] == [5]
    lost, = (finding["text"] for finding in shown["diagnosis"] if finding["kind"] == "lost")
    assert "worker 3 of host 1 (rejoined), worker 5 of host 2 (still absent)" in lost

    lines = easgd.run("show", run).stdout.splitlines()
    assert "1 2 2 MB 3 GB 2 25 ms 1 1".split() in [line.split() for line in lines]


def test_plots_follow_the_links_and_the_workers_present(easgd, run):
    assert {"host 1", "host 2", "bits per value", "round trip (ms)", "sent so far (MB)",
            "Lost and rejoined workers"} <= set(texts(draw(easgd, run)))
    present, = curves_of(script_of(easgd, run, "--kind", "lost", "--against", "time"))
    assert np.allclose(np.array(present)[:, :2],
                       [[0, 6], [5, 6], [5, 5], [5.25, 5], [5.25, 6], [10, 6], [10, 5], [10, 5]])


def test_a_run_that_names_no_hosts_has_none_to_show(easgd):
    write_run("run.h5")
    assert "host_totals" not in easgd.json("show", "run.h5")
    assert "across hosts" in easgd.refusal("plot", "run.h5", "--kind", "links")
    assert "lost a worker" in easgd.refusal("plot", "run.h5", "--kind", "lost")


@pytest.mark.parametrize("host", [-1, 1e18, np.inf])
def test_an_impossible_host_is_refused(easgd, host):
    write_run("run.h5", worker=lambda number, t: {"host": np.where(number == 1, host, 0)})
    assert "/workers/host" in easgd.refusal("show", "run.h5")
