/* NumPy's and SciPy's .npz files: which arrays are the features, the labels and the weights. */
#include "base/memory.h"
#include "formats/csr.h"
#include "formats/npz/sparse.h"
#include <string.h>

/* In the order in which they are tried. numpy.savez numbers the arrays that it is given without names. */
static const char *const feature_names[] = {"x", "X", "A", "a", "data", "features", "images", "arr_0", NULL};
static const char *const label_names[] = {"y",      "Y",      "b",       "B",     "label",
                                          "labels", "target", "targets", "arr_1", NULL};
static const char *const vector_names[] = {"solution", "b", "B", "y", "Y", "x", NULL};
static const char *const weight_names[] = {"weights", NULL};

static const format npz_sparse_format = {
    .name = "NumPy .npz", .scan = csr_scan, .read = csr_read, .rest = csr_rest, .close = csr_close};

static bool npz_recognise(const char *head, size_t size) { return size >= 4 && !memcmp(head, "PK\3\4", 4); }

/* The first of the names that is present and is not `taken`, which may be NULL. */
static const char *first_member(const npz_members *members, const char *const *names, const char *taken)
{
    while (*names && (!npz_has(members, *names) || (taken && !strcmp(*names, taken))))
        names++;
    return *names;
}

/* A system that is saved with its solution has a matrix A, and an x that is no matrix of features. */
static const char *choose_features(const npz_members *members, const reading *rules, error *err)
{
    const text_list *given = &rules->options->x;
    const char *trained = rules->data_schema.feature_path;
    if (given->count > 1 && !rules->vector)
        fail(err, EASGD_ERR_INPUT, "%s: --x takes one array of an .npz file", members->file->path);
    if (given->count && !rules->vector)
        return given->items[0];
    if (trained && npz_has(members, trained))
        return trained;
    if (!rules->vector && npz_has(members, "A") && !npz_has(members, "X") &&
        first_member(members, (const char *const[]){"b", "B", NULL}, NULL))
        return "A";
    const char *name = first_member(members,
                                    rules->of_weights ? weight_names
                                    : rules->vector   ? vector_names
                                                      : feature_names,
                                    NULL);
    if (!name && members->names.count > 1)
        npz_refuse(members, rules->vector ? "no one array is the vector" : "name the features with --x", "",
                   err);
    return name ? name : members->names.items[0];
}

static void open_labels(const npz_members *members, const char *features, source *from, const reading *rules,
                        error *err)
{
    const text_list *trained = &rules->data_schema.label_paths,
                    *given = rules->options->y.count ? &rules->options->y : trained;
    const char *usual =
        rules->known && rules->data_schema.label_name && npz_has(members, rules->data_schema.label_name)
            ? rules->data_schema.label_name
            : first_member(members, label_names, features);
    for (size_t k = 0; k < given->count; k++)
        if (given != trained || npz_has(members, given->items[k]))
            text_list_add(&from->label_paths, given->items[k], err);
    if (!from->label_paths.count && usual)
        text_list_add(&from->label_paths, usual, err);
    size_t count = from->label_paths.count;
    array *parts = count && !failed(err) ? allocate(count, sizeof *parts, err) : NULL;
    if (!parts) {
        from->label_advice = text_format(err, "name their array with --y, or their file with --labels");
        return;
    }
    for (size_t k = 0; k < count; k++) {
        if (npz_open_array(members, from->label_paths.items[k], false, &parts[k], err))
            break;
        if (reading_is_transposed(rules) && array_fits_transposed(&parts[k], from->rows)) {
            array_transpose(&parts[k]);
            array_measure(&parts[k], err);
        }
        if (from->rows != 1)
            array_stand_upright(&parts[k]);
        if (parts[k].item.kind >= ITEM_UTF8)
            array_code_strings(&parts[k], err);
    }
    from->label_name = text_format(err, "%s", from->label_paths.items[0]);
    array_join(parts, count, &from->labels, err);
}

static void open_weights(const npz_members *members, source *from, const reading *rules, error *err)
{
    const char *name = reading_weight_name(rules);
    if (!name || !npz_has(members, name) || npz_open_array(members, name, false, &from->weights, err))
        return;
    array_stand_upright(&from->weights);
    from->weight_name = text_format(err, "%s", name);
    weight_array_check(&from->weights, from->rows, from->file.path, err);
}

/* What later files, and those of prediction, are to be read by. */
static void remember_names(const source *from, const char *features, reading *rules, error *err)
{
    schema *data_schema = &rules->data_schema;
    if (rules->known || rules->vector || data_schema->feature_path)
        return;
    data_schema->feature_path = text_format(err, "%s", features);
    for (size_t k = 0; from->label_paths.count > 1 && k < from->label_paths.count; k++)
        text_list_add(&data_schema->label_paths, from->label_paths.items[k], err);
}

static void open_members(const npz_members *members, source *from, reading *rules, error *err)
{
    bool sparse = npz_is_sparse(members) &&
                  (rules->vector ? !first_member(members, vector_names, NULL) : !rules->options->x.count);
    const char *features = sparse ? "data" : choose_features(members, rules, err);
    if (sparse) {
        from->format = &npz_sparse_format;
        npz_sparse_open(members, from, err);
    } else if (!npz_open_array(members, features, reading_is_transposed(rules), &from->values, err)) {
        dense_array_adopt(from, rules, err);
    }
    if (!failed(err) && rules->need != NEED_NO_LABELS && !rules->vector)
        open_labels(members, features, from, rules, err);
    if (!failed(err))
        open_weights(members, from, rules, err);
    if (!failed(err))
        remember_names(from, features, rules, err);
}

static easgd_status npz_open(source *from, reading *rules, error *err)
{
    npz_members members;
    if (!npz_members_read(&from->file, &rules->scratch, &members, err))
        open_members(&members, from, rules, err);
    npz_members_free(&members);
    return err->status;
}

const format npz_format = {.name = "NumPy .npz",
                           .recognise = npz_recognise,
                           .open = npz_open,
                           .scan = dense_array_scan,
                           .read = dense_array_read};
