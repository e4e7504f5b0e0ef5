# unit/test_*.c run in one process. mpi/test_*.c run under mpirun, once for each rank count on their
# "Ranks:" line. cli/test_*.py drive the program as a user does.
pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)

set(test_environment OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    EASGD=$<TARGET_FILE:easgd_program> MPIEXEC=${MPIEXEC_EXECUTABLE} PYTHONDONTWRITEBYTECODE=1)

function(easgd_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77 ENVIRONMENT "${test_environment}")
endfunction()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC easgd_core PkgConfig::CHECK)

file(GLOB c_tests CONFIGURE_DEPENDS unit/test_*.c mpi/test_*.c)
foreach(source ${c_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  file(STRINGS ${source} rank_line REGEX "Ranks: ")
  string(REGEX MATCHALL "[0-9]+" rank_counts "${rank_line}")
  foreach(ranks ${rank_counts})
    easgd_test(${name}_on_${ranks} ${MPIEXEC_EXECUTABLE} --oversubscribe -np ${ranks} $<TARGET_FILE:${name}>)
  endforeach()
  if(NOT rank_counts)
    easgd_test(${name} ${name})
  endif()
endforeach()

set(EASGD_PYTHON /usr/bin/python3 CACHE FILEPATH "A Python with pytest, NumPy, SciPy and h5py")
file(GLOB python_tests CONFIGURE_DEPENDS cli/test_*.py)
foreach(source ${python_tests})
  get_filename_component(name ${source} NAME_WE)
  easgd_test(cli_${name} ${EASGD_PYTHON} -m pytest -q -rs -p no:cacheprovider ${source})
endforeach()
