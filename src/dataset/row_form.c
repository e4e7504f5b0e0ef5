/* The form in which a dataset delivers a table's rows, which it holds as codes. */
#include "base/memory.h"
#include "dataset/dataset_parts.h"
#include <math.h>

/* Indicator features are dense while there are at most so many in all, or so many for each stored value.
 * Dense rows can be centred and whitened. */
enum { WIDEST_DENSE = 256, DENSE_FOR_EACH_VALUE = 4 };

/* A centre is a multiple of about this share of its deviation, so that the rounding of the sums, which
 * depends on the number of ranks, does not show in it. */
static const double CENTRE_GRAIN = 0x1p-4;

static easgd_status start_recoding(row_store *store, error *err)
{
    const dataset_index *files = &store->files;
    recoding_free(&store->to_delivered);
    return recoding_start(&files->rules.data_schema, &store->delivered,
                          files->sources && files->sources->file.path ? files->sources->file.path
                                                                      : "the data",
                          &store->to_delivered, err);
}

easgd_status row_store_choose_form(row_store *store, const schema *known, bool coded, error *err)
{
    const reading *rules = &store->files.rules;
    const schema *stored = &rules->data_schema;
    schema *delivered = &store->delivered;
    bool legacy = rules->options->legacy_reading;
    if (schema_copy(stored, delivered, err))
        return err->status;
    if (known && known->column_count) {
        schema_take_rows(delivered, known, err);
    } else if (stored->coded && (!coded || legacy)) {
        schema_set_coded(delivered, false);
        delivered->sparse =
            !legacy && delivered->width > MAX(WIDEST_DENSE, DENSE_FOR_EACH_VALUE * stored->width);
    }
    if (delivered->width != stored->width)
        delivered->axes = (row_axes){0};
    return failed(err) ? err->status : start_recoding(store, err);
}

bool row_store_needs_centres(const row_store *store, const schema *known)
{
    const schema *stored = &store->files.rules.data_schema;
    return !known && stored->coded && store->delivered.sparse &&
           stored->width > schema_count_columns(stored, COLUMN_CATEGORY);
}

easgd_status row_store_centre(row_store *store, const statistics *stored, error *err)
{
    const recoding *plan = &store->to_delivered;
    schema *delivered = &store->delivered;
    if (!(delivered->centres = allocate(plan->count, sizeof *delivered->centres, err)))
        return err->status;
    for (const recoded_value *each = plan->values; each < plan->values + plan->count; each++) {
        if (each->category || stored->variance[each->from] == 0)
            continue;
        double grain = ldexp(CENTRE_GRAIN, ilogb(sqrt(stored->variance[each->from])));
        double centre = round(stored->mean[each->from] / grain) * grain;
        if (centre != 0)
            delivered->centres[delivered->centre_count++] = (centred_feature){each->to, centre};
    }
    return start_recoding(store, err);
}

size_t row_store_row_bytes(const row_store *store)
{
    size_t stored = dataset_index_row_bytes(&store->files);
    if (!store->to_delivered.values)
        return stored;
    return MAX(stored, recoding_row_bytes(&store->to_delivered, store->files.type) +
                           label_width(store->delivered.layout) * sizeof(double));
}
