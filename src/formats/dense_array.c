/* Arrays as the rows of a source, and as its labels. */
#include "base/memory.h"
#include "data/input_limits.h"
#include "formats/source.h"
#include <math.h>

enum { LABEL_ITEMS = 1 << 16 };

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
    from->width = values->width;
    from->type = array_natural_type(values);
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
    int64_t rows = array_chunk_rows(values, values->width * element_size(from->type), rules);
    for (int64_t first = 0; first < from->rows && !failed(err); first += rows)
        scan_add_chunk(found, &(chunk){.offset = first, .rows = MIN(rows, from->rows - first)}, err);
    return err->status;
}

easgd_status dense_array_read(source *from, const reading *rules, const chunk *part, row_buffer *out,
                              error *err)
{
    (void)rules;
    size_t n = (size_t)part->rows * out->width;
    void *values = (char *)out->values + out->count * out->width * element_size(out->type);
    if (array_read(&from->values, part->first, (size_t)part->rows, out->type, values, err))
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

/* The place of the single 1 among zeros, or NaN. */
static double hot_place(size_t width, const double *row)
{
    size_t ones = 0, zeros = 0, place = 0;
    for (size_t j = 0; j < width; j++) {
        ones += row[j] == 1;
        zeros += row[j] == 0;
        place = row[j] == 1 ? j : place;
    }
    return ones == 1 && zeros == width - 1 ? (double)place : NAN;
}

/* Gets each label in turn; `index` counts from the first that was asked for. False refuses the label. */
typedef bool label_visitor(void *self, const raw_label *label, size_t index, error *err);

static easgd_status visit_labels(array *labels, int64_t first, size_t count, label_visitor *visit, void *self,
                                 const label_map *map, error *err)
{
    size_t width = labels->width, step = MIN(count, MAX(1, LABEL_ITEMS / width));
    double *values = allocate(step * width, sizeof *values, err);
    char place[ERROR_MESSAGE_SIZE];
    for (size_t i = 0, k = step; i < count && !failed(err); i++, k++) {
        int64_t row = first + (int64_t)i;
        if (k == step && (k = 0, array_read(labels, row, MIN(step, count - i), ELEMENT_F64, values, err)))
            break;
        raw_label label = {.value = width == 1 ? values[k] : hot_place(width, values + k * width)};
        if (width > 1 && isnan(label.value))
            fail(err, EASGD_ERR_INPUT, "%s has %zu values that are not one-hot; a row has one label",
                 array_place(labels, row, -1, place), width);
        if (labels->coded && label.value >= 0 && label.value < (double)labels->names.count)
            label = label_from_text(dictionary_text(&labels->names, (size_t)label.value),
                                    labels->names.words[(size_t)label.value].length);
        else if (labels->coded)
            label.value = NAN;
        if (!visit(self, &label, i, err))
            label_refuse(map, &label, array_place(labels, row, -1, place), err);
    }
    free(values);
    return err->status;
}

typedef struct label_destination {
    const reading *rules;
    tally *seen;
    double *out;
} label_destination;

static bool count_label(void *self, const raw_label *label, size_t index, error *err)
{
    (void)index;
    const label_destination *to = self;
    labels_count(to->seen, label, err);
    return label->length || isfinite(label->value) || to->rules->known;
}

easgd_status label_array_scan(array *labels, const reading *rules, tally *seen, error *err)
{
    const schema undecided = {0};
    return visit_labels(labels, 0, (size_t)labels->rows, count_label,
                        &(label_destination){rules, .seen = seen}, &(label_map){.data_schema = &undecided},
                        err);
}

static bool store_label(void *self, const raw_label *label, size_t index, error *err)
{
    (void)err;
    const label_destination *to = self;
    return find_label(to->rules, label, &to->out[index]);
}

easgd_status label_array_read(array *labels, const reading *rules, int64_t first, size_t count, double *out,
                              error *err)
{
    return visit_labels(labels, first, count, store_label, &(label_destination){rules, .out = out},
                        &rules->classes, err);
}
