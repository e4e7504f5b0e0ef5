/* Rank 0's end of the hosts' links (engine/centers/host_link.h). It alone touches the center z. */
#pragma once

#include "base/silence.h"
#include "engine/centers/host_link.h"
#include "engine/roster.h"

typedef struct linked_host {
    int delegate, workers; /* a rank, and how many are present */
    double share;          /* of all rows, if each host has its own */
    double pace;           /* the delegate's steps a second */
    void *base;
    size_t first_slot, answered;
    const link_heading *waiting; /* its next message, if that has come */
    silence quiet;
    double usual_gap;                                              /* seconds between its messages */
    double sent_bytes, received_bytes, messages, bits, round_trip; /* as the host sees them */
} linked_host;

typedef struct tree_root {
    const session_config *config;
    slot_window *slots;
    link_layout layout;
    int host_count;
    linked_host *hosts;
    void *z;
    int64_t generation;
    double began; /* the clock's reading when that started */
} tree_root;

/* The caller sets the members up to host_count. Free it after a failure too. */
easgd_status tree_root_start(tree_root *root, const roster *members, error *err);
void tree_root_free(tree_root *root);

/* Starts a generation, in which z and every host's center are x. */
void tree_root_reset(tree_root *root, const roster *members, const void *x);

/* Answers the messages that have come. Returns the longest that a host has now been quiet beyond its usual
 * gap. */
double tree_root_serve(tree_root *root);

/* Fills the link's columns of a row of /workers. */
void tree_root_describe(const tree_root *root, int host, double *row);
