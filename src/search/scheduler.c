/* Deals trials from a counter, and carries results to rank 0. A rank counts each letter before it sends it,
 * so rank 0 never waits for one that is not on its way. */
#include "search/scheduler.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/stop.h"
#include "comm/counters.h"

/* The counters. Rank r counts its letters at LETTERS + r. */
enum { NEXT_ORDER, STOP_WORD, LETTERS };

static const double look_seconds = 0.05;

typedef struct message {
    bool last; /* the rank has left the round, and this letter holds no result */
    trial_result result;
} message;

typedef struct crew {
    const scheduler_job *job;
    counters *board;
    int64_t *zeros, *posted, *received; /* as long as the board */
    int ranks_left;                     /* on rank 0: others that are still in the round */
    double last_look, own_weight;
    error *err;
} crew;

static void raise_stop(crew *c) { counters_add(c->board, STOP_WORD, 1); }

static void collect(crew *c)
{
    const comm *world = c->job->world;
    counters_add_each(c->board, LETTERS + (size_t)world->size, c->zeros, c->posted);
    for (int rank = 1; rank < world->size; rank++) {
        for (; c->received[LETTERS + rank] < c->posted[LETTERS + rank]; c->received[LETTERS + rank]++) {
            message mail;
            comm_receive(world, rank, &mail, sizeof mail);
            if (mail.last)
                c->ranks_left--;
            else
                c->job->receive(c->job->self, &mail.result, c->err);
        }
    }
}

/* Whether the round is to stop. A reason of this rank's own is passed on to the others. */
static bool look(crew *c, double own_work)
{
    bool stop = stop_requested();
    if (c->job->world->rank == 0) {
        collect(c);
        stop = c->job->watch(c->job->self, own_work, c->err) || stop;
    }
    c->last_look = clock_seconds();
    stop = stop || failed(c->err);
    return counters_add(c->board, STOP_WORD, stop) > 0 || stop;
}

static void pulse(void *self, const char *line, double fraction)
{
    crew *c = self;
    (void)line;
    comm_progress(c->job->world);
    if (clock_seconds() - c->last_look >= look_seconds && look(c, fraction * c->own_weight))
        stop_request();
}

static void post(crew *c, const message *mail)
{
    counters_add(c->board, LETTERS + (size_t)c->job->world->rank, 1);
    comm_send(c->job->world, 0, mail, sizeof *mail);
}

static void take_trials(crew *c, const trial_round *round)
{
    const scheduler_job *job = c->job;
    logger hook = {.self = c, .progress = pulse};
    message mail = {0};
    while (!look(c, 0)) {
        size_t next = (size_t)counters_add(c->board, NEXT_ORDER, 1);
        if (next >= round->count)
            break;
        c->own_weight = round->orders[next].is_short ? 1.0 / SHORT_DIVISOR : 1;
        if (trial_run(job->task, job->prepared, round->orders[next], &hook, &mail.result, c->err) != EASGD_OK)
            raise_stop(c);
        else if (job->world->rank == 0)
            job->receive(job->self, &mail.result, c->err);
        else
            post(c, &mail);
    }
    mail.last = true;
    if (job->world->rank > 0)
        post(c, &mail);
    for (double since = clock_seconds(); job->world->rank == 0 && c->ranks_left > 0; clock_back_off(since)) {
        comm_progress(job->world);
        look(c, 0);
    }
}

bool scheduler_run(const scheduler_job *job, const trial_round *round, error *err)
{
    const comm *world = job->world;
    size_t length = LETTERS + (size_t)world->size;
    int64_t *numbers = allocate(3 * length, sizeof *numbers, err), stops = 0;
    crew c = {.job = job, .ranks_left = world->size - 1, .err = err};
    comm host = comm_split_host(world);
    bool one_host = host.size == world->size;
    comm_free(&host);
    if (comm_agree(world, err) == EASGD_OK &&
        counters_create(world, length, one_host, &c.board, err) == EASGD_OK) {
        c.zeros = numbers;
        c.posted = numbers + length;
        c.received = numbers + 2 * length;
        take_trials(&c, round);
        if (world->rank == 0)
            stops = counters_add(c.board, STOP_WORD, 0);
        comm_broadcast(world, 0, &stops, sizeof stops);
    }
    counters_free(c.board);
    free(numbers);
    return comm_agree(world, err) == EASGD_OK && stops == 0;
}
