/* Walking an HDF5 file to list its arrays. */
#include "formats/hdf5/contents.h"
#include "base/memory.h"
#include <string.h>

enum { MOST_LISTED = 10000, LIST_TEXT_SIZE = 600 };

typedef struct contents_visitor {
    hdf5_contents *found;
    error *err;
} contents_visitor;

static void describe_dataset(hid_t dataset, hdf5_item *item, error *err)
{
    hid_t type = H5Dget_type(dataset), space = H5Dget_space(dataset);
    hsize_t sizes[ARRAY_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(space, sizes, NULL);
    char *matlab_class = hdf5_string_attribute(dataset, "MATLAB_class", err);
    H5T_class_t class = H5Tget_class(type);
    item->obstacle = hdf5_matlab_obstacle(dataset, err);
    bool usable = rank > 0 && !item->obstacle && H5Aexists(dataset, "MATLAB_empty") <= 0 &&
                  !(matlab_class && !strcmp(matlab_class, "char"));
    item->rows = rank > 0 ? (int64_t)sizes[matlab_class ? rank - 1 : 0] : 1;
    item->width = item->rows > 0 ? H5Sget_simple_extent_npoints(space) / item->rows : 0;
    item->numeric = usable && (class == H5T_INTEGER || class == H5T_FLOAT || class == H5T_ENUM);
    item->text = usable && class == H5T_STRING;
    item->records = usable && hdf5_is_records(type);
    hdf5_missing_filter(dataset, item->filter);
    free(matlab_class);
    H5Sclose(space);
    H5Tclose(type);
}

/* False for a group that only holds other things. */
static bool describe_group(hid_t group, hdf5_item *item, error *err)
{
    int64_t shape[2];
    /* Among the arrays of pandas, the row numbers would pass for labels. */
    item->obstacle = H5Aexists(group, "MATLAB_sparse") > 0 ? "MATLAB sparse: save full(A)"
                     : H5Aexists(group, "pandas_type") > 0 ? "a pandas table: write it with to_csv"
                                                           : hdf5_matlab_obstacle(group, err);
    if (item->obstacle)
        return true;
    if (hdf5_object_type(group, "indptr") == H5I_DATASET && hdf5_sparse_shape(group, shape)) {
        *item = (hdf5_item){.rows = shape[0], .width = shape[1], .numeric = true, .sparse = true};
        return true;
    }
    if (hdf5_object_type(group, "categories") != H5I_DATASET ||
        hdf5_object_type(group, "codes") != H5I_DATASET)
        return false;
    hid_t codes = H5Dopen2(group, "codes", H5P_DEFAULT);
    describe_dataset(codes, item, err);
    H5Dclose(codes);
    item->numeric = false;
    item->text = true;
    return true;
}

bool hdf5_is_dimension_scale(hid_t file, const char *name, error *err)
{
    hid_t object = H5Oopen(file, name, H5P_DEFAULT);
    char *class = hdf5_string_attribute(object, "CLASS", err);
    bool scale = class && !strcmp(class, "DIMENSION_SCALE");
    free(class);
    H5Oclose(object);
    return scale;
}

static herr_t visit_link(hid_t root, const char *name, const H5L_info_t *link, void *self)
{
    (void)link;
    contents_visitor *state = self;
    hdf5_contents *found = state->found;
    const char *last = found->count ? found->items[found->count - 1].name + 1 : NULL;
    if (*name == '#' || (last && !strncmp(name, last, strlen(last)) && name[strlen(last)] == '/'))
        return 0; /* MATLAB's own records, or a member of the item before */
    hdf5_item item = {0};
    hid_t object = H5Oopen(root, name, H5P_DEFAULT);
    bool listed = H5Iget_type(object) == H5I_DATASET;
    if (listed)
        describe_dataset(object, &item, state->err);
    else
        listed = H5Iget_type(object) == H5I_GROUP && describe_group(object, &item, state->err);
    H5Oclose(object);
    item.coordinates =
        listed && (text_ends_with(name, "/_index") || hdf5_is_dimension_scale(root, name, state->err));
    if (listed && reserve(&found->items, &found->capacity, found->count + 1, sizeof item, state->err) &&
        (item.name = text_format(state->err, "/%s", name)))
        found->items[found->count++] = item;
    return failed(state->err) || found->count == MOST_LISTED;
}

easgd_status hdf5_list(hid_t file, const char *path, hdf5_contents *out, error *err)
{
    if (!out->count &&
        H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, visit_link, &(contents_visitor){out, err}) < 0)
        hdf5_fail_unreadable(path, "one of its datasets", err);
    return err->status;
}

bool hdf5_could_be_features(const hdf5_item *item)
{
    return item->numeric && (item->sparse || item->width > 1);
}

bool hdf5_could_be_labels(const hdf5_item *item, int64_t rows)
{
    return (item->numeric || item->text) && !item->sparse && !item->coordinates &&
           ((item->rows == rows && item->width == 1) || (item->rows == 1 && item->width == rows));
}

char *hdf5_contents_text(const hdf5_contents *contents, error *err)
{
    char *text = text_format(err, "%s", contents->count ? "" : "no datasets");
    for (size_t i = 0; text && i < contents->count; i++) {
        const hdf5_item *item = &contents->items[i];
        char width[NUMBER_TEXT_SIZE] = "", *before = text;
        if (item->width != 1)
            snprintf(width, sizeof width, " x %lld", (long long)item->width);
        bool full = strlen(before) + strlen(item->name) > LIST_TEXT_SIZE;
        if (full)
            text = text_format(err, "%s and %zu more", before, contents->count - i);
        else if (item->obstacle)
            text = text_format(err, "%s%s%s (%s)", before, i ? ", " : "", item->name, item->obstacle);
        else
            text = text_format(err, "%s%s%s (%lld%s%s%s%s)", before, i ? ", " : "", item->name,
                               (long long)item->rows, width,
                               item->sparse        ? ", sparse"
                               : item->records     ? ", records"
                               : item->coordinates ? ", coordinates"
                               : item->text        ? ", text"
                                                   : "",
                               *item->filter ? ", needs " : "", item->filter);
        free(before);
        if (full)
            break;
    }
    return text;
}

void hdf5_contents_free(hdf5_contents *contents)
{
    for (size_t i = 0; i < contents->count; i++)
        free(contents->items[i].name);
    free(contents->items);
    *contents = (hdf5_contents){0};
}
