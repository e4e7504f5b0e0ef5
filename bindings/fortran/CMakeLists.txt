# The modules easgd_models and easgd. Neither uses a module of MPI, so they suit the caller's, whichever it is.
set(CMAKE_Fortran_MODULE_DIRECTORY ${PROJECT_BINARY_DIR}/fortran)
if(CMAKE_Fortran_COMPILER_ID STREQUAL GNU)
  # Without -frecursive, large local variables are static, and threads would share them.
  add_compile_options(-std=f2018 -frecursive -Wall -Wextra $<$<BOOL:${EASGD_WERROR}>:-Werror>)
endif()

add_library(easgd_model_fortran STATIC easgd_models.f90)
target_include_directories(easgd_model_fortran PUBLIC $<BUILD_INTERFACE:${CMAKE_Fortran_MODULE_DIRECTORY}>)
target_link_libraries(easgd_model_fortran PUBLIC easgd_model)
set_target_properties(easgd_model_fortran PROPERTIES EXPORT_NAME model_fortran)

add_library(easgd_fortran STATIC easgd.f90)
target_link_libraries(easgd_fortran PUBLIC easgd_model_fortran INTERFACE $<LINK_ONLY:easgd>)
set_target_properties(easgd_fortran PROPERTIES EXPORT_NAME fortran)

add_executable(pendulum ${PROJECT_SOURCE_DIR}/examples/library/pendulum.f90)
target_link_libraries(pendulum PRIVATE easgd_model_fortran)
set_target_properties(pendulum PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
