/* Arrays as the labels and the weights of a source's rows. */
#include "base/memory.h"
#include "formats/source.h"
#include <math.h>

enum { LABEL_ITEMS = 1 << 16, JUDGED_ROWS = 1000, SMALL_LABELS = 256 };

/* Gives some rows of an array one by one, from blocks that it reads ahead. */
typedef struct array_walk {
    array *items;
    int64_t row, end; /* the row that was given last */
    size_t step, left;
    double *block, *values; /* the second has that row's */
} array_walk;

static array_walk walk_start(array *items, int64_t first, size_t count, error *err)
{
    size_t step = MIN(count, MAX(1, LABEL_ITEMS / MAX(items->width, 1)));
    return (array_walk){.items = items,
                        .row = first - 1,
                        .end = first + (int64_t)count,
                        .step = step,
                        .block = allocate_unzeroed(step * items->width, sizeof(double), err)};
}

static inline bool walk_next(array_walk *walk, error *err)
{
    if (failed(err) || ++walk->row == walk->end)
        return false;
    if (walk->left) {
        walk->left--;
        walk->values += walk->items->width;
        return true;
    }
    size_t count = MIN(walk->step, (size_t)(walk->end - walk->row));
    walk->left = count - 1;
    walk->values = walk->block;
    return !array_read(walk->items, walk->row, count, ELEMENT_F64, walk->block, err);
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

/* The row's one label. It is missing if the row has several values that are not one-hot. */
static inline raw_label single_label(const array_walk *walk)
{
    const array *labels = walk->items;
    double value = labels->width == 1 ? *walk->values : hot_place(labels->width, walk->values);
    if (labels->coded && value >= 0 && value < (double)labels->names.count)
        return label_from_text(dictionary_text(&labels->names, (size_t)value),
                               labels->names.words[(size_t)value].length);
    return (raw_label){.value = labels->coded ? NAN : value};
}

/* Classes are mostly stored as small whole numbers, each of which need be judged only once. -1 for any other.
 */
static inline int small_label(const array_walk *walk)
{
    double value = walk->items->width == 1 ? *walk->values : NAN;
    return !signbit(value) && value < SMALL_LABELS && value == (int)value ? (int)value : -1;
}

static void refuse_not_one_hot(const array_walk *walk, error *err)
{
    char place[ERROR_MESSAGE_SIZE];
    fail(err, EASGD_ERR_INPUT,
         "%s has %zu values that are not one-hot; a row has one class, and several labels are numbers to "
         "predict",
         array_place(walk->items, walk->row, -1, place), walk->items->width);
}

bool label_array_starts_one_hot(array *labels, error *err)
{
    array_walk walk = walk_start(labels, 0, MIN((size_t)labels->rows, JUDGED_ROWS), err);
    bool one_hot = true;
    while (one_hot && walk_next(&walk, err))
        one_hot = !isnan(single_label(&walk).value);
    free(walk.block);
    return one_hot;
}

easgd_status label_array_scan(array *labels, const reading *rules, scan_result *found, error *err)
{
    if (labels->width > 1 && !rules->known && rules->wanted == LABELS_TARGETS)
        return err->status;
    const schema undecided = {0};
    char place[ERROR_MESSAGE_SIZE];
    array_walk walk = walk_start(labels, 0, (size_t)labels->rows, err);
    int64_t uses[SMALL_LABELS] = {0};
    while (walk_next(&walk, err)) {
        int small = small_label(&walk);
        if (small >= 0 && uses[small]++)
            continue;
        raw_label label = single_label(&walk);
        if (labels->width > 1 && isnan(label.value)) {
            found->counts.not_one_hot = true;
            if (rules->known || rules->wanted == LABELS_CLASSES)
                refuse_not_one_hot(&walk, err);
            break;
        }
        labels_count(&found->labels, &label, 1, err);
        if (!label.length && !isfinite(label.value) && !rules->known)
            label_refuse(&(label_map){.data_schema = &undecided}, &label,
                         array_place(labels, walk.row, -1, place), err);
    }
    for (int small = 0; small < SMALL_LABELS && !failed(err); small++) {
        if (uses[small] < 2)
            continue;
        raw_label label = single_label(&(array_walk){.items = labels, .values = &(double){small}});
        labels_count(&found->labels, &label, uses[small] - 1, err);
    }
    free(walk.block);
    return err->status;
}

static void take_targets(const array_walk *walk, const reading *rules, double *out, error *err)
{
    char place[ERROR_MESSAGE_SIZE];
    for (size_t k = 0; k < walk->items->width; k++) {
        raw_label label = {.value = out[k] = walk->values[k]};
        if (!isfinite(label.value) && !find_label(rules, &label, &out[k]))
            label_refuse(&rules->classes, &label, array_place(walk->items, walk->row, (int64_t)k, place),
                         err);
    }
}

static void take_single_label(const array_walk *walk, const reading *rules, double *out, error *err)
{
    char place[ERROR_MESSAGE_SIZE];
    raw_label label = single_label(walk);
    if (walk->items->width > 1 && isnan(label.value))
        refuse_not_one_hot(walk, err);
    else if (!find_label(rules, &label, out))
        label_refuse(&rules->classes, &label, array_place(walk->items, walk->row, -1, place), err);
}

easgd_status label_array_read(array *labels, const reading *rules, int64_t first, size_t count, double *out,
                              error *err)
{
    label_layout layout = rules->data_schema.layout;
    array_walk walk = walk_start(labels, first, count, err);
    const double *earlier[SMALL_LABELS] = {0};
    for (; walk_next(&walk, err); out += label_width(layout)) {
        int small = small_label(&walk);
        if (label_count(layout) > 1)
            take_targets(&walk, rules, out, err);
        else if (small >= 0 && earlier[small])
            *out = *earlier[small];
        else
            take_single_label(&walk, rules, out, err);
        if (small >= 0 && !earlier[small])
            earlier[small] = out;
    }
    free(walk.block);
    return err->status;
}

easgd_status weight_array_check(const array *weights, int64_t rows, const char *path, error *err)
{
    const char *name = weights->owned_path ? weights->owned_path
                       : weights->member   ? weights->member
                                           : weights->name;
    if (weights->coded)
        fail(err, EASGD_ERR_INPUT, "%s: the weights in %s are text, and must be numbers", path, name);
    else if (weights->width != 1)
        fail(err, EASGD_ERR_INPUT, "%s: %s has %zu values in a row, but a row has one weight", path, name,
             weights->width);
    else if (weights->incomplete)
        fail(err, EASGD_ERR_INPUT, "%s: some of the weights in %s were never written", path, name);
    else if (rows >= 0 && weights->rows != rows)
        fail(err, EASGD_ERR_INPUT, "%s has %lld rows, but %s has %lld weights", path, (long long)rows, name,
             (long long)weights->rows);
    return err->status;
}

easgd_status weight_array_scan(array *weights, scan_result *found, error *err)
{
    array_walk walk = walk_start(weights, 0, (size_t)weights->rows, err);
    while (!found->counts.any_weight && walk_next(&walk, err))
        found->counts.any_weight = *walk.values != 0;
    free(walk.block);
    return err->status;
}

void weight_array_take(const array *weights, const reading *rules, int64_t row, double value, double *labels,
                       error *err)
{
    char place[ERROR_MESSAGE_SIZE];
    raw_label weight = {.value = value};
    if (!find_weight(rules, &weight, labels))
        weight_refuse(&weight, array_place(weights, row, -1, place), err);
}

easgd_status weight_array_read(array *weights, const reading *rules, int64_t first, size_t count,
                               double *labels, error *err)
{
    array_walk walk = walk_start(weights, first, count, err);
    for (; walk_next(&walk, err); labels += label_width(rules->data_schema.layout))
        weight_array_take(weights, rules, walk.row, *walk.values, labels, err);
    free(walk.block);
    return err->status;
}
