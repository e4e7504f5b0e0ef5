# Everything that building and testing need, with no root: micromamba create -f environment.yml
name: easgd
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cmake >=3.18
  - make
  - pkg-config
  - openmpi >=5
  - hdf5 >=2 nompi*
  - openblas
  - liblapacke
  - onednn >=3 omp*
  - yaml
  - jansson
  - zlib
  - liblzf
  - libutf8proc
  - xxhash
  - gnuplot
  # For the tests alone.
  - check
  - cxx-compiler
  - fortran-compiler
  - pytest
  - numpy
  - scipy
  - h5py
  - pyyaml
  - matplotlib-base
