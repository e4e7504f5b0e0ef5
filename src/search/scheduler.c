/* Hands out trials from a counter, and carries results to rank 0. A rank counts each message before it sends
 * it, so rank 0 never waits for one that is not on its way. */
#include "search/scheduler.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/stop.h"
#include "comm/counters.h"

/* The counters. Rank r counts its messages at MESSAGES + r. */
enum { NEXT_TRIAL, STOP_FLAG, MESSAGES };

static const double poll_seconds = 0.05;

typedef struct trial_message {
    bool last; /* the rank has left the round, and this message holds no result */
    trial_result result;
} trial_message;

typedef struct trial_scheduler {
    const scheduler_job *job;
    counters *shared;
    int64_t *zeros, *sent, *received; /* as long as the board */
    int ranks_left;                   /* on rank 0: others that are still in the round */
    double last_poll, own_weight;
    error *err;
} trial_scheduler;

static void raise_stop(trial_scheduler *scheduler) { counters_add(scheduler->shared, STOP_FLAG, 1); }

static void collect(trial_scheduler *scheduler)
{
    const comm *world = scheduler->job->world;
    counters_add_each(scheduler->shared, MESSAGES + (size_t)world->size, scheduler->zeros, scheduler->sent);
    for (int rank = 1; rank < world->size; rank++) {
        for (; scheduler->received[MESSAGES + rank] < scheduler->sent[MESSAGES + rank];
             scheduler->received[MESSAGES + rank]++) {
            trial_message message;
            comm_receive(world, rank, &message, sizeof message);
            if (message.last)
                scheduler->ranks_left--;
            else
                scheduler->job->receive(scheduler->job->self, &message.result, scheduler->err);
        }
    }
}

/* Whether the round is to stop. A reason of this rank's own is passed on to the others. */
static bool poll_round(trial_scheduler *scheduler, double own_work)
{
    bool stop = stop_requested();
    if (scheduler->job->world->rank == 0) {
        collect(scheduler);
        stop = scheduler->job->poll(scheduler->job->self, own_work, scheduler->err) || stop;
    }
    scheduler->last_poll = clock_seconds();
    stop = stop || failed(scheduler->err);
    return counters_add(scheduler->shared, STOP_FLAG, stop) > 0 || stop;
}

static void on_trial_progress(void *self, const char *line, double fraction)
{
    trial_scheduler *scheduler = self;
    (void)line;
    comm_progress(scheduler->job->world);
    if (clock_seconds() - scheduler->last_poll >= poll_seconds &&
        poll_round(scheduler, fraction * scheduler->own_weight))
        stop_request();
}

static void send_message(trial_scheduler *scheduler, const trial_message *message)
{
    counters_add(scheduler->shared, MESSAGES + (size_t)scheduler->job->world->rank, 1);
    comm_send(scheduler->job->world, 0, message, sizeof *message);
}

/* Collective over the group, whose first rank decides. The place of its next trial, or the round's count. */
static size_t take_next(trial_scheduler *scheduler, const trial_round *round)
{
    const trial_group *group = scheduler->job->group;
    size_t next = round->count;
    if (!poll_round(scheduler, 0) && group->ranks.rank == 0 && !group->idle)
        next = (size_t)counters_add(scheduler->shared, NEXT_TRIAL, 1);
    comm_broadcast(&group->ranks, 0, &next, sizeof next);
    return next;
}

static void take_trials(trial_scheduler *scheduler, const trial_round *round)
{
    const scheduler_job *job = scheduler->job;
    const comm *group = &job->group->ranks;
    logger hook = {.self = scheduler, .progress = on_trial_progress};
    trial_message message = {0};
    for (size_t next; (next = take_next(scheduler, round)) < round->count;) {
        scheduler->own_weight = 1.0 / round->specs[next].divisor;
        if (trial_run(job->context, group, round->specs[next], group->rank == 0 ? &hook : NULL,
                      &message.result, scheduler->err) != EASGD_OK)
            raise_stop(scheduler);
        else if (job->world->rank == 0)
            job->receive(job->self, &message.result, scheduler->err);
        else if (group->rank == 0)
            send_message(scheduler, &message);
    }
    message.last = true;
    if (job->world->rank > 0)
        send_message(scheduler, &message);
    for (double since = clock_seconds(); job->world->rank == 0 && scheduler->ranks_left > 0;
         clock_back_off(since)) {
        comm_progress(job->world);
        poll_round(scheduler, 0);
    }
}

trial_group trial_group_join(const comm *world, int workers)
{
    int size = trial_group_size(workers);
    bool idle = world->rank >= world->size / size * size;
    return (trial_group){size > 1 ? comm_split(world, idle ? world->rank : world->rank / size) : comm_solo(),
                         idle};
}

bool scheduler_run(const scheduler_job *job, const trial_round *round, error *err)
{
    const comm *world = job->world;
    size_t length = MESSAGES + (size_t)world->size;
    int64_t *numbers = allocate(3 * length, sizeof *numbers, err), stops = 0;
    trial_scheduler scheduler = {.job = job, .ranks_left = world->size - 1, .err = err};
    comm host = comm_split_host(world);
    bool one_host = host.size == world->size;
    comm_free(&host);
    if (comm_agree(world, err) == EASGD_OK &&
        counters_create(world, length, one_host, &scheduler.shared, err) == EASGD_OK) {
        scheduler.zeros = numbers;
        scheduler.sent = numbers + length;
        scheduler.received = numbers + 2 * length;
        take_trials(&scheduler, round);
        if (world->rank == 0)
            stops = counters_add(scheduler.shared, STOP_FLAG, 0);
        comm_broadcast(world, 0, &stops, sizeof stops);
    }
    counters_free(scheduler.shared);
    free(numbers);
    return comm_agree(world, err) == EASGD_OK && stops == 0;
}
