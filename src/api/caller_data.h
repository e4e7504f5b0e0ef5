/* A caller's arrays, as a path that the readers can open. */
#pragma once

#include "api/handle.h"
#include "formats/memory_rows.h"

/* Starts zeroed. */
typedef struct caller_data {
    memory_rows rows;
    size_t slot;
    char *path;
    int shared; /* the descriptor of a copy for other processes; 0 if there is none */
} caller_data;

/* Collective, and agrees on err. Slot 0 is the data, and slot 1 the validation data. Withdraw it after a
 * failure too. */
easgd_status caller_data_offer(easgd *handle, const easgd_data *given, size_t slot, caller_data *out,
                               error *err);
void caller_data_withdraw(caller_data *data);
