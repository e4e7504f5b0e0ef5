# Compiles each src/*/kernels/*.c once per precision and instruction set, and adds it to core_objects.
# src/kernel/variant.h says how such a file is written and called.
option(EASGD_X86_KERNELS "On x86-64, also build kernels for AVX2 and AVX-512" ON)

set(instruction_sets baseline)
set(baseline_bytes 16)
if(EASGD_X86_KERNELS AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  list(APPEND instruction_sets avx2 avx512)
  set(avx2_bytes 32)
  set(avx2_flags -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
  set(avx512_bytes 64)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512dq -mavx512bw -mavx512vl -mprefer-vector-width=512)
  target_compile_definitions(easgd_dependencies INTERFACE EASGD_X86_KERNELS)
endif()

file(GLOB kernel_sources_64 CONFIGURE_DEPENDS src/*/kernels/*.c)
set(kernel_sources_32 ${kernel_sources_64})
list(FILTER kernel_sources_32 EXCLUDE REGEX "_f64\\.c$")

foreach(set ${instruction_sets})
  foreach(bits 32 64)
    set(target easgd_kernels_f${bits}_${set})
    easgd_objects(${target} ${kernel_sources_${bits}})
    target_compile_definitions(${target} PRIVATE REAL_BITS=${bits} VECTOR_BYTES=${${set}_bytes}
                                                 VARIANT_SUFFIX=f${bits}_${set})
    # Fused multiply-adds, and square roots that need not set errno. Neither hides a NaN.
    target_compile_options(${target} PRIVATE ${${set}_flags} -ffp-contract=fast -fno-math-errno)
    if(EASGD_SANITIZE)
      target_compile_options(${target} PRIVATE -O1 -DKEEP_LOOPS)
    endif()
    list(APPEND core_objects $<TARGET_OBJECTS:${target}>)
  endforeach()
endforeach()
