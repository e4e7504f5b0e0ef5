# With EASGD_SANITIZE, builds everything with AddressSanitizer, its leak check and UndefinedBehaviorSanitizer.
if(EASGD_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  add_link_options(-fsanitize=address,undefined)
  add_library(sanitizer_defaults OBJECT tests/sanitizer/defaults.c)
  target_link_libraries(sanitizer_defaults PRIVATE MPI::MPI_C)
endif()

# Every program of the project is added this way, so that it gets the sanitizers' settings.
function(easgd_executable name)
  add_executable(${name} ${ARGN} $<$<BOOL:${EASGD_SANITIZE}>:$<TARGET_OBJECTS:sanitizer_defaults>>)
endfunction()
