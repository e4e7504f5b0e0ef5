# For rattler-build, from a checkout: rattler-build build --recipe packaging/conda-forge --channel conda-forge
# A feedstock gives the url and the sha256 of a release's tarball in place of the path.
context:
  version: "0.1.0"

package:
  name: easgd
  version: ${{ version }}

source:
  path: ../..

build:
  number: 0
  string: mpi_${{ mpi }}_py${{ python | version_to_buildstring }}h${{ hash }}_0
  skip: not linux
  script:
    - cmake -G Ninja -B build-conda ${CMAKE_ARGS} -DBUILD_TESTING=OFF -DBLA_VENDOR=Generic
      -DCMAKE_INSTALL_PREFIX="${PREFIX}" -DCMAKE_INSTALL_LIBDIR=lib -DEASGD_PYTHON_DIR="${SP_DIR}"
    - cmake --build build-conda --parallel "${CPU_COUNT}"
    - cmake --install build-conda

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("fortran") }}
    - ${{ stdlib("c") }}
    - cmake >=3.18
    - ninja
    - pkg-config
  host:
    - ${{ mpi }}
    - python
    - hdf5 * nompi*
    - libblas
    - libcblas
    - liblapack
    - liblapacke
    - blas-devel
    - onednn
    - yaml
    - jansson
    - zlib
    - liblzf
    - libutf8proc
    - xxhash
  run:
    - ${{ mpi }}
    - python
    - numpy >=1.21
  run_exports:
    - ${{ pin_subpackage("easgd", upper_bound="x.x") }}

tests:
  - script:
      - easgd generate classes --out rows.h5
      - easgd train rows.h5 --epochs 1
      - python -c "import easgd; assert easgd.load('run.h5').outputs == 3"

about:
  summary: Elastic Averaging SGD over MPI, as a program, a C library and a Python package
