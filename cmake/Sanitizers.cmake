# With EASGD_SANITIZE, builds everything with AddressSanitizer, its leak check and UndefinedBehaviorSanitizer;
# with EASGD_SANITIZE_THREADS, with ThreadSanitizer.
if(EASGD_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  add_link_options(-fsanitize=address,undefined)
  add_library(sanitizer_defaults OBJECT tests/sanitizer/defaults.c)
  target_link_libraries(sanitizer_defaults PRIVATE MPI::MPI_C)
endif()

if(EASGD_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread -fno-omit-frame-pointer -g1)
  add_link_options(-fsanitize=thread)
  add_library(sanitizer_defaults OBJECT tests/sanitizer/thread_defaults.c)
endif()

# Every program of the project is added this way, so that it gets the sanitizers' settings.
function(easgd_executable name)
  add_executable(${name} ${ARGN})
  if(TARGET sanitizer_defaults)
    target_sources(${name} PRIVATE $<TARGET_OBJECTS:sanitizer_defaults>)
  endif()
endfunction()
