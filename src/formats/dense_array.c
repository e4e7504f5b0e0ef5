/* Arrays as the rows of a source. */
#include "base/memory.h"
#include "data/input_limits.h"
#include "formats/source.h"
#include <math.h>

void source_take_axes(source *from, const array *values)
{
    from->axis_count = (size_t)MAX(values->rank - 1, 0);
    for (size_t k = 0; k < from->axis_count; k++)
        from->axes[k] = (size_t)values->sizes[k + 1];
}

easgd_status dense_array_adopt(source *from, const reading *rules, error *err)
{
    from->compressed = from->values.compressed;
    array *values = &from->values;
    if (rules->vector)
        array_stand_upright(values);
    if (values->item.kind >= ITEM_UTF8)
        array_code_strings(values, err);
    if (values->width > MAX_FEATURES)
        fail(err, EASGD_ERR_INPUT, "%s has rows of %zu values; the limit is %d", from->file.path,
             values->width, MAX_FEATURES);
    from->empty = !values->rows;
    if (!values->rows || !values->width)
        fail(err, EASGD_ERR_INPUT, "%s holds an empty array", from->file.path);
    from->rows = values->rows;
    from->width = from->packed ? from->packed->table.width : values->width;
    from->type = from->packed ? ELEMENT_F64 : array_natural_type(values);
    source_take_axes(from, values);
    return err->status;
}

int64_t array_chunk_rows(const array *values, size_t row_bytes, const reading *rules)
{
    int64_t rows = (int64_t)MAX(1, rules->chunk_bytes / row_bytes);
    /* A chunk of a column-major array takes a read for each column, which should not be tiny. */
    int64_t grain = MAX(values->storage_chunk_rows, values->column_major ? 512 : 1);
    return MAX(1, rows / grain) * grain;
}

easgd_status dense_array_scan(source *from, const reading *rules, int64_t start, int64_t end,
                              scan_result *found, error *err)
{
    (void)start, (void)end;
    const array *values = &from->values;
    if (values->coded && !rules->vector)
        return fail(err, EASGD_ERR_INPUT,
                    "%s holds text where the features should be; only labels can be text", from->file.path);
    int64_t rows = array_chunk_rows(values, from->width * element_size(from->type), rules);
    for (int64_t first = 0; first < from->rows && !failed(err); first += rows)
        scan_add_chunk(found, &(chunk){.offset = first, .rows = MIN(rows, from->rows - first)}, err);
    return err->status;
}

static easgd_status read_packed(source *from, const chunk *part, double *rows, error *err)
{
    char *records = allocate_unzeroed((size_t)part->rows, from->packed->record_size, err);
    if (records && !array_fetch(&from->values, part->first, (size_t)part->rows, records, err))
        row_packing_unpack(from->packed, (size_t)part->rows, records, rows);
    free(records);
    return err->status;
}

easgd_status dense_array_read(source *from, const reading *rules, const chunk *part, row_buffer *out,
                              error *err)
{
    (void)rules;
    size_t n = (size_t)part->rows * out->width;
    void *values = (char *)out->values + out->count * out->width * element_size(out->type);
    if (from->packed ? read_packed(from, part, values, err)
                     : array_read(&from->values, part->first, (size_t)part->rows, out->type, values, err))
        return err->status;
    size_t bad = find_not_finite(n, out->type, values);
    if (bad < n) {
        char place[ERROR_MESSAGE_SIZE];
        double value = out->type == ELEMENT_F32 ? ((float *)values)[bad] : ((double *)values)[bad];
        return fail(err, EASGD_ERR_INPUT, "%s is %s; every value must be finite",
                    array_place(&from->values, part->first + (int64_t)(bad / out->width),
                                (int64_t)(bad % out->width), place),
                    !isnan(value) ? "infinite"
                    : from->values.packing.masked
                        ? "a fill value, for which the first training file gave no mean"
                        : "NaN");
    }
    out->count += (size_t)part->rows;
    return EASGD_OK;
}
