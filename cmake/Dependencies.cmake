# Finds the libraries, and gathers them and the include paths in the target easgd_dependencies.
find_package(MPI REQUIRED COMPONENTS C)
find_package(HDF5 REQUIRED COMPONENTS C)
# For H5Pset_file_locking, which the 1.12 series gained a release later. A parallel build serves as a serial one.
if(HDF5_VERSION AND (HDF5_VERSION VERSION_LESS 1.10.7 OR HDF5_VERSION VERSION_EQUAL 1.12.0))
  message(FATAL_ERROR "easgd needs HDF5 1.10.7 or newer, other than 1.12.0, but found ${HDF5_VERSION}. "
                      "Name another with -DHDF5_ROOT=PREFIX.")
endif()
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET yaml-0.1 jansson liblzf libutf8proc libxxhash)

# Any BLAS, which BLA_VENDOR can choose. Some builds hold its C interfaces, and others keep them in libraries apart.
find_package(BLAS REQUIRED)
find_package(LAPACK REQUIRED)
list(GET BLAS_LIBRARIES 0 blas_library)
get_filename_component(blas_folder "${blas_library}" DIRECTORY)
set(matrix_libraries ${LAPACK_LIBRARIES} ${BLAS_LIBRARIES})
set(matrix_includes "")
include(CheckFunctionExists)
macro(find_c_interface name header function)
  find_path(${name}_INCLUDE_DIR ${header}.h HINTS ${blas_folder}/../include PATH_SUFFIXES openblas flexiblas blis
            REQUIRED)
  list(APPEND matrix_includes ${${name}_INCLUDE_DIR})
  set(CMAKE_REQUIRED_LIBRARIES ${matrix_libraries})
  check_function_exists(${function} BLAS_HOLDS_${name})
  unset(CMAKE_REQUIRED_LIBRARIES)
  if(NOT BLAS_HOLDS_${name})
    find_library(${name}_LIBRARY ${header} HINTS ${blas_folder} REQUIRED)
    list(PREPEND matrix_libraries ${${name}_LIBRARY})
  endif()
endmacro()
find_c_interface(CBLAS cblas cblas_dgemm)
find_c_interface(LAPACKE lapacke LAPACKE_dpotrf)

# oneDNN's own CMake package would ask for a C++ compiler, and Debian's for OpenCL too.
find_path(DNNL_INCLUDE_DIR dnnl.h REQUIRED)
find_library(DNNL_LIBRARY dnnl REQUIRED)

# Where Open MPI keeps the site's parameters. Empty for another MPI.
get_filename_component(mpi_programs "${MPI_C_COMPILER}" DIRECTORY)
find_program(OMPI_INFO ompi_info HINTS ${mpi_programs} NO_DEFAULT_PATH)
execute_process(COMMAND ${OMPI_INFO} --path sysconfdir --parsable OUTPUT_VARIABLE sysconfdir ERROR_QUIET
                OUTPUT_STRIP_TRAILING_WHITESPACE)
string(REPLACE "path:sysconfdir:" "" sysconfdir "${sysconfdir}")
set_property(SOURCE src/comm/mca_parameters.c PROPERTY COMPILE_DEFINITIONS OPEN_MPI_SYSCONFDIR="${sysconfdir}")

add_library(easgd_dependencies INTERFACE)
target_include_directories(easgd_dependencies INTERFACE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_include_directories(easgd_dependencies SYSTEM INTERFACE ${HDF5_INCLUDE_DIRS} ${matrix_includes}
                                                               ${DNNL_INCLUDE_DIR})
target_compile_definitions(easgd_dependencies INTERFACE _GNU_SOURCE EASGD_VERSION="${PROJECT_VERSION}")
add_library(easgd_serial_dependencies INTERFACE)
target_link_libraries(easgd_serial_dependencies INTERFACE ${HDF5_C_LIBRARIES} ${matrix_libraries} ${DNNL_LIBRARY}
                                                          PkgConfig::LIBRARIES ZLIB::ZLIB Threads::Threads m)
target_link_libraries(easgd_dependencies INTERFACE MPI::MPI_C easgd_serial_dependencies ${CMAKE_DL_LIBS})
