/* The file of a program's arrays: a magic line, a line of JSON, and perhaps the sections, each on a cache
 * line. */
#include "formats/memory_rows.h"

#include "base/memory.h"
#include "data/block_check.h"
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char MAGIC[] = "\x89"
                            "easgd arrays\n";
enum { MAGIC_BYTES = sizeof MAGIC - 1, SECTION_ALIGNMENT = 64 };
enum { SECTION_VALUES, SECTION_STARTS, SECTION_COLUMNS, SECTION_Y, SECTION_WEIGHTS, SECTIONS };

static _Thread_local const memory_rows *lent[LENT_ROWS];

typedef struct mapped_rows {
    char *bytes;
    size_t size;
    json_t *header;
    memory_rows rows;
} mapped_rows;

/* `entries` is negative for dense rows. Doubles, since a damaged header may state anything. */
static void measure_sections(const memory_rows *rows, double entries, bool weighted, double bytes[SECTIONS])
{
    double count = (double)rows->x.count, values = entries < 0 ? count * (double)rows->x.width : entries;
    bytes[SECTION_VALUES] = values * (double)element_size(rows->x.type);
    bytes[SECTION_STARTS] = entries < 0 ? 0 : (count + 1) * sizeof(int64_t);
    bytes[SECTION_COLUMNS] = entries < 0 ? 0 : entries * sizeof(int32_t);
    bytes[SECTION_Y] = count * (double)rows->targets * sizeof(double);
    bytes[SECTION_WEIGHTS] = weighted ? count * sizeof(double) : 0;
}

static size_t aligned(size_t offset) { return offset + -offset % SECTION_ALIGNMENT; }

static easgd_status write_file(const memory_rows *rows, int slot, const char *path, error *err)
{
    const row_block *x = &rows->x;
    json_int_t entries = x->starts ? x->starts[x->count] : -1;
    json_t *header =
        json_pack("{ss si sI sI si sI so sI sb sO* sO*}", "name", rows->name, "slot", slot, "rows",
                  (json_int_t)x->count, "columns", (json_int_t)x->width, "type", x->type, "entries", entries,
                  "axes", row_axes_to_json(&rows->axes), "targets", (json_int_t)rows->targets, "weighted",
                  rows->weights != NULL, "classes", rows->class_names, "target_names", rows->target_names);
    const void *sections[SECTIONS] = {x->values, x->starts, x->columns, rows->y, rows->weights};
    double bytes[SECTIONS];
    measure_sections(rows, (double)entries, rows->weights, bytes);
    FILE *file = fopen(path, "wbe");
    bool written = file && fputs(MAGIC, file) >= 0 && json_dumpf(header, file, JSON_COMPACT) == 0 &&
                   fputc('\n', file) >= 0;
    for (size_t s = 0; written && slot < 0 && s < SECTIONS; s++)
        written = bytes[s] == 0 || (fseek(file, (long)aligned((size_t)ftell(file)), SEEK_SET) == 0 &&
                                    fwrite(sections[s], (size_t)bytes[s], 1, file) == 1);
    if (!file || (fclose(file) != 0) | !written)
        fail(err, EASGD_ERR_IO, "cannot hand over %s: %s", rows->name, strerror(errno));
    json_decref(header);
    return err->status;
}

easgd_status memory_rows_lend(size_t slot, const memory_rows *rows, const char *path, error *err)
{
    lent[slot] = rows;
    return rows ? write_file(rows, (int)slot, path, err) : err->status;
}

easgd_status memory_rows_write(const memory_rows *rows, const char *path, error *err)
{
    return write_file(rows, -1, path, err);
}

static bool recognise(const char *head, size_t size)
{
    return size >= MAGIC_BYTES && memcmp(head, MAGIC, MAGIC_BYTES) == 0;
}

/* False if the file is not what its header says. */
static bool find_sections(mapped_rows *file, size_t offset)
{
    memory_rows *rows = &file->rows;
    json_int_t count, width, entries, targets;
    json_t *axes;
    int type, weighted;
    if (json_unpack(file->header, "{ss sI sI si sI so sI sb s?o s?o}", "name", &rows->name, "rows", &count,
                    "columns", &width, "type", &type, "entries", &entries, "axes", &axes, "targets", &targets,
                    "weighted", &weighted, "classes", &rows->class_names, "target_names",
                    &rows->target_names) != 0 ||
        count < 1 || width < 1 || targets < 1 || (unsigned)type > ELEMENT_U8)
        return false;
    rows->x = (row_block){(size_t)count, (size_t)width, (element_type)type, .values = NULL};
    rows->targets = (size_t)targets;
    for (; rows->axes.rank < MIN(json_array_size(axes), COUNT_OF(rows->axes.sizes)); rows->axes.rank++)
        rows->axes.sizes[rows->axes.rank] = (size_t)json_integer_value(json_array_get(axes, rows->axes.rank));
    const void *sections[SECTIONS] = {0};
    double bytes[SECTIONS];
    measure_sections(rows, (double)entries, weighted, bytes);
    for (size_t s = 0; s < SECTIONS; s++) {
        if (bytes[s] == 0)
            continue;
        if ((double)aligned(offset) + bytes[s] > (double)file->size)
            return false;
        sections[s] = file->bytes + aligned(offset);
        offset = aligned(offset) + (size_t)bytes[s];
    }
    rows->x.values = sections[SECTION_VALUES];
    rows->x.starts = sections[SECTION_STARTS];
    rows->x.columns = sections[SECTION_COLUMNS];
    rows->y = sections[SECTION_Y];
    rows->weights = sections[SECTION_WEIGHTS];
    return entries < 0 || rows->x.starts[count] == entries;
}

static easgd_status map_rows(const input_file *input, mapped_rows *file, error *err)
{
    int descriptor = input->unpacked ? -1 : open(input->path, O_RDONLY | O_CLOEXEC);
    void *bytes = mmap(NULL, (size_t)input->size, PROT_READ, MAP_SHARED, descriptor, 0);
    if (bytes == MAP_FAILED)
        fail(err, EASGD_ERR_INPUT, "cannot map %s: %s", input->path, strerror(errno));
    if (descriptor >= 0)
        close(descriptor);
    if (failed(err))
        return err->status;
    *file = (mapped_rows){.bytes = bytes, .size = (size_t)input->size};
    const char *text = file->bytes + MAGIC_BYTES, *end = memchr(text, '\n', file->size - MAGIC_BYTES);
    file->header = end ? json_loadb(text, (size_t)(end - text), 0, NULL) : NULL;
    json_int_t slot = json_integer_value(json_object_get(file->header, "slot"));
    if (file->header && slot >= 0 && slot < LENT_ROWS && lent[slot])
        file->rows = *lent[slot];
    else if (slot >= 0 || !find_sections(file, (size_t)(end + 1 - file->bytes)))
        fail(err, EASGD_ERR_INPUT, "%s stood for arrays of a program that is no longer using them",
             input->path);
    else
        block_check_structure(&file->rows.x, "x", err);
    return err->status;
}

static easgd_status fetch_rows(array *from, int64_t first, size_t count, void *out, error *err)
{
    size_t row_bytes = from->width * from->item.size;
    const char *items = (const char *)(intptr_t)from->handle; // NOLINT(performance-no-int-to-ptr)
    memcpy(out, items + (size_t)first * row_bytes, count * row_bytes);
    return err->status;
}

static void keep_handle(array *from) { (void)from; }

/* An array over the rows of a dense block. */
static void view_block(const source *from, const char *name, row_block block, array *out, error *err)
{
    static const array_access in_memory = {.fetch = fetch_rows, .rest = keep_handle};
    *out = (array){.file = from->file,
                   .name = text_format(err, "%s", name),
                   .rank = 2,
                   .sizes = {(int64_t)block.count, (int64_t)block.width},
                   .item = {.kind = block.type == ELEMENT_U8 ? ITEM_UNSIGNED : ITEM_FLOAT,
                            .size = element_size(block.type)},
                   .access = &in_memory,
                   .handle = (intptr_t)block.values};
    array_measure(out, err);
}

static void view_labels(source *from, const memory_rows *rows, error *err)
{
    array *labels = &from->labels;
    view_block(from, "y", (row_block){rows->x.count, rows->targets, ELEMENT_F64, .values = rows->y}, labels,
               err);
    size_t k;
    json_t *name;
    json_array_foreach (rows->class_names, k, name)
        if (!json_is_string(name) || dictionary_add(&labels->names, json_string_value(name),
                                                    json_string_length(name), 1, err) != (int64_t)k)
            fail(err, EASGD_ERR_INPUT, "%s: class %zu has the name of an earlier one", rows->name, k);
    labels->coded = labels->names.count > 0;
    json_array_foreach (rows->target_names, k, name)
        if (json_is_string(name))
            text_list_add(&labels->headings, json_string_value(name), err);
    if (labels->headings.count != rows->targets)
        text_list_free(&labels->headings);
    if (labels->headings.count == 1)
        from->label_name = text_format(err, "%s", labels->headings.items[0]);
}

static easgd_status open_rows(source *from, reading *rules, error *err)
{
    mapped_rows *file = from->state = allocate(1, sizeof *file, err);
    char *name =
        file && map_rows(&from->file, file, err) == EASGD_OK ? text_format(err, "%s", file->rows.name) : NULL;
    if (!name)
        return err->status;
    const memory_rows *rows = &file->rows;
    free(from->file.path);
    from->file = (input_file){.path = name};
    view_labels(from, rows, err);
    if (rows->weights && reading_takes_weights(rules)) {
        view_block(from, "weights", (row_block){rows->x.count, 1, ELEMENT_F64, .values = rows->weights},
                   &from->weights, err);
        from->weight_name = text_format(err, "weights");
    }
    from->sparse = rows->x.starts;
    if (from->sparse) {
        from->rows = (int64_t)rows->x.count;
        from->width = rows->x.width;
        from->type = rows->x.type == ELEMENT_F64 ? ELEMENT_F64 : ELEMENT_F32;
        return err->status;
    }
    view_block(from, "x", rows->x, &from->values, err);
    dense_array_adopt(from, rules, err);
    from->axis_count = rows->axes.rank ? rows->axes.rank : from->axis_count;
    memcpy(from->axes, rows->axes.sizes, rows->axes.rank * sizeof *from->axes);
    return err->status;
}

static easgd_status scan_rows(source *from, const reading *rules, int64_t start, int64_t end,
                              scan_result *found, error *err)
{
    const row_block *x = &((const mapped_rows *)from->state)->rows.x;
    if (!from->sparse)
        return dense_array_scan(from, rules, start, end, found, err);
    chunk part = {0};
    for (size_t row = 0; row < x->count && !failed(err); row++) {
        part.entries += x->starts[row + 1] - x->starts[row];
        if (2 * ++part.rows + part.entries >= (int64_t)rules->chunk_bytes / 8 || row + 1 == x->count) {
            scan_add_chunk(found, &part, err);
            part = (chunk){.offset = (int64_t)row + 1};
        }
    }
    return err->status;
}

static easgd_status read_rows(source *from, const reading *rules, const chunk *part, row_buffer *out,
                              error *err)
{
    const row_block *x = &((const mapped_rows *)from->state)->rows.x;
    size_t first = (size_t)part->first;
    if (!from->sparse)
        return dense_array_read(from, rules, part, out, err);
    error cause = {0};
    if (block_check_finite(x, first, (size_t)part->rows, "x", &cause) != EASGD_OK)
        return fail(err, cause.status, "%s: %s", from->file.path, cause.message);
    for (size_t row = first; row < first + (size_t)part->rows && !failed(err); row++) {
        size_t start = row_block_start(x, row), entries = row_block_start(x, row + 1) - start;
        size_t at = (size_t)out->starts[out->count];
        if (entries > 0) {
            elements_convert(entries, x->type, (const char *)x->values + start * element_size(x->type),
                             out->type, (char *)out->values + at * element_size(out->type));
            memcpy(out->columns + at, x->columns + start, entries * sizeof *out->columns);
        }
        row_buffer_end_row(out, entries, err);
    }
    return err->status;
}

static void close_rows(source *from)
{
    mapped_rows *file = from->state;
    if (file->bytes)
        munmap(file->bytes, file->size);
    json_decref(file->header);
}

const format memory_format = {.name = "arrays in memory",
                              .recognise = recognise,
                              .open = open_rows,
                              .scan = scan_rows,
                              .read = read_rows,
                              .close = close_rows};
