/* Keeps OpenBLAS to one thread. */
#include "kernel/blas.h"

#include <cblas.h>

/* What OpenBLAS itself calls before a fork. A build without threads lacks it. */
extern int blas_thread_shutdown_(void) __attribute__((weak)); // NOLINT(readability-identifier-naming)

void blas_use_one_thread(void)
{
    openblas_set_num_threads(1);
    if (blas_thread_shutdown_)
        blas_thread_shutdown_();
}
