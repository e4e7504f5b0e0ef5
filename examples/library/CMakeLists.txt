# Builds the C examples against an installed easgd. Copy it to start a project of your own.
cmake_minimum_required(VERSION 3.18)
project(easgd_examples C)

find_package(easgd 0.1 REQUIRED)

foreach(name callback recommender)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE easgd::easgd m)
endforeach()
