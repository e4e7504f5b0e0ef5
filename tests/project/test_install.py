"""Installs the build, moves the installed tree, and uses it as a separate project would."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif("EASGD_SANITIZED" in os.environ, reason="a sanitized build is not installed")

FROM_CXX = """#include <easgd.h>
#include <iostream>
int main() { std::cout << easgd_version(); }
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory, run, build):
    folder = tmp_path_factory.mktemp("install")
    # Naming the component keeps the manifest of a real installation from being overwritten.
    run("cmake", "--install", build, "--component", "Unspecified", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def libraries(prefix):
    return next(prefix.rglob("libeasgd.so")).parent


def pkg_config(run, libraries, package="easgd"):
    flags = run("pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=libraries / "pkgconfig")
    return [*shlex.split(flags), f"-Wl,-rpath,{libraries}"]


def test_the_program_trains_under_mpirun(easgd, run, prefix):
    run(prefix / "bin/easgd", "generate", "classes", "--out", "classes.h5")
    assert '"finished"' in run(prefix / "bin/easgd", "train", "classes.h5", "--epochs", 1, "--json", ranks=3)


def test_nothing_points_into_the_checkout_or_the_build(run, prefix, libraries, checkout, build):
    texts = [run("readelf", "--dynamic", prefix / "bin/easgd", libraries / "libeasgd.so")]
    texts += [path.read_text() for path in libraries.rglob("*") if path.suffix in (".pc", ".cmake")]
    for folder in (build, checkout / "include", checkout / "src"):
        assert not any(str(folder) in text for text in texts)


@pytest.mark.parametrize("name, headers", [("easgd", ["easgd.h", "easgd_model.h"]),
                                           ("easgd_model", ["easgd_model.h"])])
def test_a_library_has_a_version_and_exports_just_its_headers(run, prefix, libraries, name, headers):
    library = libraries / f"lib{name}.so"
    assert re.search(rf"soname: \[lib{name}\.so\.\d", run("readelf", "--dynamic", library))
    exported = {line.split()[-1] for line in run("nm", "--dynamic", "--defined-only", library).splitlines()}
    text = "".join((prefix / "include" / header).read_text() for header in headers)
    declared = re.findall(r"^EASGD_API [^(]*\b(easgd_\w+)\(", text, re.M)
    assert declared and exported == set(declared)


def test_a_program_that_predicts_loads_no_mpi(easgd, run, prefix, libraries):
    source = prefix / "share/easgd/examples/library/predict_rows.c"
    run(os.environ.get("CC", "cc"), "-std=c99", "-pedantic-errors", source,
        *pkg_config(run, libraries, "easgd-model"))
    loaded = run("ldd", "./a.out")
    if re.search(r"libhdf5_\w*mpi", loaded):
        pytest.skip("this build's HDF5 is a parallel one, which brings MPI")
    assert "libeasgd_model" in loaded and not re.search(r"libmpi|libeasgd\.", loaded)


def test_a_fortran_simulation_follows_its_surrogate(easgd, run, prefix, libraries):
    if not (libraries / "libeasgd_fortran.a").exists():
        pytest.skip("this build has no Fortran")
    examples = prefix / "share/easgd/examples/library"
    run("cmake", "-S", examples, "-B", ".", f"-DCMAKE_PREFIX_PATH={prefix}", "-DWITH_FORTRAN=ON")
    run("cmake", "--build", ".", "--target", "pendulum_train")
    assert "wrote pendulum.h5" in run("./pendulum_train", ranks=3)
    run(os.environ.get("FC", "gfortran"), examples / "pendulum.f90",
        *pkg_config(run, libraries, "easgd-model-fortran"))
    exact, learned = ([float(word) for word in line.split()[1:]]
                      for line in run("./a.out", "pendulum.h5").splitlines())
    assert max(map(abs, exact)) > 0.3 and learned == pytest.approx(exact, abs=0.1)


def test_find_package(easgd, run, prefix):
    run("cmake", "-S", prefix / "share/easgd/examples/library", "-B", ".", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", ".", "--target", "callback")
    assert "minimum at" in run("./callback", ranks=2)


def test_pkg_config(easgd, run, prefix, libraries):
    source = prefix / "share/easgd/examples/library/callback.c"
    run(os.environ.get("CC", "cc"), "-std=c99", "-pedantic-errors", source, *pkg_config(run, libraries))
    assert "minimum at" in run("./a.out", ranks=2)


def test_a_project_in_cxx_alone(easgd, run, prefix, libraries):
    Path("main.cpp").write_text(FROM_CXX)
    Path("CMakeLists.txt").write_text("cmake_minimum_required(VERSION 3.18)\nproject(user CXX)\n"
                                      "find_package(easgd REQUIRED)\nadd_executable(user main.cpp)\n"
                                      "target_link_libraries(user easgd::easgd)\n")
    run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "build")
    run(os.environ.get("CXX", "c++"), "main.cpp", *pkg_config(run, libraries))
    assert run("build/user") == run("./a.out") == run(prefix / "bin/easgd", "--version").split()[1]


def test_the_manual_completion_configs_and_slurm_scripts_are_there(prefix, checkout):
    assert ".TH" in (prefix / "share/man/man1/easgd.1").read_text()
    subprocess.run(["bash", "-ec", 'source "$0"; complete -p easgd',
                    prefix / "share/bash-completion/completions/easgd"], check=True)
    for folder in ("configs", "slurm"):
        assert sorted(os.listdir(prefix / "share/easgd" / folder)) == sorted(os.listdir(checkout / folder))
