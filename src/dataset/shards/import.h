/* Copying data of any readable format into shuffled shards. */
#pragma once

#include "dataset/dataset.h"

/* Collective, and agrees on err. Writes to --out, and sets *result to a new object that describes the shards.
 */
easgd_status import_data(const comm *world, const text_list *paths, const settings *options,
                         const logger *logs, json_t **result, error *err);
