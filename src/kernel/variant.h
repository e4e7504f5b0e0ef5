/* Chooses at run time among the builds of a kernel file.
 *
 * Each file in a folder named kernels/ is compiled once for each precision and instruction set (for float64
 * alone if its name ends in _f64.c). It includes kernel/simd.h and exports one table of functions:
 *
 *     const sum_kernels VARIANT(sums) = {.add = add};
 *
 * A header says DECLARE_VARIANTS(sum_kernels, sums), and a caller runs CHOOSE_VARIANT(sums, type)->add(...).
 */
#pragma once

#include "base/element.h"
#include "base/error.h"

typedef enum instruction_set { ISA_BASELINE, ISA_AVX2, ISA_AVX512, ISA_COUNT } instruction_set;

/* "baseline", "avx2" or "avx512". */
const char *isa_name(instruction_set set);

/* Whether this build has the set and this processor runs it. */
bool isa_available(instruction_set set);

/* The best available set, going no higher than the one that the environment variable EASGD_ISA names. */
instruction_set isa_in_use(void);

/* Whether the set in use multiplies bfloat16 numbers on this processor. For tests, those below AVX-512 do
 * so, slowly, if the environment variable EASGD_EMULATE_BFLOAT16 is set. */
bool isa_has_bfloat16(void);

/* For tests, which loop over the sets: switches to one, or returns false if it is not available. */
bool isa_use(instruction_set set);

/* Refuses a value of EASGD_ISA that is not the name of a set. */
easgd_status isa_check_environment(error *err);

#ifdef EASGD_X86_KERNELS
#define VARIANT_FOR_ISA(name)                                                                                \
    (isa_in_use() == ISA_AVX512 ? &name##_avx512 : isa_in_use() == ISA_AVX2 ? &name##_avx2 : &name##_baseline)
#else
#define VARIANT_FOR_ISA(name) (&name##_baseline)
#endif

#define DECLARE_VARIANTS_F64(table, name)                                                                    \
    extern const table name##_f64_baseline, name##_f64_avx2, name##_f64_avx512
#define DECLARE_VARIANTS(table, name)                                                                        \
    extern const table name##_f32_baseline, name##_f32_avx2, name##_f32_avx512;                              \
    DECLARE_VARIANTS_F64(table, name)

#define CHOOSE_VARIANT_F64(name) VARIANT_FOR_ISA(name##_f64)
#define CHOOSE_VARIANT(name, type)                                                                           \
    ((type) == ELEMENT_F32 ? VARIANT_FOR_ISA(name##_f32) : CHOOSE_VARIANT_F64(name))
