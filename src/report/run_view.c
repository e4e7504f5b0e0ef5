/* Reads a run file or a search file. */
#include "report/run_view.h"

#include "base/lock.h"
#include "base/memory.h"
#include "report/wording.h"
#include <math.h>
#include <string.h>

enum { MOST_WORKERS = 1 << 20 };

/* One more than the highest number in a column of workers' or hosts' numbers. Only the host may be absent. */
static size_t count_numbered(const run_view *run, size_t column, error *err)
{
    size_t count = 0;
    for (size_t i = 0; i < run->workers.count; i++) {
        double number = series_row(&run->workers, i)[column];
        const char *name = run->workers.columns[column].name;
        if (isnan(number) && column == WORKER_HOST)
            continue;
        if (!(number >= 0 && number < MOST_WORKERS)) {
            fail(err, EASGD_ERR_INPUT, "%s: /workers/%s holds %g, which is no %s's number", run->path, name,
                 number, name);
            return 0;
        }
        count = MAX(count, (size_t)number + 1);
    }
    return count;
}

static void keep_latest(double *latest, double value) { *latest = isnan(value) ? *latest : value; }

void worker_totals_update(worker_totals *totals, const double *row)
{
    keep_latest(&totals->host, row[WORKER_HOST]);
    /* The row in which `lost` rises is rank 0's, and no report of the worker. */
    totals->absent = row[WORKER_LOST] > totals->lost;
    if (totals->absent) {
        totals->lost = row[WORKER_LOST];
        return;
    }
    /* fmax turns an absent column into zero. */
    *totals = (worker_totals){.steps = fmax(row[WORKER_STEPS], 0),
                              .seconds = fmax(row[WORKER_SECONDS], 0),
                              .compute = fmax(row[WORKER_COMPUTE_SECONDS], 0),
                              .exchange = fmax(row[WORKER_EXCHANGE_SECONDS], 0),
                              .read = fmax(row[WORKER_READ_SECONDS], 0),
                              .loss = row[WORKER_LOSS],
                              .distance = row[WORKER_DISTANCE],
                              .staleness = row[WORKER_STALENESS],
                              .rejoins = fmax(row[WORKER_REJOINS], 0),
                              .discarded = fmax(row[WORKER_DISCARDED_SAMPLES], 0),
                              .host = totals->host,
                              .lost = totals->lost};
}

static void total_workers(run_view *run, error *err)
{
    run->worker_count = count_numbered(run, WORKER_NUMBER, err);
    run->totals = failed(err) ? NULL : allocate(run->worker_count + 1, sizeof *run->totals, err);
    for (size_t w = 0; run->totals && w < run->worker_count; w++)
        run->totals[w].host = NAN;
    for (size_t i = 0; run->totals && i < run->workers.count; i++) {
        const double *row = series_row(&run->workers, i);
        worker_totals_update(&run->totals[(size_t)row[WORKER_NUMBER]], row);
    }
}

static void total_hosts(run_view *run, error *err)
{
    run->host_count = count_numbered(run, WORKER_HOST, err);
    run->hosts = failed(err) ? NULL : allocate(run->host_count + 1, sizeof *run->hosts, err);
    if (!run->hosts)
        return;
    for (size_t h = 0; h < run->host_count; h++)
        run->hosts[h] = (host_totals){
            .sent_bytes = NAN, .received_bytes = NAN, .exchanges = NAN, .bits = NAN, .round_trip = NAN};
    for (size_t i = 0; i < run->workers.count; i++) {
        const double *row = series_row(&run->workers, i);
        if (isnan(row[WORKER_HOST]))
            continue;
        host_totals *host = &run->hosts[(size_t)row[WORKER_HOST]];
        keep_latest(&host->sent_bytes, row[WORKER_SENT_BYTES]);
        keep_latest(&host->received_bytes, row[WORKER_RECEIVED_BYTES]);
        keep_latest(&host->exchanges, row[WORKER_LINK_EXCHANGES]);
        keep_latest(&host->bits, row[WORKER_BITS]);
        keep_latest(&host->round_trip, row[WORKER_ROUND_TRIP]);
    }
    for (const worker_totals *worker = run->totals; worker < run->totals + run->worker_count; worker++) {
        if (isnan(worker->host))
            continue;
        host_totals *host = &run->hosts[(size_t)worker->host];
        host->workers++;
        host->absent += worker->absent;
        host->steps += worker->steps;
        host->lost += worker->lost;
    }
}

static void read_parameters(run_view *run, error *err)
{
    shape extent = {0};
    run->parameters = archive_get_array(run->file, "/center/parameters", ELEMENT_F64, &extent, err);
    if (!run->parameters)
        return;
    if (extent.rank != 2 || extent.sizes[0] != run->center.count) {
        fail(err, EASGD_ERR_INPUT, "%s: /center/parameters does not have a row for each row of /center",
             run->path);
        return;
    }
    run->parameter_count = extent.sizes[1];
    json_t *model = archive_get_attributes(run->file, "/model", err);
    json_t *names = json_object_get(model, "parameter_names");
    run->parameter_names = json_array();
    for (size_t j = 0; j < run->parameter_count; j++) {
        const char *name = json_string_value(json_array_get(names, j));
        json_array_append_new(run->parameter_names, name ? printable("%s", name) : printable("x%zu", j + 1));
    }
    json_decref(model);
}

/* A search has a group for its identity, and a training has it among what a resume checks. */
static void read_identity(run_view *run, error *err)
{
    json_t *resume = archive_get_attributes(run->file, "/resume", err);
    run->given = json_incref(json_object_get(resume, "given"));
    run->identity = archive_has(run->file, "/identity") ? archive_get_attributes(run->file, "/identity", err)
                                                        : json_incref(json_object_get(resume, "identity"));
    json_decref(resume);
}

easgd_status run_view_read(const char *path, run_view *out, error *err)
{
    *out = (run_view){.path = path,
                      .label = path,
                      .status = "",
                      .center = center_series(),
                      .workers = worker_series(),
                      .trials = trial_series(),
                      .curves = curve_series(),
                      .ridges = ridge_series(),
                      .calibration = calibration_series()};
    /* Asked on both sides of the reading, since a run may start or end in between. */
    bool locked = lock_is_held(path);
    if (archive_open(path, &out->file, err) != EASGD_OK)
        return err->status;
    out->root = archive_get_attributes(out->file, "/", err);
    out->settings = archive_get_attributes(out->file, "/settings", err);
    out->summary = archive_get_attributes(out->file, "/summary", err);
    out->predictions = archive_get_attributes(out->file, PREDICTIONS_GROUP, err);
    read_identity(out, err);
    out->status = member_text(out->root, "status");
    if (strcmp(out->status, "running") == 0 && !locked && !lock_is_held(path))
        out->status = "abandoned";

    archive_get_series(out->file, "/center", &out->center, err);
    archive_get_series(out->file, "/workers", &out->workers, err);
    archive_get_series(out->file, "/trials", &out->trials, err);
    archive_get_series(out->file, "/curves", &out->curves, err);
    archive_get_series(out->file, "/ridge", &out->ridges, err);
    archive_get_series(out->file, CALIBRATION_GROUP, &out->calibration, err);
    if (!failed(err))
        total_workers(out, err);
    if (!failed(err))
        total_hosts(out, err);
    if (!failed(err) && archive_has(out->file, "/center/parameters"))
        read_parameters(out, err);
    return err->status;
}

void run_view_free(run_view *run)
{
    archive_close(run->file);
    json_decref(run->root);
    json_decref(run->settings);
    json_decref(run->summary);
    json_decref(run->predictions);
    json_decref(run->identity);
    json_decref(run->given);
    json_decref(run->parameter_names);
    series_free(&run->center);
    series_free(&run->workers);
    series_free(&run->trials);
    series_free(&run->curves);
    series_free(&run->ridges);
    series_free(&run->calibration);
    free(run->totals);
    free(run->hosts);
    free(run->parameters);
    *run = (run_view){0};
}

static size_t shared_folders(const text_list *paths)
{
    const char *first = paths->items[0];
    size_t length = 0;
    for (size_t i = 0; paths->count > 1 && first[i]; i++) {
        for (size_t r = 1; r < paths->count; r++)
            if (paths->items[r][i] != first[i])
                return length;
        length = first[i] == '/' ? i + 1 : length;
    }
    return length;
}

run_view *run_views_read(const text_list *paths, error *err)
{
    run_view *runs = allocate(paths->count, sizeof *runs, err);
    size_t shared = shared_folders(paths);
    for (size_t r = 0; r < paths->count && !failed(err); r++)
        if (run_view_read(paths->items[r], &runs[r], err) == EASGD_OK)
            runs[r].label += shared;
    if (!failed(err))
        return runs;
    run_views_free(runs, paths->count);
    return NULL;
}

void run_views_free(run_view *runs, size_t count)
{
    for (size_t r = 0; runs && r < count; r++)
        run_view_free(&runs[r]);
    free(runs);
}

double column_last(const series *table, size_t column)
{
    for (size_t i = table->count; i-- > 0;)
        if (isfinite(series_row(table, i)[column]))
            return series_row(table, i)[column];
    return NAN;
}

bool column_present(const series *table, size_t column) { return !isnan(column_last(table, column)); }

double column_mean(const series *table, size_t column, size_t part, size_t parts)
{
    double sum = 0, count = 0;
    for (size_t i = table->count * part / parts; i < table->count * (part + 1) / parts; i++) {
        double value = series_row(table, i)[column];
        if (isfinite(value)) {
            sum += value;
            count++;
        }
    }
    return count > 0 ? sum / count : NAN;
}

json_t *row_to_json(const series *table, size_t row)
{
    json_t *object = json_object();
    for (size_t j = 0; j < table->width; j++) {
        double value = series_row(table, row)[j];
        bool whole = table->columns[j].whole && fabs(value) < 0x1p63;
        json_t *member = whole ? json_integer((json_int_t)value) : json_real(value);
        json_object_set_new(object, table->columns[j].name, member ? member : json_null());
    }
    return object;
}

json_t *rows_to_json(const series *table)
{
    json_t *list = json_array();
    for (size_t i = 0; i < table->count; i++)
        json_array_append_new(list, row_to_json(table, i));
    return list;
}
