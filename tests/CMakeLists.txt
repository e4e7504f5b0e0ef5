# unit/test_*.c run in one process. mpi/test_*.c run under mpirun, once for each rank count on their
# "Ranks:" line. The test_*.py files drive the program as a user does (cli/), check the tree and what it
# installs (project/), and run jobs on private hosts (cluster/). A test's label is its folder.
pkg_check_modules(CHECK IMPORTED_TARGET check)
if(NOT CHECK_FOUND)
  message(STATUS "Check is not installed, so the tests are not built")
  return()
endif()

# The first Python on PATH often belongs to something else, so take the first one that has the modules.
if(NOT EASGD_PYTHON)
  find_program(python_on_path python3)
  foreach(candidate ${python_on_path} /usr/bin/python3)
    execute_process(COMMAND ${candidate} -c "import pytest, numpy, scipy, h5py, yaml, matplotlib"
                    RESULT_VARIABLE missing OUTPUT_QUIET ERROR_QUIET)
    if(NOT missing)
      set(EASGD_PYTHON ${candidate} CACHE FILEPATH "The Python that runs tests")
      break()
    endif()
  endforeach()
endif()
if(NOT EASGD_PYTHON)
  message(STATUS "No Python has pytest, NumPy, SciPy, h5py, PyYAML and Matplotlib, so its tests will fail")
  set(EASGD_PYTHON python3)
endif()

# The tests give Open MPI's --oversubscribe. MPICH's launcher needs no such option, and refuses it.
execute_process(COMMAND ${MPIEXEC_EXECUTABLE} --version OUTPUT_VARIABLE launcher_version ERROR_QUIET)
if(launcher_version MATCHES HYDRA)
  configure_file(support/mpiexec-hydra.in mpiexec-hydra @ONLY)
  set(MPIEXEC_EXECUTABLE ${CMAKE_CURRENT_BINARY_DIR}/mpiexec-hydra)
endif()

set(test_environment OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 PYTHONDONTWRITEBYTECODE=1
    EASGD=$<TARGET_FILE:easgd_program> MPIEXEC=${MPIEXEC_EXECUTABLE})
if(EASGD_SANITIZE)
  list(APPEND test_environment EASGD_SANITIZED=1)
endif()

function(easgd_test name label)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS ${label} TIMEOUT 600 SKIP_RETURN_CODE 77
                                          ENVIRONMENT "${test_environment}")
endfunction()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC easgd_core PkgConfig::CHECK)

add_custom_target(unit_tests)
add_custom_target(mpi_tests DEPENDS easgd_program)
file(GLOB c_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} unit/test_*.c mpi/test_*.c)
foreach(source ${c_tests})
  get_filename_component(name ${source} NAME_WE)
  get_filename_component(folder ${source} DIRECTORY)
  easgd_executable(${name} ${source})
  add_dependencies(${folder}_tests ${name})
  target_link_libraries(${name} PRIVATE test_support)
  file(STRINGS ${source} rank_line REGEX "Ranks: ")
  string(REGEX MATCH "Ranks: [0-9, and]+" rank_line "${rank_line}")
  string(REGEX MATCHALL "[0-9]+" rank_counts "${rank_line}")
  foreach(ranks ${rank_counts})
    easgd_test(${name}_on_${ranks} ${folder} ${MPIEXEC_EXECUTABLE} --oversubscribe -np ${ranks}
               $<TARGET_FILE:${name}>)
  endforeach()
  if(NOT rank_counts)
    easgd_test(${name} ${folder} ${name})
  endif()
endforeach()

# Programs that project/test_model_library.py runs.
if(TARGET easgd_fortran)
  add_executable(fortran_predict fortran/fortran_predict.f90)
  target_link_libraries(fortran_predict PRIVATE easgd_model_fortran)
  add_executable(fortran_table fortran/fortran_table.f90)
  target_link_libraries(fortran_table PRIVATE easgd_model_fortran)
  add_executable(fortran_jobs fortran/fortran_jobs.f90)
  target_link_libraries(fortran_jobs PRIVATE easgd_fortran)
endif()

# A line such as "# Runs under: hosts --count 3" puts a file's tests on the private hosts of cluster/hosts.
file(GLOB python_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.py)
foreach(source ${python_tests})
  get_filename_component(name ${source} NAME_WE)
  get_filename_component(folder ${source} DIRECTORY)
  file(STRINGS ${source} place REGEX "^# Runs under: ")
  string(REPLACE "# Runs under: " "" place "${place}")
  separate_arguments(place)
  list(TRANSFORM place REPLACE "^hosts$" ${CMAKE_CURRENT_SOURCE_DIR}/cluster/hosts)
  easgd_test(${folder}_${name} ${folder} ${place} ${EASGD_PYTHON} -m pytest -q
             ${CMAKE_CURRENT_SOURCE_DIR}/${source})
  set_tests_properties(${folder}_${name} PROPERTIES SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in ")
endforeach()

if(EASGD_SANITIZE)
  easgd_executable(leak sanitizer/leak.c)
  target_link_libraries(leak PRIVATE easgd_core)
  easgd_test(leaks_of_mpi_are_ignored sanitizer ${MPIEXEC_EXECUTABLE} --oversubscribe -np 2 $<TARGET_FILE:leak>)
  easgd_test(leaks_of_ours_are_found sanitizer leak lose)
  set_tests_properties(leaks_of_ours_are_found PROPERTIES PASS_REGULAR_EXPRESSION "detected memory leaks")
endif()

if(EASGD_SANITIZE_THREADS)
  easgd_executable(race sanitizer/race.c)
  target_link_libraries(race PRIVATE easgd_core)
  easgd_test(races_of_ours_are_found threads race)
  set_tests_properties(races_of_ours_are_found PROPERTIES PASS_REGULAR_EXPRESSION "ThreadSanitizer: data race")
  easgd_test(threads_have_no_races threads ${EASGD_PYTHON} -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/sanitizer/threads.py)
  add_custom_target(thread_tests DEPENDS easgd_program race test_callbacks test_lock)
  set_tests_properties(test_callbacks_on_3 test_lock PROPERTIES LABELS threads)
endif()
