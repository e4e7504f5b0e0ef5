/* Linked into every program of a ThreadSanitizer build, so that a race of ours ends it. */
#pragma GCC visibility push(default)

const char *__tsan_default_options(void);
const char *__tsan_default_suppressions(void);

const char *__tsan_default_options(void) { return "halt_on_error=1:allocator_may_return_null=1"; }

/* Open MPI's plug-ins take their locks in one order as they start, and in another as they end. */
const char *__tsan_default_suppressions(void) { return "deadlock:/mca_\n"; }

#pragma GCC visibility pop
