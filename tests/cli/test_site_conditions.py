"""The limits and settings that clusters put on a program."""

import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

unsanitized = pytest.mark.skipif("EASGD_SANITIZED" in os.environ, reason="the sanitizers need more room")


@pytest.fixture
def table(easgd):
    easgd.run("generate", "classes", "--out", "table.h5")
    return "table.h5"


def address_space(kibibytes):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (kibibytes << 10,) * 2)}


@unsanitized
def test_a_small_address_space_serves_for_reading_and_is_refused_for_training(easgd, table):
    easgd.run("train", table, "--epochs", 1, **address_space(600000))
    assert "easgd" in easgd.run("--version", **address_space(150000)).stdout
    assert easgd.json("show", "run.h5", **address_space(150000))["status"] == "finished"
    assert "ulimit -v" in easgd.refusal("train", table, "--force", status=1, **address_space(150000))


@unsanitized
def test_no_thread_is_needed(easgd, table):
    """`ulimit -u` does not bind root, so threads are refused by asking for stacks that cannot be had."""
    def forbid_threads():
        resource.setrlimit(resource.RLIMIT_NPROC, (1, 1))
        resource.setrlimit(resource.RLIMIT_STACK, (8 << 30, resource.getrlimit(resource.RLIMIT_STACK)[1]))
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30,) * 2)

    assert easgd.json("train", table, "--epochs", 1, preexec_fn=forbid_threads)["status"] == "finished"


def test_the_program_keeps_all_its_cores(easgd):
    os.mkfifo("train.yaml")
    with subprocess.Popen(easgd.command("train", "train.yaml")) as job, open("train.yaml", "w"):
        assert os.sched_getaffinity(job.pid) == os.sched_getaffinity(0)


def test_solve_keeps_within_a_control_groups_limit(easgd):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode != 0:
        pytest.skip("this user may not make a mount namespace")
    random = np.random.default_rng(1)
    np.save("A.npy", random.standard_normal((1300, 1200), dtype=np.float32))
    np.save("b.npy", random.standard_normal(1300))
    limit = """mount -t tmpfs none /sys/fs/cgroup && mkdir /sys/fs/cgroup/memory &&
        echo $0 | tee /sys/fs/cgroup/memory.max >/sys/fs/cgroup/memory/memory.limit_in_bytes && exec "$@" """

    def log(bytes_allowed):
        solve = easgd.command("solve", "A.npy", "--rhs", "b.npy", "--force")
        return subprocess.run(["unshare", "-rm", "sh", "-c", limit, str(bytes_allowed), *solve], check=True,
                              text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout

    assert "cholesky" in log(1 << 30).lower()
    assert "cholesky" not in log(20 << 20).lower()


def test_one_host_needs_no_shared_window_from_mpi(easgd, table):
    result = easgd.json("train", table, "--epochs", 1, ranks=3, env={**os.environ, "OMPI_MCA_osc": "^sm"})
    assert result["status"] == "finished"


@pytest.mark.parametrize("file", [".openmpi/mca-params.conf", "openmpi-mca-params.conf"])
@pytest.mark.parametrize("line", ["btl = self,tcp", "osc = sm"])
def test_parameters_in_open_mpis_files_are_obeyed(easgd, table, tmp_path, file, line):
    Path(".openmpi").mkdir()
    Path("openmpi-mca-params.conf").touch()
    framework, _, chosen = line.split()
    Path(file).write_text(f"{line}\n{framework}_base_verbose = 10\n")
    site = {"HOME": str(tmp_path), "OPAL_SYSCONFDIR": str(tmp_path)}
    log = easgd.run("train", table, "--epochs", 1, ranks=2, env={**os.environ, **site}).stderr
    loaded = {row.split()[-1] for row in log.splitlines() if "found loaded component" in row}
    assert loaded == set(chosen.split(","))


def test_a_start_that_makes_no_progress_ends_with_a_message(easgd, table):
    launcher = easgd.command(ranks=2)[:-1]
    second_rank_is_late = '[ "$PMIX_RANK" = 0 ] || exec sleep 600; exec "$@"'
    done = subprocess.run([*launcher, "sh", "-c", second_rank_is_late, "sh", *easgd.command("train", table)],
                          env={**os.environ, "EASGD_START_TIMEOUT": "1"}, capture_output=True, text=True,
                          stdin=subprocess.DEVNULL, timeout=120)
    assert done.returncode == 69 and "easgd: MPI did not start within 1 s" in done.stderr, done.stderr


@pytest.mark.parametrize("task", ["0", "2"])
def test_show_runs_in_any_task_of_a_step(easgd, table, task):
    step = {**os.environ, "SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": task}
    assert easgd.json("show", table, env=step)["rows"] > 0


def test_sockets_that_the_program_inherits_are_left_alone(easgd, table):
    Path("parent.py").write_text("""import socket, subprocess, sys
with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as ours:
    subprocess.run(sys.argv[1:], pass_fds=[ours.fileno()], check=True)
    sys.exit(ours.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY))
""")
    launcher = easgd.command(ranks=2)[:-1]
    subprocess.run([*launcher, sys.executable, "parent.py", *easgd.command("train", table, "--epochs", 1)],
                   stdin=subprocess.DEVNULL, timeout=120, check=True)
