/* A row is rewritten value by value, so it costs its columns unless one of its forms is dense indicators. */
#include "data/codes/recoding.h"
#include "base/memory.h"
#include <string.h>

enum { ROWS_AHEAD = 8 };

static void plan_column(recoding *plan, size_t j, const centred_feature **centred)
{
    const schema *to = plan->to;
    const schema_column *source = &plan->from->columns[j], *column = &to->columns[j];
    size_t width = schema_column_width(column, to->coded);
    if (column->role == COLUMN_CATEGORY) {
        plan->values[plan->count++] = (recoded_value){
            source->feature, column->feature, schema_column_width(source, plan->from->coded), width, 0,
            column};
        return;
    }
    for (size_t k = 0; k < width; k++) {
        recoded_value *value = &plan->values[plan->count++];
        *value = (recoded_value){source->feature + k, column->feature + k, 1, 1, 0, NULL};
        if (to->centre_count && *centred < to->centres + to->centre_count && (*centred)->feature == value->to)
            value->centre = (*centred)++->centre;
    }
}

easgd_status recoding_start(const schema *from, const schema *to, const char *origin, recoding *out,
                            error *err)
{
    *out = (recoding){.from = from, .to = to};
    size_t count = 0;
    for (size_t j = 0; j < to->column_count; j++) {
        size_t width = schema_column_width(&to->columns[j], true);
        if (schema_column_width(&from->columns[j], true) < width)
            return fail(
                err, EASGD_ERR_INPUT,
                "%s does not mark the missing cells of '%s', as the training data did; import it with "
                "--like, or give the table itself",
                origin, to->columns[j].name);
        count += width;
    }
    if (from->coded == to->coded && from->sparse == to->sparse && from->width == to->width &&
        !to->centre_count)
        return err->status;
    const centred_feature *centred = to->centres;
    out->values = allocate(count, sizeof *out->values, err);
    for (size_t j = 0; out->values && j < to->column_count; j++)
        plan_column(out, j, &centred);
    return err->status;
}

void recoding_free(recoding *plan)
{
    free(plan->values);
    *plan = (recoding){0};
}

element_type recoding_type(const recoding *plan, element_type from)
{
    return plan->values && from == ELEMENT_U8 && (plan->to->sparse || plan->to->coded) ? ELEMENT_F32 : from;
}

size_t recoding_row_bytes(const recoding *plan, element_type from)
{
    size_t size = element_size(recoding_type(plan, from));
    return plan->to->sparse ? plan->count * (size + sizeof(int32_t)) + sizeof(int64_t)
                            : plan->to->width * size;
}

static inline double value_at(const row_block *block, size_t entry)
{
    return block->type == ELEMENT_F64   ? ((const double *)block->values)[entry]
           : block->type == ELEMENT_F32 ? ((const float *)block->values)[entry]
                                        : (double)((const uint8_t *)block->values)[entry];
}

/* The row that is being written. */
typedef struct row_writer {
    double *values;
    int32_t *columns; /* NULL if dense, and then the values start as zeros */
    size_t entries;
} row_writer;

static inline void put(row_writer *out, size_t feature, double value)
{
    if (!out->columns) {
        out->values[feature] = value;
    } else if (value != 0) {
        out->columns[out->entries] = (int32_t)feature;
        out->values[out->entries++] = value;
    }
}

static void recode_codes(const recoding *plan, const row_block *block, size_t row, row_writer *out)
{
    size_t start = row * block->width;
    bool expanding = !plan->to->coded;
    for (const recoded_value *each = plan->values; each < plan->values + plan->count; each++) {
        double value = value_at(block, start + each->from);
        if (!each->category || !expanding)
            put(out, each->to, value - each->centre);
        else if (value < (double)each->to_width)
            put(out, each->to + (size_t)(int64_t)value, 1);
    }
}

static inline size_t feature_at(const row_block *block, size_t start, size_t entry)
{
    return block->starts ? (size_t)block->columns[entry] : entry - start;
}

static void recode_indicators(const recoding *plan, const row_block *block, size_t row, row_writer *out,
                              error *err)
{
    size_t start = row_block_start(block, row), end = row_block_start(block, row + 1), entry = start;
    for (const recoded_value *each = plan->values; each < plan->values + plan->count; each++) {
        bool coding = each->category && plan->to->coded, found = false;
        double result = coding ? (double)each->category->levels.count : 0;
        for (size_t j; entry < end && (j = feature_at(block, start, entry)) < each->from + each->from_width;
             entry++) {
            double value = value_at(block, entry);
            if (value == 0 || j < each->from)
                continue;
            if (coding && (found || value != 1))
                fail(err, EASGD_ERR_INPUT,
                     "the features of the category '%s' must be zeros, with at most one 1",
                     each->category->name);
            found = true;
            if (coding || !each->category)
                result = coding ? (double)(j - each->from) : value;
            else if (j - each->from < each->to_width)
                put(out, each->to + j - each->from, value);
        }
        if (coding || !each->category)
            put(out, each->to, result - each->centre);
    }
}

/* The most entries that the rows have afterwards, if sparse. */
static size_t count_entries(const recoding *plan, const batch *rows)
{
    size_t entries = rows->count * plan->count;
    for (size_t i = 0; plan->to->sparse && !plan->from->coded && i < rows->count; i++) {
        size_t row = batch_row(rows, i), end = row_block_start(rows->block, row + 1);
        for (size_t entry = row_block_start(rows->block, row); entry < end; entry++)
            entries += value_at(rows->block, entry) != 0;
    }
    return entries;
}

static easgd_status make_room(const recoding *plan, const batch *rows, recoded_rows *store, error *err)
{
    const row_block *block = rows->block;
    row_buffer *buffer = &store->buffer;
    element_type type = recoding_type(plan, block->type);
    if (!buffer->row_capacity || buffer->type != type) {
        row_buffer_free(buffer);
        *buffer = (row_buffer){plan->to->width, type, plan->to->sparse, block->labels != NULL,
                               .layout = block->layout};
    }
    if (type != ELEMENT_F64 && !store->scratch)
        store->scratch = allocate_unzeroed(plan->to->width, sizeof *store->scratch, err);
    size_t numbered = store->number_count;
    if (reserve(&store->numbers, &store->number_count, rows->count, sizeof *store->numbers, err))
        for (; numbered < store->number_count; numbered++)
            store->numbers[numbered] = (int64_t)numbered;
    buffer->count = 0;
    return row_buffer_reserve(buffer, rows->count, count_entries(plan, rows), err);
}

static void append_row(const recoding *plan, const row_block *block, size_t row, recoded_rows *store,
                       error *err)
{
    row_buffer *buffer = &store->buffer;
    size_t at = buffer->sparse ? (size_t)buffer->starts[buffer->count] : buffer->count * buffer->width;
    bool direct = buffer->type == ELEMENT_F64;
    row_writer out = {direct ? (double *)buffer->values + at : store->scratch,
                      buffer->sparse ? buffer->columns + at : NULL, buffer->sparse ? 0 : buffer->width};
    if (!buffer->sparse)
        memset(out.values, 0, buffer->width * sizeof *out.values);
    if (plan->from->coded)
        recode_codes(plan, block, row, &out);
    else
        recode_indicators(plan, block, row, &out, err);
    if (!direct)
        elements_convert(out.entries, ELEMENT_F64, out.values, buffer->type,
                         (char *)buffer->values + at * element_size(buffer->type));
    if (buffer->sparse)
        buffer->starts[buffer->count + 1] = (int64_t)(at + out.entries);
    for (size_t k = 0; buffer->labelled && k < label_width(buffer->layout); k++)
        row_buffer_labels(buffer, buffer->count)[k] = row_labels(block, row)[k];
    buffer->count++;
}

easgd_status recoding_apply(const recoding *plan, batch *rows, recoded_rows *store, error *err)
{
    if (!plan->values || make_room(plan, rows, store, err))
        return err->status;
    for (size_t i = 0; rows->rows && i < MIN(rows->count, ROWS_AHEAD); i++)
        row_block_prefetch(rows->block, batch_row(rows, i));
    for (size_t i = 0; i < rows->count; i++) {
        if (rows->rows && i + ROWS_AHEAD < rows->count)
            row_block_prefetch(rows->block, batch_row(rows, i + ROWS_AHEAD));
        append_row(plan, rows->block, batch_row(rows, i), store, err);
    }
    store->block = row_buffer_view(&store->buffer);
    *rows = (batch){&store->block, store->numbers, rows->count};
    return err->status;
}

void recoded_rows_free(recoded_rows *store)
{
    row_buffer_free(&store->buffer);
    free(store->numbers);
    free(store->scratch);
    *store = (recoded_rows){0};
}

easgd_status codes_check(const schema *data_schema, const row_block *rows, size_t first, const char *origin,
                         error *err)
{
    for (size_t j = 0; data_schema->coded && j < data_schema->column_count; j++) {
        const schema_column *column = &data_schema->columns[j];
        double codes = (double)schema_column_codes(column);
        for (size_t row = first; column->role == COLUMN_CATEGORY && row < rows->count; row++) {
            double value = value_at(rows, row * rows->width + column->feature);
            if (!(value >= 0 && value < codes) || value != (double)(int32_t)value)
                return fail(
                    err, EASGD_ERR_INPUT,
                    "%s has %g for the category '%s', whose codes are the whole numbers from 0 to %zu",
                    origin, value, column->name, column->levels.count);
        }
    }
    return err->status;
}
