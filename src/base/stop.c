/* The request to stop, which is one lock-free flag, and signals that wait for a clean-up. */
#include "base/stop.h"

#include "base/memory.h"
#include <signal.h>
#include <stdatomic.h>

static atomic_bool requested, working;

void stop_begin_work(void) { atomic_store(&working, true); }

bool stop_work_has_begun(void) { return atomic_load(&working); }

void stop_request(void) { atomic_store(&requested, true); }

bool stop_requested(void) { return atomic_load_explicit(&requested, memory_order_relaxed); }

void stop_clear(void) { atomic_store(&requested, false); }

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGUSR1};
static atomic_int held_signal;

static void hold(int number)
{
    atomic_store(&held_signal, number);
    stop_request();
}

/* A signal that is ignored or caught keeps its treatment. */
static void replace_handlers(void (*old)(int), void (*new)(int))
{
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++) {
        struct sigaction found, wanted = {.sa_handler = new, .sa_flags = SA_RESTART};
        if (sigaction(ending_signals[i], NULL, &found) == 0 && found.sa_handler == old)
            sigaction(ending_signals[i], &wanted, NULL);
    }
}

void stop_hold_signals(void) { replace_handlers(SIG_DFL, hold); }

void stop_release_signals(void)
{
    replace_handlers(hold, SIG_DFL);
    if (atomic_load(&held_signal))
        raise(atomic_load(&held_signal));
}

easgd_status stop_check_writing(const char *path, error *err)
{
    return stop_requested() ? fail(err, EASGD_ERR_IO, "stopped by a signal; nothing was written to %s", path)
                            : err->status;
}
