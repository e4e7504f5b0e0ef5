"""What configuring accepts and refuses."""

import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("version", ["1.10.6", "1.12.0"])
def test_an_hdf5_that_cannot_turn_locking_off_is_refused(tmp_path, version):
    (tmp_path / "FindHDF5.cmake").write_text(f"set(HDF5_FOUND TRUE)\nset(HDF5_VERSION {version})\n")
    (tmp_path / "FindMPI.cmake").write_text("set(MPI_FOUND TRUE)\n")
    done = subprocess.run(["cmake", "-S", ROOT, "-B", tmp_path / "build", f"-DCMAKE_MODULE_PATH={tmp_path}"],
                          capture_output=True, text=True)
    assert done.returncode != 0 and "needs HDF5 1.10.7" in done.stderr and version in done.stderr
