/* Linked into every program of a sanitized build, so that a leak of ours fails it and Open MPI's do not.
 *
 * Open MPI has no frame pointers, so a stack shows only the direct caller of malloc. Unwinding further
 * would triple the cost of starting a rank. Its leaks are therefore known by that caller's library, or by
 * being made inside the calls that start and end MPI. */
#include <dlfcn.h>
#include <mpi.h>
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>

#pragma GCC visibility push(default)

/* Tests ask for more memory than there is, and expect a refusal. */
const char *__asan_default_options(void) { return "allocator_may_return_null=1:print_suppressions=0"; }

const char *__lsan_default_suppressions(void)
{
    return "leak:libmpi.so\nleak:libopen-pal.so\nleak:libopen-rte.so\nleak:libpmix.so\nleak:libhwloc.so\n"
           "leak:libevent\nleak:libmca_common\nleak:/mca_\nleak:/pmix_mca_\nleak:libfabric.so\n";
}

/* Keeps Open MPI's plug-ins loaded, so that they still have names when leaks are counted. */
int dlclose(void *handle)
{
    (void)handle;
    return 0;
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    __lsan_disable();
    int code = PMPI_Init_thread(argc, argv, required, provided);
    __lsan_enable();
    return code;
}

int MPI_Init(int *argc, char ***argv)
{
    int provided;
    return MPI_Init_thread(argc, argv, MPI_THREAD_SINGLE, &provided);
}

int MPI_Finalize(void)
{
    __lsan_disable();
    int code = PMPI_Finalize();
    __lsan_enable();
    return code;
}

#pragma GCC visibility pop
