/* The samplers and the engine's configuration, with every worker played by one process. */
#include "base/memory.h"
#include "base/random.h"
#include "engine/samplers/sampler.h"
#include "support/harness.h"

enum { MOST_WORKERS = 7, MOST_POSITIONS = 3000 };

/* Takes the worker's steps to the end of the phase, and counts the uses of each position. */
static void work_through(sampler *mine, const phase *plan, const progress *at, int *uses,
                         worker_report *report)
{
    error err = {0};
    worker_stats stats = {0};
    mine->operations->start_phase(mine, plan, at);
    for (assignment step; mine->operations->next(mine, &stats, &step, &err);) {
        const span *work = mine->queue.spans;
        int64_t count = mine->queue.count ? MIN(mine->config->batch, work->count - work->used) : 0;
        for (int64_t i = 0; i < count; i++)
            uses[work->first + work->used + i]++;
        if (count > 0)
            work_queue_use(&mine->queue, count);
        stats.phase_samples += count;
        stats.phase_steps += count > 0;
    }
    assert_ok(err);
    *report = (worker_report){.phase_samples = stats.phase_samples};
    if (mine->operations->fill_report)
        mine->operations->fill_report(mine, report);
}

START_TEST(every_position_is_used_once)
{
    random_stream random = random_start(1, "samplers", (uint64_t)_i);
    bool lockstep = _i % 2;
    session_config config = {.workers = lockstep ? 1 + (int)random_below(&random, MOST_WORKERS) : 1,
                             .batch = 1 + (int64_t)random_below(&random, 40),
                             .total = 1 + (int64_t)random_below(&random, MOST_POSITIONS),
                             .streamed_steps = (int64_t)random_below(&random, 4),
                             .eval_every = (int64_t)random_below(&random, 9),
                             .shared = true,
                             .tau = 1};
    error err = {0};
    comm alone = comm_solo();
    progress at = {0};
    finished_phase last = {0};
    int uses[MOST_POSITIONS] = {0};
    sampler *all[MOST_WORKERS];
    for (int w = 0; w < config.workers; w++)
        all[w] = lockstep ? rotation_sampler_create(&config, w, &at, &err)
                          : claiming_sampler_create(&alone, &config, 0, &err);
    for (int phases = 0; at.samples < config.total; phases++) {
        ck_assert_int_le(phases, 2 * MOST_POSITIONS);
        progress start = at;
        last.rounds_left = 0;
        for (int w = 0; w < config.workers && (phases > 0 || lockstep); w++) {
            worker_report report;
            work_through(all[w], &last.plan, &start, uses, &report);
            at.samples += report.phase_samples;
            last.rounds_left = MAX(last.rounds_left, report.rounds_left);
        }
        last.plan = all[0]->operations->plan(all[0], &last, &(trace_timer){.began = 0}, &at).next;
    }
    for (int64_t i = 0; i < MOST_POSITIONS; i++)
        ck_assert_int_eq(uses[i], i < config.total);
    for (int w = 0; w < config.workers; w++)
        sampler_free(all[w]);
}
END_TEST

static session_config resolve(int ranks, const char *key, const char *value, error *err)
{
    settings s;
    settings_start(&s, FOR_LIBRARY);
    const char *options[][2] = {
        {"optimizer", "sgd"}, {"lr", "0.1"}, {"batch", "10"}, {"epochs", "2.5"}, {key, value}};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        settings_set(&s, options[i][0], options[i][1], err);
    objective problem = {.type = ELEMENT_F32, .size = 8, .rows = 100};
    return session_config_resolve(&s, &problem, &(session_facts){.ranks = ranks, .hosts = 1}, err);
}

START_TEST(the_options_become_one_configuration)
{
    error err = {0};
    session_config alone = resolve(1, "seed", "1", &err), four = resolve(5, "steps", "7", &err);
    ck_assert(alone.method == &method_sgd && alone.lockstep && alone.total == 250);
    ck_assert(four.method == &method_easgd && !four.lockstep && four.total == 70 && four.tau == 0);
    ck_assert_double_eq_tol(resolve(5, "rho", "2", &err).alpha, 0.2, 1e-15);
    ck_assert_str_eq(resolve(5, "rho", "2", &err).method->center, "pull");
    ck_assert_double_eq_tol(resolve(5, "method", "sync-easgd", &err).alpha, 0.9 / 4, 1e-15);
    assert_ok(err);
    resolve(5, "method", "sgd", &err);
    assert_failed(err, EASGD_ERR_INPUT, "one worker");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_position_is_used_once, 0, 200);
    tcase_add_test(tests, the_options_become_one_configuration);
}
