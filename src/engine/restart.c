/* Making the workers anew: for a rollback, a longer run, or a center that refinement has moved. */
#include "engine/restart.h"

#include "engine/ledger.h"
#include "engine/plan.h"
#include "engine/worker.h"

enum { MOST_ROLLBACKS = 8 };

static const double LEARNING_RATE_CUT = 4;

easgd_status workers_start(run *r, error *err)
{
    const plan *p = &r->plan;
    if (method_has_window(p->method))
        striped_window_create(r->world, r->goal->type, r->goal->size, p->shared, r->center, &r->window, err);
    if (!failed(err) && !p->lockstep)
        counters_create(r->world, COUNTERS, p->shared, &r->counts, err);
    if (!failed(err) && r->world->rank >= rank_of_worker(r, 0))
        worker_create(r, err);
    r->has_workers = comm_agree(r->world, err) == EASGD_OK;
    return err->status;
}

void workers_stop(run *r)
{
    worker_free(r->worker);
    counters_free(r->counts);
    striped_window_free(r->window);
    r->has_workers = false;
    r->worker = NULL;
    r->counts = NULL;
    r->window = NULL;
}

easgd_status workers_restart(run *r, error *err)
{
    static const int lasting[] = {TALLY_STEPS,           TALLY_FIRST_LOSS,       TALLY_EARLY_LOSS,
                                  TALLY_COMPUTE_SECONDS, TALLY_EXCHANGE_SECONDS, TALLY_READ_SECONDS};
    worker before = r->worker ? *r->worker : (worker){0};
    workers_stop(r);
    r->at.dealt = r->at.origin = r->at.samples;
    r->at.rounds = 0;
    comm_broadcast(r->world, 0, &r->at, sizeof r->at);
    comm_broadcast(r->world, 0, r->center, vector_bytes(r));
    if (plan_make(r, err) == EASGD_OK && plan_length(r, err) == EASGD_OK && r->goal->forget_spans)
        r->goal->forget_spans(r->goal->self, err);
    if (comm_agree(r->world, err) == EASGD_OK && workers_start(r, err) == EASGD_OK && r->worker)
        for (size_t i = 0; i < sizeof lasting / sizeof *lasting; i++)
            r->worker->tally[lasting[i]] = before.tally[lasting[i]];
    return err->status;
}

bool roll_back(run *r, error *err)
{
    if (err->status != EASGD_ERR_DIVERGED || !r->job->may_lower_lr || r->rollbacks == MOST_ROLLBACKS)
        return false;
    *err = (error){0};
    r->rollbacks++;
    if (r->ledger)
        ledger_roll_back(r->ledger, &r->at, r->center);
    log_note(r->job->logs, "The learning rate %g was too high; going back to step %lld, at %g", r->s.lr,
             (long long)r->at.steps, r->s.lr / LEARNING_RATE_CUT);
    r->s.lr /= LEARNING_RATE_CUT;
    return workers_restart(r, err) == EASGD_OK;
}
