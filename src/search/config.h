/* A search's options, resolved. */
#pragma once

#include "runfile/runfile.h"
#include "search/halving.h"
#include "search/space.h"
#include "search/strategy.h"

typedef struct search_config {
    strategy rules;
    const char *out, *winner;
    bool force, resume;
    double max_time;         /* infinite for none */
    const settings *options; /* the search's own, which the trials of learning rates share */
    int workers;             /* of each trial */

    /* With the option vary. */
    space varied;
    halving rounds;
    json_t *shared; /* the options of train that every trial is given */
    double holdout; /* the share that the search holds out unasked, or 0 */
} search_config;

static inline bool search_varies_options(const search_config *config) { return config->varied.values; }

/* The same on every rank. Also gives `workers` its default, or in a search of learning rates the optimizer
 * and the length. `file` knows what a resumed search was given, and may be NULL. The options must outlive the
 * config, which is to be freed after a failure too. */
easgd_status search_config_resolve(settings *s, const runfile *file, int ranks, search_config *out,
                                   error *err);
void search_config_free(search_config *config);

/* The settings that train has when it is given the shared options and the combination with this number, from
 * 1. They are to be freed. */
void search_config_combine(const search_config *config, size_t combination, settings *out, error *err);

/* A new object of the search's options, as its file keeps them. */
json_t *search_config_stored(const search_config *config);
