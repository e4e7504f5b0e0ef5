"""pip builds a wheel from a git URL, and it works in an environment that has only NumPy."""

import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

TRAIN = """
import easgd, numpy as np
x = np.random.default_rng(1).standard_normal((300, 4))
fitted = easgd.Classifier(**{options}).fit(x, x[:, 0] > 0)
assert fitted.score(x, x[:, 0] > 0) > 0.95 and fitted.summary_["workers"] == 2
print(easgd.__file__)
"""


def test_a_wheel_from_a_git_url_trains_under_mpirun(run, checkout, program):
    if not (checkout / ".git").exists():
        pytest.skip("this is not a git checkout")
    # The kernels have their own tests, and take most of a build's time.
    run(sys.executable, "-m", "pip", "wheel", "--no-index", "--no-build-isolation", "--no-deps",
        "-Ccmake.define.EASGD_X86_KERNELS=OFF", "-Ccmake.define.CMAKE_C_FLAGS_RELEASE=-O0",
        f"git+file://{checkout}@{run('git', '-C', checkout, 'rev-parse', 'HEAD').strip()}")
    version = program.run("--version").stdout.split()[1]
    wheel, = Path().glob(f"easgd-{version}-py3-none-linux_*.whl")
    assert "easgd/py.typed" in zipfile.ZipFile(wheel).namelist()

    run(sys.executable, "-m", "venv", "--without-pip", "fresh")
    python = Path("fresh/bin/python").absolute()
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-index", "--no-deps", wheel)
    packages = next(Path("fresh").glob("lib/*/site-packages")).absolute()
    (packages / "numpy").symlink_to(Path(np.__file__).parent)
    assert str(packages) in run(python, "-c", TRAIN.format(options={}), ranks=3, PYTHONPATH="")
    assert str(packages) in run(python, "-c", TRAIN.format(options={"workers": 2}), PYTHONPATH="")
    assert run("fresh/bin/easgd", "--version").split()[1] == version
