/* Telling formats apart by their first bytes, and what the readers of text share. */
#include "formats/source.h"
#include "base/memory.h"
#include <math.h>
#include <string.h>

/* In the order in which they are tried. Any other text is a table. */
static const format *const formats[] = {&memory_format, &hdf5_format,          &npy_format,    &npz_format,
                                        &idx_format,    &matrix_market_format, &libsvm_format, &table_format};

/* Files that people take for data, and what to do about them. */
static const struct foreign_file {
    const char *magic, *verdict;
} foreign_files[] = {
    {"version https://git-lfs", "a Git LFS pointer, not the data; fetch that with 'git lfs pull'"},
    {"/annex/objects/", "a git-annex pointer, not the data; fetch that with 'git annex get'"},
    {"MATLAB 5.0", "a MATLAB file of version 5 to 7, which is not HDF5; write it with save -v7.3"},
    {"\xd0\xcf\x11\xe0", "an Excel workbook; save its table as CSV"},
    {"PAR1", "a Parquet file; write it as CSV or HDF5"},
    {"BZh9", "compressed with bzip2; unpack it with bunzip2"},
    {"\xfd"
     "7zXZ",
     "compressed with xz; unpack it with unxz"},
    {"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it with unzstd"},
    {"\xff\xfe", "UTF-16 text; give --encoding utf-16"},
    {"\xfe\xff", "UTF-16 text; give --encoding utf-16"},
    {"\x0e\x03\x13\x01", "an HDF4 file; convert it with h4toh5"},
    {"<!DOCTYPE", "a web page, not the data; download the raw file"},
    {"<!doctype", "a web page, not the data; download the raw file"},
    {"<html", "a web page, not the data; download the raw file"},
    {"<?xml", "XML; write its table as CSV"},
    {"{\"", "JSON; write its table as CSV"},
    {"[{", "JSON; write its table as CSV"},
    {"[[", "JSON; write its table as CSV"},
    {"{\n", "JSON; write its table as CSV"},
    {"{\r", "JSON; write its table as CSV"},
    {"[\n", "JSON; write its table as CSV"},
    {"[\r", "JSON; write its table as CSV"},
    {"\x80\x04", "a Python pickle; write its table as CSV"},
    {"\x80\x05", "a Python pickle; write its table as CSV"},
    {"<table", "an HTML table; write it as CSV"},
    {"@relation", "an ARFF file; write its table as CSV"},
    {"@RELATION", "an ARFF file; write its table as CSV"},
};

static void choose_format(source *from, const char *head, size_t size, error *err)
{
    const char *path = from->file.path, *start = head + strspn(head, " \r\n");
    size_t mark = strncmp(head, "\xef\xbb\xbf", 3) ? 0 : 3;
    from->empty = (int64_t)(mark + strspn(head + mark, " \r\n")) == from->file.size;
    if (from->empty)
        fail(err, EASGD_ERR_INPUT, "%s is empty", path);
    if (!strncmp(head, "CDF", 3) && head[3] && strchr("\1\2\5", head[3]))
        fail(err, EASGD_ERR_INPUT,
             "%s is a classic netCDF file, which is not HDF5; convert it with: nccopy -k nc4 %s converted.nc",
             path, path);
    for (size_t i = 0; i < COUNT_OF(foreign_files); i++)
        if (!strncmp(start, foreign_files[i].magic, strlen(foreign_files[i].magic)))
            fail(err, EASGD_ERR_INPUT, "%s is %s", path, foreign_files[i].verdict);
    for (size_t i = 0; i < COUNT_OF(formats) && !from->format; i++)
        if (formats[i]->recognise(head, size))
            from->format = formats[i];
    if (!from->format)
        fail(err, EASGD_ERR_INPUT,
             "%s is neither UTF-8 text nor an HDF5, NumPy or IDX file; name another encoding of text with "
             "--encoding",
             path);
}

easgd_status source_recognise(source *from, error *err)
{
    size_t size = (size_t)MIN(from->file.size, HEAD_BYTES);
    char *head = allocate(size + 64, 1, err);
    if (head && !input_file_read(&from->file, 0, head, size, err))
        choose_format(from, head, size, err);
    free(head);
    input_file_rest(&from->file);
    from->rows = -1;
    from->type = ELEMENT_F64;
    return err->status;
}

bool source_is_table(const source *from) { return from->format->decide == table_format.decide; }

bool source_names_arrays(const source *from)
{
    return !strcmp(from->format->name, hdf5_format.name) || !strcmp(from->format->name, npz_format.name);
}

bool reading_is_transposed(const reading *rules)
{
    const settings *options = rules->options;
    return !rules->vector &&
           (options->transpose || (rules->data_schema.transposed && !options->given.transpose));
}

bool reading_takes_weights(const reading *rules)
{
    return !rules->vector && strcmp(rules->options->weights, "none") != 0;
}

const char *reading_weight_option(const reading *rules)
{
    return rules->options->has.weights && reading_takes_weights(rules) ? rules->options->weights : NULL;
}

const char *reading_weight_name(const reading *rules)
{
    if (rules->options->has.weights)
        return reading_weight_option(rules);
    return rules->known && rules->data_schema.layout.weighted ? rules->data_schema.weight_name : NULL;
}

bool reading_has_no_target(const reading *rules)
{
    const text_list *targets = &rules->options->target;
    return targets->count == 1 && !strcmp(targets->items[0], "none");
}

void source_rest(source *from)
{
    input_file_rest(&from->file);
    array_rest(&from->values);
    array_rest(&from->labels);
    array_rest(&from->weights);
    if (from->state && from->format->rest)
        from->format->rest(from);
}

void source_close(source *from)
{
    source_rest(from);
    if (from->state && from->format->close)
        from->format->close(from);
    array_free(&from->values);
    row_packing_free(from->packed);
    array_free(&from->labels);
    array_free(&from->weights);
    text_list_free(&from->label_paths);
    free(from->weight_name);
    json_decref(from->stored_schema);
    free(from->state);
    free(from->label_name);
    free(from->label_advice);
    free(from->file.path);
    *from = (source){0};
}

easgd_status scan_add_chunk(scan_result *found, const chunk *part, error *err)
{
    if (reserve(&found->chunks, &found->chunk_capacity, found->chunk_count + 1, sizeof *part, err))
        found->chunks[found->chunk_count++] = *part;
    return err->status;
}

easgd_status scan_text(text_cursor *at, int64_t end, const reading *rules, record_scanner *count, void *self,
                       scan_result *found, error *err)
{
    for (int64_t start; (start = text_offset(at)) < end && text_has_line(at, err);) {
        int64_t cut = scan_chunk_end(rules, start), first_line = at->line;
        chunk part = {.offset = start};
        do
            count(self, at, &part, err);
        while (text_offset(at) < cut && text_has_line(at, err));
        part.bytes = text_offset(at) - start;
        part.line = at->line - first_line;
        scan_add_chunk(found, &part, err);
        log_progress(rules->logs, (double)text_offset(at) / (double)MIN(end, at->file->size), "scanning %s",
                     at->file->path);
    }
    return err->status;
}

bool find_label(const reading *rules, const raw_label *label, double *out)
{
    *out = label_map_find(&rules->classes, label);
    if (!isnan(*out))
        return true;
    bool predicting = rules->known && rules->need == NEED_ALL_ROWS;
    if (!label->length && isnan(label->value))
        return rules->need == NEED_ALL_ROWS;
    if (label->length && !is_utf8(label->text, label->length))
        return false;
    if (rules->data_schema.labels != LABELS_CLASSES)
        return predicting;
    *out = predicting ? LABEL_UNSEEN : NAN;
    return predicting || rules->validating;
}

bool lacks_label(label_layout layout, const double *labels)
{
    bool lacking = false;
    for (size_t k = 0; k < label_count(layout); k++)
        lacking |= isnan(labels[k]);
    return lacking;
}

bool find_weight(const reading *rules, const raw_label *weight, double *labels)
{
    label_layout layout = rules->data_schema.layout;
    bool sound = weight->value >= 0 && isfinite(weight->value);
    labels[label_count(layout)] = sound ? weight->value + 0.0 : 0;
    return sound || (isnan(weight->value) && rules->need == NEED_ALL_ROWS && lacks_label(layout, labels));
}
