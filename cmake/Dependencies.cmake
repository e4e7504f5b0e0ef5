# Finds the libraries, and gathers them and the include paths in the target easgd_dependencies.
find_package(MPI REQUIRED COMPONENTS C)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET openblas yaml-0.1 jansson liblzf libutf8proc libxxhash)

# Debian keeps LAPACKE in a library of its own; most other builds of OpenBLAS hold it.
find_path(LAPACKE_INCLUDE_DIR lapacke.h HINTS ${LIBRARIES_INCLUDE_DIRS} REQUIRED)
find_library(LAPACKE_LIBRARY NAMES lapacke openblas NAMES_PER_DIR HINTS ${LAPACKE_INCLUDE_DIR}/../lib REQUIRED)

add_library(easgd_dependencies INTERFACE)
target_include_directories(easgd_dependencies INTERFACE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_include_directories(easgd_dependencies SYSTEM INTERFACE ${HDF5_INCLUDE_DIRS} ${LAPACKE_INCLUDE_DIR})
target_compile_definitions(easgd_dependencies INTERFACE _GNU_SOURCE EASGD_VERSION="${PROJECT_VERSION}")
target_link_libraries(easgd_dependencies INTERFACE MPI::MPI_C ${HDF5_C_LIBRARIES} ${LAPACKE_LIBRARY}
                                                   PkgConfig::LIBRARIES ZLIB::ZLIB Threads::Threads m)
