# The libFuzzer targets. They are a project of their own, because all the code must be built for them by clang.
cmake_minimum_required(VERSION 3.18)
project(easgd_fuzz LANGUAGES C)

add_compile_options(-g -O1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
set(BUILD_TESTING OFF CACHE BOOL "")
set(EASGD_X86_KERNELS OFF CACHE BOOL "" FORCE)
set(CMAKE_BUILD_TYPE None)
add_subdirectory(../.. easgd EXCLUDE_FROM_ALL)

# Only the layers that read: the numeric kernels take very long to compile with this instrumentation.
file(GLOB reading_sources CONFIGURE_DEPENDS ../../src/base/*.c ../../src/options/*.c ../../src/comm/*.c
                                            ../../src/data/*.c ../../src/formats/*.c ../../src/formats/table/*.c
                                            ../../src/data/*/*.c ../../src/formats/npz/*.c
                                            ../../src/formats/hdf5/*.c ../../src/runfile/archive*.c ../../src/dataset/*.c)
set(scanner ../../src/formats/kernels/fields_f64.c)
set_source_files_properties(${scanner} PROPERTIES COMPILE_OPTIONS -march=native COMPILE_DEFINITIONS
                                                  "REAL_BITS=64;VECTOR_BYTES=16;VARIANT_SUFFIX=f64_baseline")
set_property(SOURCE ../../src/comm/mca_parameters.c PROPERTY COMPILE_DEFINITIONS OPEN_MPI_SYSCONFDIR="")
add_library(readers STATIC ${reading_sources} ${scanner})
target_link_libraries(readers PUBLIC easgd_dependencies)

# A target is a source file, and for a data format the name that the format gives itself.
function(fuzz_target name source)
  add_executable(fuzz_${name} ${source} input.c)
  target_compile_definitions(fuzz_${name} PRIVATE FORMAT_NAME="${ARGN}")
  target_link_libraries(fuzz_${name} PRIVATE readers)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer,address,undefined)
endfunction()

fuzz_target(table fuzz_format.c table)
fuzz_target(libsvm fuzz_format.c LIBSVM)
fuzz_target(matrix_market fuzz_format.c "Matrix Market")
fuzz_target(npy fuzz_format.c NumPy)
fuzz_target(npz fuzz_format.c "NumPy .npz")
fuzz_target(idx fuzz_format.c IDX)
fuzz_target(decimal fuzz_decimal.c)
fuzz_target(date fuzz_date.c)
fuzz_target(schema fuzz_schema.c)
fuzz_target(config fuzz_config.c)
