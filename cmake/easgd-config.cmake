# For find_package(easgd). It gives the targets easgd::easgd, which brings MPI with it, and easgd::model, which needs
# none. With COMPONENTS model, MPI is not looked for.
include(CMakeFindDependencyMacro)

if(NOT TARGET easgd::easgd)
  include(${CMAKE_CURRENT_LIST_DIR}/easgd-targets.cmake)
endif()

# CMake finds MPI only for a language that the project has enabled.
if(CMAKE_C_COMPILER_LOADED)
  set(easgd_language C)
elseif(CMAKE_CXX_COMPILER_LOADED)
  set(easgd_language CXX)
else()
  set(easgd_language Fortran)
endif()

if(NOT easgd_FIND_COMPONENTS STREQUAL "model")
  find_dependency(MPI COMPONENTS ${easgd_language})
  set_property(TARGET easgd::easgd PROPERTY INTERFACE_LINK_LIBRARIES MPI::MPI_${easgd_language})
  # In C++, the mpi.h of Open MPI 4 would otherwise need the library of its old C++ classes.
  set_property(TARGET easgd::easgd PROPERTY INTERFACE_COMPILE_DEFINITIONS OMPI_SKIP_MPICXX)
endif()
