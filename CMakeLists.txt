cmake_minimum_required(VERSION 3.18)
project(easgd VERSION 0.1.0 DESCRIPTION "Elastic Averaging SGD over MPI" LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(EASGD_WERROR "Treat warnings in the source as errors" OFF)
option(EASGD_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(EASGD_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)

include(cmake/Dependencies.cmake)
include(cmake/Sanitizers.cmake)

set(warnings -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes
             $<$<BOOL:${EASGD_WERROR}>:-Werror>)

# Compiles sources of the product.
function(easgd_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PRIVATE easgd_dependencies)
  target_compile_options(${name} PRIVATE ${warnings})
endfunction()

file(GLOB core_sources CONFIGURE_DEPENDS src/*/*.c src/*/*/*.c)
list(FILTER core_sources EXCLUDE REGEX "/src/(cli|api/model|[^/]*/kernels)/[^/]*$")
easgd_objects(easgd_core_objects ${core_sources})
file(GLOB model_sources CONFIGURE_DEPENDS src/api/model/*.c)
easgd_objects(easgd_model_objects ${model_sources})
set(core_objects $<TARGET_OBJECTS:easgd_core_objects> $<TARGET_OBJECTS:easgd_model_objects>)
include(cmake/Kernels.cmake)

# For a caller that asks the library for several workers.
include(GNUInstallDirs)
file(RELATIVE_PATH libraries_to_programs ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
set_property(SOURCE src/api/local_job.c PROPERTY COMPILE_DEFINITIONS
             LAUNCHER_PATH="${MPIEXEC_EXECUTABLE}" LIBRARIES_TO_PROGRAMS="${libraries_to_programs}")

# The program and the tests reach inside the library, so they link it statically.
add_library(easgd_core STATIC ${core_objects})
target_link_libraries(easgd_core PUBLIC easgd_dependencies)

# A shared library that exports the public headers' functions among these objects, and drops what they do not need.
function(easgd_library name)
  add_library(${name} SHARED ${ARGN})
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_options(${name} PRIVATE LINKER:--gc-sections LINKER:--as-needed
                                      LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
  # Before 1.0, a minor version may change the interface.
  set_target_properties(${name} PROPERTIES VERSION ${PROJECT_VERSION}
                                           SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endfunction()

easgd_library(easgd ${core_objects})
target_link_libraries(easgd PRIVATE $<BUILD_INTERFACE:easgd_dependencies> PUBLIC $<BUILD_INTERFACE:MPI::MPI_C>)

# It is not given MPI, so it fails to link if predicting comes to need any.
easgd_library(easgd_model $<TARGET_OBJECTS:easgd_model_objects>)
add_dependencies(easgd_model easgd_core)
set_target_properties(easgd_model PROPERTIES EXPORT_NAME model LINK_DEPENDS $<TARGET_FILE:easgd_core>)
target_link_libraries(easgd_model PRIVATE $<BUILD_INTERFACE:$<TARGET_FILE:easgd_core>>
                                          $<BUILD_INTERFACE:easgd_serial_dependencies>)
if(NOT EASGD_SANITIZE AND NOT EASGD_SANITIZE_THREADS)
  target_link_options(easgd_model PRIVATE LINKER:--no-undefined)
endif()

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
easgd_objects(easgd_cli_objects ${cli_sources})
easgd_executable(easgd_program $<TARGET_OBJECTS:easgd_cli_objects>)
target_link_libraries(easgd_program PRIVATE easgd_core)
set_target_properties(easgd_program PROPERTIES OUTPUT_NAME easgd)
configure_file(scripts/easgd-run easgd-run COPYONLY) # the Slurm scripts look for it beside the program

# Programs that use the library through its public header alone.
function(easgd_clients library)
  foreach(source ${ARGN})
    get_filename_component(name ${source} NAME_WE)
    easgd_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ${library} m $<$<BOOL:${EASGD_SANITIZE}>:MPI::MPI_C>) # its defaults call MPI
    target_compile_options(${name} PRIVATE ${warnings})
  endforeach()
endfunction()
easgd_clients(easgd examples/library/callback.c examples/library/own_loop.c bench/sleeper.c)
easgd_clients(easgd_model examples/library/predict_rows.c bench/predict_easgd.c)

option(EASGD_FORTRAN "Build the Fortran modules, if there is a compiler" ON)
if(EASGD_FORTRAN AND NOT SKBUILD AND NOT TARGET sanitizer_defaults)
  include(CheckLanguage)
  check_language(Fortran)
  if(CMAKE_Fortran_COMPILER)
    enable_language(Fortran)
    add_subdirectory(bindings/fortran)
  endif()
endif()

include(cmake/Install.cmake)
add_subdirectory(bindings/python)
include(cmake/Package.cmake)

option(BUILD_TESTING "Build the tests, if Check is installed" ON)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
