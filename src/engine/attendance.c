/* Losing workers, and taking them back. */
#include "engine/attendance.h"

#include "base/memory.h"
#include <math.h>

/* A worker is lost after this share of the timeout, and so many of the slowest usual steps. */
static const double SHARE_OF_TIMEOUT = 0.05, SLOW_STEPS = 10;

#define FOR_EACH_ATTENDEE(each, list)                                                                        \
    for (attendee *each = (list)->workers; each < (list)->workers + (list)->config->workers; each++)

easgd_status attendance_create(const session_config *config, attendance *out, error *err)
{
    *out = (attendance){config, allocate((size_t)config->workers, sizeof(attendee), err), .step_seconds = 0};
    return err->status;
}

void attendance_free(attendance *list)
{
    free(list->workers);
    free(list->orphaned.spans);
}

bool attendance_hear(attendance *list, const worker_report *report)
{
    attendee *from = &list->workers[(int)report->row[WORKER_NUMBER]];
    list->step_seconds = fmax(list->step_seconds, report->step_seconds);
    from->arrived |= report->at_sync_point;
    from->heard |= report->row[WORKER_STEPS] > 0;
    if (!from->absent)
        from->report = *report;
    return !from->absent;
}

static bool any(const attendance *list, bool arrived, bool absent)
{
    FOR_EACH_ATTENDEE (each, list)
        if (each->arrived == arrived && each->absent == absent)
            return true;
    return false;
}

bool attendance_is_complete(const attendance *list) { return !any(list, false, false); }

bool attendance_has_returner(const attendance *list) { return any(list, true, true); }

bool attendance_has_begun(const attendance *list)
{
    return any(list, true, false) || attendance_has_returner(list);
}

double attendance_patience(const attendance *list)
{
    return SHARE_OF_TIMEOUT * list->config->timeout + SLOW_STEPS * list->step_seconds;
}

int attendance_watch(attendance *list, sampler *work, error *err)
{
    FOR_EACH_ATTENDEE (each, list) {
        if (each->arrived || each->absent)
            continue;
        int number = (int)(each - list->workers);
        held_work held = work->operations->held_by(work, number);
        if (held.samples != each->samples_seen)
            each->quiet = (silence){0};
        each->samples_seen = held.samples;
        /* Nothing says how long the first step of a user's function may take. */
        bool known = each->heard || held.samples > 0 || list->config->row_cost > 0;
        if (silence_grow(&each->quiet) <= (known ? attendance_patience(list) : list->config->timeout / 2))
            continue;
        each->absent = list->changed = true;
        each->lost++;
        each->report = (worker_report){
            .row[WORKER_NUMBER] = number, .phase_samples = held.samples, .phase_steps = held.steps};
        for (size_t i = 0; i < HELD_SPANS; i++)
            work_queue_add(&list->orphaned, held.spans[i], err);
        return number;
    }
    return -1;
}

/* A worker may stop between taking positions and saying so. As many of the run's latest then stand in for
 * them. */
void attendance_share_orphans(attendance *list, int64_t unfinished, int64_t assigned)
{
    FOR_EACH_ATTENDEE (each, list)
        unfinished -= each->report.held;
    for (size_t place = 0, next = 0; place < HELD_SPANS; place++)
        FOR_EACH_ATTENDEE (each, list) {
            if (!each->arrived || unfinished <= 0)
                continue;
            bool known = next < list->orphaned.count && place + 1 < HELD_SPANS;
            span work = known ? list->orphaned.spans[next++] : (span){assigned - unfinished, unfinished, 0};
            work.used = MAX(work.used, work.count - unfinished);
            unfinished -= work.count - work.used;
            each->inherited[place] = work;
        }
    list->orphaned.count = 0;
}

void attendance_reopen(attendance *list)
{
    FOR_EACH_ATTENDEE (each, list)
        *each =
            (attendee){.absent = each->absent && !each->arrived, .heard = each->heard, .lost = each->lost};
    list->changed = false;
}
