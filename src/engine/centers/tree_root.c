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
        host->first_slot = link_first_slot(&root->layout, members, k);
        host->pace = 0;
        host->quiet = (silence){0};
        host->answered = 0;
        host->waiting = NULL;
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

#define FOR_EACH_HOST(host, root)                                                                            \
    for (linked_host *host = (root)->hosts; host < (root)->hosts + (root)->host_count; host++)               \
        if (host->workers > 0)

static size_t slot_of(const tree_root *root, const linked_host *host)
{
    return host->first_slot + host->answered % root->layout.slots;
}

/* The part of the vectors that a host's next message is about. */
typedef struct linked_fragment {
    size_t count;
    void *z, *base;
} linked_fragment;

static linked_fragment fragment_of(const tree_root *root, const linked_host *host)
{
    const link_layout *layout = &root->layout;
    size_t first = host->answered % layout->fragments * layout->fragment_length;
    size_t offset = first * element_size(root->config->type);
    return (linked_fragment){MIN(layout->fragment_length, root->config->size - first),
                             (char *)root->z + offset, (char *)host->base + offset};
}

static bool has_message(tree_root *root, linked_host *host)
{
    size_t bytes;
    if (host->waiting)
        return true;
    host->waiting =
        slots_take(root->slots, slot_of(root, host), link_sequence(root->generation, host->answered), &bytes);
    if (!host->waiting)
        return false;
    host->pace = (double)host->waiting->steps / (clock_seconds() - root->began);
    host->usual_gap += (silence_grow(&host->quiet) - host->usual_gap) / 8;
    host->quiet = (silence){0};
    host->sent_bytes += (double)bytes;
    host->messages++;
    host->bits = (double)host->waiting->bits;
    host->round_trip = host->waiting->round_trip;
    return true;
}

static void add_message(tree_root *root, linked_host *host)
{
    linked_fragment part = fragment_of(root, host);
    CHOOSE_VARIANT(quantisers, root->config->type)
        ->add(part.count, host->waiting + 1,
              (weighted_target[]){{part.base, 1}, {part.z, weight_of(root, host)}}, 2);
}

static void answer(tree_root *root, linked_host *host)
{
    linked_fragment part = fragment_of(root, host);
    size_t slot = slot_of(root, host);
    link_heading *reply = slots_buffer(root->slots, slot);
    size_t bytes = sizeof *reply + CHOOSE_VARIANT(quantisers, root->config->type)
                                       ->encode(part.count, (int)host->bits, part.z, part.base, reply + 1);
    slots_put(root->slots, slot, bytes, host->delegate, host->answered % root->layout.slots,
              link_sequence(root->generation, host->answered));
    host->answered++;
    host->waiting = NULL;
    host->received_bytes += (double)bytes;
}

/* In lockstep, a fragment is summed in the order of the hosts once all have sent it. */
static bool answer_in_order(tree_root *root)
{
    bool complete = true;
    FOR_EACH_HOST (host, root)
        complete &= has_message(root, host);
    if (!complete)
        return false;
    FOR_EACH_HOST (host, root)
        add_message(root, host);
    FOR_EACH_HOST (host, root)
        answer(root, host);
    return true;
}

double tree_root_serve(tree_root *root)
{
    double longest = 0;
    slots_progress(root->slots);
    if (root->config->lockstep) {
        while (answer_in_order(root)) {
        }
        return 0;
    }
    FOR_EACH_HOST (host, root) {
        for (size_t turn = 0; turn < root->layout.slots && has_message(root, host); turn++) {
            add_message(root, host);
            answer(root, host);
        }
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
    row[WORKER_LINK_EXCHANGES] = floor(link->messages / (double)root->layout.fragments);
    row[WORKER_BITS] = link->bits;
    row[WORKER_ROUND_TRIP] = link->round_trip;
}
