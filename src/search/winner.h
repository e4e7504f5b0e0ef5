/* The winner of a search, as a config that train takes. On rank 0. */
#pragma once

#include "runfile/output.h"
#include "search/config.h"

/* Starts zeroed. */
typedef struct winner_file {
    output_file output;
    bool is_final; /* a finished search wrote it, and its user may have edited it since */
} winner_file;

/* Refuses to overwrite a file unasked. `resumes` and `finished` describe the saved search. */
easgd_status winner_open(winner_file *file, const search_config *config, bool resumes, bool finished,
                         error *err);

/* The winner of a search that is being replaced must not pass for this one's. */
easgd_status winner_set_old_aside(winner_file *file, error *err);

/* Writes the data and the settings of the trial with this row, so that train repeats it. */
easgd_status winner_write(winner_file *file, const search_config *config, const text_list *data,
                          const double *trial, error *err);
