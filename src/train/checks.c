/* Refuses a training that its data or its hosts cannot bear, before the first step. */
#include "train/checks.h"

#include "base/memory.h"
#include "dataset/host_local.h"
#include "engine/config.h"
#include <string.h>

enum { SCANNED_TOGETHER = 4096, MEBIBYTE = 1 << 20 };

/* Only the center of the transport tree counts each host by its rows, and not by its workers and speed. */
void check_host_local(const settings *s, const dataset *data, int workers, error *err)
{
    double share = dataset_host_share(data);
    const method *how = method_for(s, workers);
    const char *flat = how != &method_easgd                                    ? "this method and center"
                       : s->has.min_change                                     ? "--min-change"
                       : s->has.transport && strcmp(s->transport, "tree") != 0 ? "this --transport"
                                                                               : NULL;
    if (flat && share > 0 && share < 1)
        fail(err, EASGD_ERR_INPUT,
             "--host-local cannot go with %s, under which a host would count by its workers and not by its "
             "rows; leave that out, or give every host all the data",
             flat);
}

static easgd_status add_weights(void *sum, const batch *rows, int64_t first, error *err)
{
    (void)first;
    for (size_t i = 0; i < rows->count; i++)
        *(double *)sum += row_weight(rows->block, batch_row(rows, i));
    return err->status;
}

void check_held_out_weights(const comm *world, dataset *data, error *err)
{
    dataset *held = dataset_held_out(data);
    if (!held || !dataset_schema(data)->layout.weighted)
        return;
    comm readers = dataset_readers(held, world);
    double sum = 0;
    dataset_visit(held, readers.rank, readers.size, SCANNED_TOGETHER, add_weights, &sum, err);
    comm_reduce(&readers, REDUCE_SUM, ELEMENT_F64, &sum, 1);
    if (sum == 0)
        fail(err, EASGD_ERR_INPUT,
             "every row that --holdout set aside has a weight of zero; hold out more, or change --seed");
}

/* Every rank keeps each layer's output and its derivative, and the slopes of a smooth activation. */
static double bytes_of_a_row(const model_config *config)
{
    const network_plan *plan = &config->network;
    double values = (config->schema.sparse ? 0 : (double)config->schema.width) + 2 * plan->values;
    for (const planned_layer *each = plan->layers; each < plan->layers + plan->count; each++)
        if (each->activates && plan->request.activation != ACTIVATION_RELU)
            values += (double)volume_size(each->out);
    return values * (double)element_size(config->type);
}

easgd_status check_batch_fits(const comm *world, const problem *prepared, int64_t batch_rows, error *err)
{
    if (!plan_find(&prepared->config.network, LAYER_BATCH_NORM))
        return err->status;
    comm host = comm_split_host(world);
    int64_t rows = MIN(batch_rows, problem_rows(prepared));
    double needed = (double)rows * host.size * bytes_of_a_row(&prepared->config);
    double room = (double)available_memory();
    if (needed > room)
        fail(err, EASGD_ERR_MEMORY,
             "out of memory: norm takes a whole batch at once, so %lld rows need %.0f MiB on a host of %d "
             "rank%s, which has %.0f MiB left; lower --batch",
             (long long)rows, needed / MEBIBYTE, host.size, host.size == 1 ? "" : "s", room / MEBIBYTE);
    comm_free(&host);
    return comm_agree(world, err);
}
