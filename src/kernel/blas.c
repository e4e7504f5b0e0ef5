/* Keeps the BLAS to one thread, and within the process's limits. */
#include "kernel/blas.h"

#include "base/memory.h"
#include <cblas.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* Each is null unless that BLAS is the one linked. */
// NOLINTBEGIN(readability-identifier-naming,readability-redundant-declaration)
extern void openblas_set_num_threads(int num_threads) __attribute__((weak));
extern void flexiblas_set_num_threads(int count) __attribute__((weak));
extern void MKL_Set_Num_Threads(int count) __attribute__((weak));
extern void bli_thread_set_num_threads(int64_t count) __attribute__((weak));
extern int openblas_get_num_threads(void) __attribute__((weak));
extern int flexiblas_get_num_threads(void) __attribute__((weak));
extern int MKL_Get_Max_Threads(void) __attribute__((weak));
extern int64_t bli_thread_get_num_threads(void) __attribute__((weak));
// NOLINTEND(readability-identifier-naming,readability-redundant-declaration)

static cpu_set_t allowed_cores;

/* The sanitizers' run-time libraries may not be ready yet. */
__attribute__((no_sanitize("address", "thread", "undefined"))) void blas_hide_cores(void)
{
    static cpu_set_t one;
    int core = sched_getcpu();
    if (core < 0 || sched_getaffinity(0, sizeof allowed_cores, &allowed_cores) != 0)
        return;
    CPU_SET((size_t)core, &one);
    sched_setaffinity(0, sizeof one, &one);
}

static void set_threads(int count)
{
    if (openblas_set_num_threads)
        openblas_set_num_threads(count);
    if (flexiblas_set_num_threads)
        flexiblas_set_num_threads(count);
    if (MKL_Set_Num_Threads)
        MKL_Set_Num_Threads(count);
    if (bli_thread_set_num_threads)
        bli_thread_set_num_threads(count);
}

void blas_use_one_thread(void)
{
    if (CPU_COUNT(&allowed_cores) > 0)
        sched_setaffinity(0, sizeof allowed_cores, &allowed_cores);
    set_threads(1);
}

static pthread_mutex_t hold_lock = PTHREAD_MUTEX_INITIALIZER;
static int holders, own_threads;

void blas_hold_threads(void)
{
    pthread_mutex_lock(&hold_lock);
    if (holders++ == 0) {
        own_threads = flexiblas_get_num_threads    ? flexiblas_get_num_threads()
                      : openblas_get_num_threads   ? openblas_get_num_threads()
                      : MKL_Get_Max_Threads        ? MKL_Get_Max_Threads()
                      : bli_thread_get_num_threads ? (int)bli_thread_get_num_threads()
                                                   : 1;
        if (own_threads > 1)
            set_threads(1);
    }
    pthread_mutex_unlock(&hold_lock);
}

void blas_release_threads(void)
{
    pthread_mutex_lock(&hold_lock);
    if (--holders == 0 && own_threads > 1)
        set_threads(own_threads);
    pthread_mutex_unlock(&hold_lock);
}

easgd_status blas_reserve_workspace(error *err)
{
    static const size_t workspace = 129 << 20; /* OpenBLAS's BUFFER_SIZE on x86-64, and a margin */
    struct rlimit limit;
    if (!openblas_set_num_threads || getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return err->status;
    void *trial = mmap(NULL, workspace, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (trial == MAP_FAILED)
        return fail(err, EASGD_ERR_MEMORY,
                    "out of memory: ulimit -v is %zu MiB, which leaves no room for the %zu MiB that OpenBLAS "
                    "computes in; raise it, or run on a compute node",
                    (size_t)limit.rlim_cur >> 20, workspace >> 20);
    munmap(trial, workspace);
    double factor = 1, product = 0; /* unlike gemm, syrk takes the workspace at any size */
    cblas_dsyrk(CblasRowMajor, CblasUpper, CblasNoTrans, 1, 1, 1, &factor, 1, 0, &product, 1);
    return err->status;
}
