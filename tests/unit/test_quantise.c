/* Quantised messages: their size, their error, and that error feedback loses nothing. */
#include "base/memory.h"
#include "base/random.h"
#include "kernel/exchange.h"
#include "kernel/quantise.h"
#include "support/harness.h"
#include <math.h>
#include <string.h>

static const struct {
    int bits;
    double error; /* the most of normal values' squared length that one message may leave */
} precisions[] = {{32, 0}, {8, 1e-4}, {4, 0.02}, {2, 0.21}};

typedef struct transfer {
    element_type type;
    size_t n;
    void *values, *base, *received, *message;
} transfer;

/* One value in `spacing` is not zero. */
static transfer start_transfer(element_type type, size_t n, size_t spacing, double size)
{
    error err = {0};
    random_stream random = random_start(n, "quantise", 0);
    size_t each = element_size(type);
    transfer made = {type,
                     n,
                     allocate(n, each, &err),
                     allocate(n, each, &err),
                     allocate(n, each, &err),
                     allocate(quantised_bytes(type, n, 32), 1, &err)};
    for (size_t i = 0; i < n; i += spacing)
        elements_convert(1, ELEMENT_F64, &(double){size * random_normal(&random)}, type,
                         (char *)made.values + i * each);
    return made;
}

static size_t send_once(transfer *job, int bits)
{
    const quantise_kernels *kernels = CHOOSE_VARIANT(quantisers, job->type);
    size_t bytes = kernels->encode(job->n, bits, job->values, job->base, job->message);
    kernels->add(job->n, job->message, &(weighted_target){job->received, 1}, 1);
    ck_assert_uint_le(bytes, quantised_bytes(job->type, job->n, bits));
    return bytes;
}

static double share_missing(const transfer *job)
{
    return squared_distance(job->type, job->n, job->values, job->received) /
           squared_distance(job->type, job->n, job->values, NULL);
}

static void end_transfer(transfer *job)
{
    free(job->values);
    free(job->base);
    free(job->received);
    free(job->message);
}

START_TEST(repeated_messages_deliver_everything)
{
    static const size_t sizes[] = {1, 255, 257, 10007};
    int bits = precisions[_i % 4].bits;
    for (int set = 0; set < ISA_COUNT; set++)
        for (size_t k = 0; k < COUNT_OF(sizes) && isa_use((instruction_set)set); k++) {
            transfer job =
                start_transfer(_i / 4 ? ELEMENT_F64 : ELEMENT_F32, sizes[k], 1, k % 2 ? 1e-12 : 1e9);
            send_once(&job, bits);
            if (job.n > 1000)
                ck_assert_double_le(share_missing(&job), precisions[_i % 4].error);
            for (int i = 0; i < 40; i++)
                send_once(&job, bits);
            ck_assert_double_lt(share_missing(&job), 1e-12);
            end_transfer(&job);
        }
}
END_TEST

START_TEST(few_changes_go_alone_and_exactly)
{
    transfer job = start_transfer(ELEMENT_F32, 100000, 1000, 1);
    ck_assert_uint_eq(send_once(&job, precisions[_i].bits), 8 + 100 * 8);
    ck_assert_double_eq(share_missing(&job), 0);
    ck_assert_uint_eq(send_once(&job, precisions[_i].bits), 8);
    end_transfer(&job);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, repeated_messages_deliver_everything, 0, 8);
    tcase_add_loop_test(tests, few_changes_go_alone_and_exactly, 0, 4);
}
