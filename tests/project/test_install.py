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


def pkg_config(run, libraries):
    flags = run("pkg-config", "--cflags", "--libs", "easgd", PKG_CONFIG_PATH=libraries / "pkgconfig")
    return [*shlex.split(flags), f"-Wl,-rpath,{libraries}"]


def test_the_program_trains_under_mpirun(easgd, run, prefix):
    run(prefix / "bin/easgd", "generate", "classes", "--out", "classes.h5")
    assert '"finished"' in run(prefix / "bin/easgd", "train", "classes.h5", "--epochs", 1, "--json", ranks=3)


def test_nothing_points_into_the_checkout_or_the_build(run, prefix, libraries, checkout, build):
    texts = [run("readelf", "--dynamic", prefix / "bin/easgd", libraries / "libeasgd.so")]
    texts += [path.read_text() for path in libraries.rglob("*") if path.suffix in (".pc", ".cmake")]
    for folder in (build, checkout / "include", checkout / "src"):
        assert not any(str(folder) in text for text in texts)


def test_the_library_has_a_version_and_exports_just_its_header(run, prefix, libraries):
    library = libraries / "libeasgd.so"
    assert re.search(r"soname: \[libeasgd\.so\.\d", run("readelf", "--dynamic", library))
    exported = {line.split()[-1] for line in run("nm", "--dynamic", "--defined-only", library).splitlines()}
    declared = re.findall(r"^EASGD_API [^(]*\b(easgd_\w+)\(", (prefix / "include/easgd.h").read_text(), re.M)
    assert declared and exported == set(declared)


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
