"""For Spack 1. Copy it to packages/easgd/ of a repository of yours, and then in a checkout of easgd:

    spack dev-build easgd@0.1.0 +python
"""

from spack_repo.builtin.build_systems.cmake import CMakePackage

from spack.package import depends_on, extends, requires, variant, version


class Easgd(CMakePackage):
    """Elastic Averaging SGD over MPI, as a program, a C library and a Python package."""

    # A release adds its url, and the sha256 of each version.
    manual_download = True
    version("0.1.0")

    variant("python", default=True, description="Make the Python package importable")
    variant("fortran", default=True, description="Build the Fortran modules")
    variant("plot", default=False, description="Add gnuplot, for easgd plot")

    requires("platform=linux")
    depends_on("c", type="build")
    depends_on("fortran", type="build", when="+fortran")
    depends_on("cmake@3.18:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("mpi")
    depends_on("hdf5@1.10.7:1.10,1.12.1:")
    depends_on("openblas")
    depends_on("onednn")
    depends_on("libyaml")
    depends_on("jansson")
    depends_on("zlib-api")
    depends_on("liblzf")
    depends_on("utf8proc")
    depends_on("xxhash@0.8:")
    depends_on("gnuplot", type="run", when="+plot")
    extends("python@3.9:", when="+python")
    depends_on("py-numpy@1.21:", type="run", when="+python")

    def cmake_args(self):
        arguments = [self.define("BUILD_TESTING", False), self.define("BLA_VENDOR", "OpenBLAS"),
                     self.define("MPI_C_COMPILER", self.spec["mpi"].mpicc),
                     self.define_from_variant("EASGD_FORTRAN", "fortran")]
        if self.spec.satisfies("+python"):
            arguments.append(self.define("EASGD_PYTHON_DIR", self.spec["python"].package.purelib))
        return arguments
