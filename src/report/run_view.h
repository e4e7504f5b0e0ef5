/* A run file or a search file, read into memory at one moment. */
#pragma once

#include "runfile/archive.h"
#include "runfile/prediction_columns.h"
#include "runfile/ridge_columns.h"
#include "runfile/search_columns.h"
#include "runfile/trace_columns.h"

/* What one worker has done so far. The times are seconds. */
typedef struct worker_totals {
    double steps, seconds, compute, exchange, read, loss, distance, staleness, rejoins, discarded;
    double host; /* NaN if the file does not say */
    double lost; /* how often the run went on without it */
    bool absent; /* it has not reported since it was last lost */
} worker_totals;

/* One host's workers, and its link to rank 0, whose figures are NaN if it has none. */
typedef struct host_totals {
    size_t workers, absent;
    double steps, lost;
    double sent_bytes, received_bytes, exchanges;
    double bits, round_trip; /* the latest */
} host_totals;

typedef struct run_view {
    const char *path, *label;
    archive *file;
    json_t *root, *settings, *summary, *predictions; /* attributes */
    json_t *identity, *given; /* of its data, and the options that the user set; NULL if it does not say */
    /* The file's status, or "abandoned" if it says `running` and no live process has locked it. */
    const char *status;
    series center, workers, trials, curves, ridges, calibration;
    worker_totals *totals; /* by worker number; steps is 0 for one that has not reported */
    size_t worker_count;
    host_totals *hosts; /* by host number */
    size_t host_count;  /* 0 if the file does not name hosts */
    double *parameters; /* center.count x parameter_count; NULL if they were not traced */
    size_t parameter_count;
    json_t *parameter_names; /* one printable string for each */
} run_view;

/* Keeps the pointer to `path`. Free the view after a failure too. */
easgd_status run_view_read(const char *path, run_view *out, error *err);
void run_view_free(run_view *run);

/* A new array, or NULL. The labels are the paths without the folders that they all start with. */
run_view *run_views_read(const text_list *paths, error *err);
void run_views_free(run_view *runs, size_t count);

/* Takes in the worker's next row of /workers. */
void worker_totals_update(worker_totals *totals, const double *row);

/* Whether the column has a finite value. */
bool column_present(const series *table, size_t column);

/* The column's last finite value, or NaN. */
double column_last(const series *table, size_t column);

/* The mean of a column's finite values over one of `parts` equal stretches of rows. */
double column_mean(const series *table, size_t column, size_t part, size_t parts);

/* A row as an object, with null for what is not finite. */
json_t *row_to_json(const series *table, size_t row);
json_t *rows_to_json(const series *table);
