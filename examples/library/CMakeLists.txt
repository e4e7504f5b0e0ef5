# Builds the examples against an installed easgd. Copy it to start a project of your own.
cmake_minimum_required(VERSION 3.18)
project(easgd_examples C)

find_package(easgd 0.1 REQUIRED)

foreach(name callback own_loop)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE easgd::easgd m)
endforeach()

add_executable(predict_rows predict_rows.c)
target_link_libraries(predict_rows PRIVATE easgd::model)

option(WITH_FORTRAN "Also build the examples in Fortran" OFF)
if(WITH_FORTRAN)
  enable_language(Fortran)
  find_package(MPI REQUIRED COMPONENTS Fortran)
  add_executable(pendulum pendulum.f90)
  target_link_libraries(pendulum PRIVATE easgd::model_fortran)
  add_executable(pendulum_train pendulum_train.f90)
  target_link_libraries(pendulum_train PRIVATE easgd::fortran MPI::MPI_Fortran)
endif()
