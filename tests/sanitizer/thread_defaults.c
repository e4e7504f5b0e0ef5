/* Linked into every program of a ThreadSanitizer build, so that a race of ours ends it. */
#pragma GCC visibility push(default)

const char *__tsan_default_options(void);
const char *__tsan_default_suppressions(void);

const char *__tsan_default_options(void) { return "halt_on_error=1:allocator_may_return_null=1"; }

/* Open MPI's own threads synchronise in ways that are hidden from the sanitizer, as it is not built with it.
 */
const char *__tsan_default_suppressions(void)
{
    return "race:libpmix.so\nrace:libevent\ndeadlock:libpmix.so\ndeadlock:libopen-pal.so\n";
}

#pragma GCC visibility pop
