/* The program's signal handlers. */
#include "cli/signals.h"

#include "base/lock.h"
#include "base/memory.h"
#include "base/stop.h"
#include <signal.h>

static void request_stop(int number)
{
    (void)number;
    stop_request();
}

static void stop_or_end(int number)
{
    if (stop_work_has_begun()) {
        stop_request();
        return;
    }
    lock_abandon();
    signal(number, SIG_DFL);
    raise(number);
}

void signals_save_and_stop(void)
{
    static const struct {
        int number, flags;
        void (*handler)(int);
    } treatments[] = {
        {SIGUSR1, 0, request_stop},
        {SIGPIPE, 0, request_stop},
        {SIGTERM, 0, stop_or_end},
        {SIGHUP, 0, stop_or_end},
        {SIGINT, (int)SA_RESETHAND, stop_or_end},
    };
    for (size_t i = 0; i < COUNT_OF(treatments); i++) {
        int number = treatments[i].number;
        struct sigaction found,
            wanted = {.sa_handler = treatments[i].handler, .sa_flags = SA_RESTART | treatments[i].flags};
        bool under_nohup =
            number == SIGHUP && sigaction(number, NULL, &found) == 0 && found.sa_handler == SIG_IGN;
        if (!under_nohup)
            sigaction(number, &wanted, NULL);
    }
}
