/* Finds the instruction sets that the processor runs. */
#include "kernel/variant.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static const char *const names[ISA_COUNT] = {"baseline", "avx2", "avx512"};
static atomic_int chosen = ISA_COUNT;

const char *isa_name(instruction_set set) { return names[set]; }

bool isa_available(instruction_set set)
{
#ifdef EASGD_X86_KERNELS
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
    if (set == ISA_AVX2)
        return avx2;
    if (set == ISA_AVX512)
        return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
#endif
    return set == ISA_BASELINE;
}

/* The highest set that the environment allows, or -1 if it names none. */
static int ceiling(void)
{
    const char *wanted = getenv("EASGD_ISA");
    int set = ISA_COUNT - 1;
    while (wanted && *wanted && set >= 0 && strcmp(wanted, names[set]) != 0)
        set--;
    return set;
}

instruction_set isa_in_use(void)
{
    int set = atomic_load_explicit(&chosen, memory_order_relaxed);
    if (set != ISA_COUNT)
        return (instruction_set)set;
    set = ceiling() < 0 ? ISA_COUNT - 1 : ceiling();
    while (!isa_use((instruction_set)set))
        set--;
    return (instruction_set)set;
}

bool isa_has_bfloat16(void)
{
#ifdef EASGD_X86_KERNELS
    if (isa_in_use() == ISA_AVX512)
        return __builtin_cpu_supports("avx512bf16");
#endif
    const char *emulated = getenv("EASGD_EMULATE_BFLOAT16");
    return emulated && *emulated;
}

bool isa_use(instruction_set set)
{
    if (!isa_available(set))
        return false;
    atomic_store_explicit(&chosen, (int)set, memory_order_relaxed);
    return true;
}

easgd_status isa_check_environment(error *err)
{
    if (ceiling() < 0)
        fail(err, EASGD_ERR_INPUT, "EASGD_ISA is '%s', but must be baseline, avx2 or avx512",
             getenv("EASGD_ISA"));
    return err->status;
}
