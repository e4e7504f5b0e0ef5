/* Weighting the hosts' progress into the center, and answering them. */
#include "engine/centers/tree_root.h"

#include "base/memory.h"
#include "kernel/quantise.h"
#include <math.h>
#include <string.h>

easgd_status tree_root_start(tree_root *root, const roster *members, error *err)
{
    root->z = allocate_unzeroed(1, root->config->bytes, err);
    root->hosts = allocate((size_t)root->host_count, sizeof *root->hosts, err);
    for (int k = 0; k < root->host_count && !failed(err); k++)
        if (roster_workers(members, k) > 0)
            root->hosts[k].base = allocate_unzeroed(1, root->config->bytes, err);
    return err->status;
}

void tree_root_free(tree_root *root)
{
    for (int k = 0; root->hosts && k < root->host_count; k++)
        free(root->hosts[k].base);
    free(root->hosts);
    free(root->z);
}

void tree_root_reset(tree_root *root, const roster *members, const void *x)
{
    memcpy(root->z, x, root->config->bytes);
    root->generation++;
    root->began = clock_seconds();
    for (int k = 0; k < root->host_count; k++) {
        linked_host *host = &root->hosts[k];
        host->delegate = roster_delegate(members, k);
        host->workers = roster_workers(members, k);
        host->pace = 0;
        host->quiet = (silence){0};
        memset(host->answered, 0, sizeof host->answered);
        if (host->workers > 0)
            memcpy(host->base, x, root->config->bytes);
    }
}

/* A host's progress is the mean of its workers'. With shared rows it counts by those workers. With rows of
 * its own it is to count by their share, so what its pace adds is divided out. */
static double unnormalised_weight(const linked_host *host, const linked_host *sender)
{
    if (host->workers == 0 || host->share == 0)
        return host->workers;
    return host->pace > 0 && sender->pace > 0 ? host->share * sender->pace / host->pace : host->share;
}

static double weight_of(const tree_root *root, const linked_host *sender)
{
    double sum = 0;
    for (int k = 0; k < root->host_count; k++)
        sum += unnormalised_weight(&root->hosts[k], sender);
    return unnormalised_weight(sender, sender) / sum;
}

static void answer(tree_root *root, linked_host *host, size_t f, const link_heading *message, size_t bytes)
{
    const session_config *config = root->config;
    const quantise_kernels *kernels = CHOOSE_VARIANT(quantisers, config->type);
    size_t first = f * root->fragment_length, count = MIN(root->fragment_length, config->size - first);
    size_t slot = (size_t)(host - root->hosts) * root->fragments + f,
           offset = first * element_size(config->type);
    char *z = (char *)root->z + offset, *base = (char *)host->base + offset;
    host->pace = (double)message->steps / (clock_seconds() - root->began);
    kernels->add(count, message + 1, (weighted_target[]){{base, 1}, {z, weight_of(root, host)}}, 2);

    link_heading *reply = slots_buffer(root->slots, slot);
    size_t reply_bytes = sizeof *reply + kernels->encode(count, (int)message->bits, z, base, reply + 1);
    slots_put(root->slots, slot, reply_bytes, host->delegate, f,
              link_sequence(root->generation, host->answered[f]++));
    host->usual_gap += (silence_grow(&host->quiet) - host->usual_gap) / 8;
    host->quiet = (silence){0};
    host->sent_bytes += (double)bytes;
    host->received_bytes += (double)reply_bytes;
    host->messages++;
    host->bits = (double)message->bits;
    host->round_trip = message->round_trip;
}

double tree_root_serve(tree_root *root)
{
    double longest = 0;
    slots_progress(root->slots);
    for (linked_host *host = root->hosts; host < root->hosts + root->host_count; host++) {
        for (size_t f = 0, bytes; host->workers > 0 && f < root->fragments; f++) {
            const link_heading *message =
                slots_take(root->slots, (size_t)(host - root->hosts) * root->fragments + f,
                           link_sequence(root->generation, host->answered[f]), &bytes);
            if (message)
                answer(root, host, f, message, bytes);
        }
        if (host->workers > 0)
            longest = fmax(longest, silence_grow(&host->quiet) - 4 * host->usual_gap);
    }
    return longest;
}

void tree_root_describe(const tree_root *root, int host, double *row)
{
    const linked_host *link = &root->hosts[host];
    if (link->messages == 0)
        return;
    row[WORKER_SENT_BYTES] = link->sent_bytes;
    row[WORKER_RECEIVED_BYTES] = link->received_bytes;
    row[WORKER_LINK_EXCHANGES] = floor(link->messages / (double)root->fragments);
    row[WORKER_BITS] = link->bits;
    row[WORKER_ROUND_TRIP] = link->round_trip;
}
