# For find_package(easgd). It gives the target easgd::easgd, which brings MPI with it.
include(CMakeFindDependencyMacro)

# CMake finds MPI only for a language that the project has enabled.
if(CMAKE_C_COMPILER_LOADED)
  set(easgd_language C)
else()
  set(easgd_language CXX)
endif()
find_dependency(MPI COMPONENTS ${easgd_language})

if(NOT TARGET easgd::easgd)
  include(${CMAKE_CURRENT_LIST_DIR}/easgd-targets.cmake)
  set_property(TARGET easgd::easgd APPEND PROPERTY INTERFACE_LINK_LIBRARIES MPI::MPI_${easgd_language})
  # In C++, the mpi.h of Open MPI 4 would otherwise need the library of its old C++ classes.
  set_property(TARGET easgd::easgd APPEND PROPERTY INTERFACE_COMPILE_DEFINITIONS OMPI_SKIP_MPICXX)
endif()
