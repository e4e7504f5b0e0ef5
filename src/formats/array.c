/* Reading rows of an array, whatever the type, the byte order and the order of its axes. */
#include "formats/array.h"
#include "base/memory.h"
#include "base/text.h"
#include <math.h>
#include <string.h>
#include <utf8proc.h>

easgd_status array_measure(array *items, error *err)
{
    int64_t width = 1, bytes;
    bool overflow = false;
    for (int axis = 1; axis < items->rank; axis++)
        overflow |= items->sizes[axis] < 0 || __builtin_mul_overflow(width, items->sizes[axis], &width);
    items->rows = items->rank ? items->sizes[0] : 1;
    items->width = (size_t)width;
    items->present = true;
    if (overflow || items->rows < 0 || __builtin_mul_overflow(items->rows, width, &bytes) ||
        __builtin_mul_overflow(bytes, items->item.size, &bytes) || bytes > INT64_MAX / 16)
        return fail(err, EASGD_ERR_INPUT, "%s states a size that no file can have", items->file.path);
    return EASGD_OK;
}

easgd_status array_check_length(array *items, error *err)
{
    if (array_measure(items, err))
        return err->status;
    int64_t needed = items->offset + items->rows * (int64_t)(items->width * items->item.size);
    if (items->file.size != needed)
        fail(err, EASGD_ERR_INPUT, "%s is %s: it has %lld bytes, and its header calls for %lld",
             items->file.path, items->file.size < needed ? "truncated" : "damaged",
             (long long)items->file.size, (long long)needed);
    return err->status;
}

void array_stand_upright(array *items)
{
    if (items->rows == 1 && items->rank == 2) {
        items->rows = items->sizes[0] = items->sizes[1];
        items->width = 1;
        items->sizes[1] = 1;
        items->column_major = !items->column_major;
        items->storage_chunk_rows = 0;
    }
}

void array_lay_flat(array *items)
{
    if (items->width == 1 && items->rank == 2 && !items->coded) {
        array_transpose(items);
        items->width = (size_t)items->rows;
        items->rows = 1;
    }
}

void array_transpose(array *items)
{
    for (int low = 0, high = items->rank - 1; low < high; low++, high--) {
        int64_t size = items->sizes[low];
        items->sizes[low] = items->sizes[high];
        items->sizes[high] = size;
    }
    items->column_major ^= items->rank > 1;
}

bool array_fits_transposed(const array *items, int64_t labels)
{
    return items->rank > 1 && items->rows != labels && items->sizes[items->rank - 1] == labels;
}

element_type array_natural_type(const array *items)
{
    if (items->packing.scaled && !items->packing.single)
        return ELEMENT_F64;
    if (items->item.kind == ITEM_UNSIGNED && items->item.size == 1 && !items->packing.scaled &&
        !items->packing.masked)
        return ELEMENT_U8;
    return items->item.size <= (items->item.kind == ITEM_FLOAT ? 4 : 2) ? ELEMENT_F32 : ELEMENT_F64;
}

easgd_status array_fetch(array *items, int64_t first, size_t count, char *out, error *err)
{
    size_t size = items->item.size, row_size = items->width * size;
    if (items->memory)
        memcpy(out, (const char *)items->memory + (size_t)first * row_size, count * row_size);
    else if (items->access)
        items->access->fetch(items, first, count, out, err);
    else if (!items->column_major)
        input_file_read(&items->file, items->offset + first * (int64_t)row_size, out, count * row_size, err);
    else
        for (size_t j = 0; j < items->width && !failed(err); j++)
            input_file_read(&items->file, items->offset + ((int64_t)j * items->rows + first) * (int64_t)size,
                            out + j * count * size, count * size, err);
    for (size_t i = 0; i < items->linked_count; i++)
        if (items->linked[i].first < first + (int64_t)count && items->linked[i].end > first)
            input_file_check_unchanged(&items->linked[i].file, err);
    return err->status;
}

static void swap_bytes(size_t n, size_t size, unsigned char *bytes)
{
    for (unsigned char *item = bytes; item < bytes + n * size; item += size)
        for (size_t k = 0; k < size / 2; k++) {
            unsigned char low = item[k];
            item[k] = item[size - 1 - k];
            item[size - 1 - k] = low;
        }
}

/* IEEE half precision. Moved into a float's fields, it is too small by the difference of the biases. */
static float half_value(uint16_t half)
{
    uint32_t bits = (uint32_t)(half & 0x8000) << 16 | (uint32_t)(half & 0x7fff) << 13;
    bits |= (half & 0x7c00) == 0x7c00 ? 0x7f800000 : 0;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value * 0x1p112F;
}

#define CONVERT_TO(target, stored, value_of)                                                                 \
    for (size_t i = 0; i < n; i++)                                                                           \
    ((target *)to)[i] = (target)value_of(((const stored *)from)[i])

#define CONVERT(stored, value_of)                                                                            \
    if (type == ELEMENT_F32)                                                                                 \
        CONVERT_TO(float, stored, value_of);                                                                 \
    else if (type == ELEMENT_F64)                                                                            \
        CONVERT_TO(double, stored, value_of);                                                                \
    else                                                                                                     \
        CONVERT_TO(int64_t, stored, value_of)

/* Defines convert_NAME, which reads n stored items as numbers of a type. */
#define CONVERTER(name, stored, value_of)                                                                    \
    static void convert_##name(size_t n, const void *from, element_type type, void *to)                      \
    {                                                                                                        \
        CONVERT(stored, value_of);                                                                           \
    }

CONVERTER(u8, uint8_t, +)
CONVERTER(u16, uint16_t, +)
CONVERTER(u32, uint32_t, +)
CONVERTER(u64, uint64_t, +)
CONVERTER(i8, int8_t, +)
CONVERTER(i16, int16_t, +)
CONVERTER(i32, int32_t, +)
CONVERTER(i64, int64_t, +)
CONVERTER(f16, uint16_t, half_value)
CONVERTER(f32, float, +)
CONVERTER(f64, double, +)

/* By kind and by the logarithm of the size. */
static void (*const converters[][4])(size_t n, const void *from, element_type type, void *to) = {
    [ITEM_UNSIGNED] = {convert_u8, convert_u16, convert_u32, convert_u64},
    [ITEM_SIGNED] = {convert_i8, convert_i16, convert_i32, convert_i64},
    [ITEM_FLOAT] = {NULL, convert_f16, convert_f32, convert_f64},
};

/* From [last axis]...[second axis][count] to [count][second axis]...[last axis]. */
static void transpose(const array *items, size_t count, size_t size, const char *from, char *to)
{
    for (size_t stored = 0; stored < items->width; stored++) {
        size_t feature = 0, rest = stored;
        for (int axis = 1; axis < items->rank; axis++) {
            feature = feature * (size_t)items->sizes[axis] + rest % (size_t)items->sizes[axis];
            rest /= (size_t)items->sizes[axis];
        }
        for (size_t i = 0; i < count; i++)
            memcpy(to + (i * items->width + feature) * size, from + (stored * count + i) * size, size);
    }
}

static easgd_status read_stored(array *items, int64_t first, size_t count, element_type type, void *out,
                                error *err)
{
    const item_format *item = &items->item;
    item_kind kind = type == ELEMENT_U8 ? ITEM_UNSIGNED : type == ELEMENT_I64 ? ITEM_SIGNED : ITEM_FLOAT;
    bool converting = item->kind != kind || item->size != element_size(type);
    bool transposing = items->column_major && items->width > 1;
    size_t n = count * items->width;
    if (!n)
        return err->status;
    char *stored = converting || transposing ? allocate(n, item->size, err) : out;
    char *ordered = !transposing ? stored : converting ? allocate(n, item->size, err) : out;
    if (!failed(err) && !array_fetch(items, first, count, stored, err)) {
        if (item->swapped)
            swap_bytes(n, item->size, (unsigned char *)stored);
        if (transposing)
            transpose(items, count, item->size, stored, ordered);
        if (converting)
            converters[item->kind][__builtin_ctzll(item->size)](n, ordered, type, out);
    }
    if (transposing && converting)
        free(ordered);
    if (transposing || converting)
        free(stored);
    return err->status;
}

static void unpack_values(const packing *rule, size_t n, double *values)
{
    for (size_t i = 0; i < n; i++) {
        bool missing = rule->masked && (values[i] < rule->low || values[i] > rule->high);
        for (size_t k = 0; k < rule->fill_count; k++)
            missing |= values[i] == rule->fills[k];
        values[i] += values[i] < 0 ? rule->wrap : 0;
        values[i] = missing ? NAN : rule->scaled ? values[i] * rule->scale + rule->offset : values[i];
    }
}

easgd_status array_read(array *items, int64_t first, size_t count, element_type type, void *out, error *err)
{
    if (type == ELEMENT_I64 || !(items->packing.scaled || items->packing.masked))
        return read_stored(items, first, count, type, out, err);
    size_t n = count * items->width;
    double *values = type == ELEMENT_F64 ? out : allocate(n, sizeof *values, err);
    if (!failed(err) && !read_stored(items, first, count, ELEMENT_F64, values, err)) {
        unpack_values(&items->packing, n, values);
        if (type != ELEMENT_F64)
            elements_convert(n, ELEMENT_F64, values, type, out);
    }
    if (type != ELEMENT_F64)
        free(values);
    return err->status;
}

/* Rewrites UTF-32 as UTF-8, which is never longer, and returns the new length. */
static size_t narrow_to_utf8(char *text, size_t size, bool swapped)
{
    size_t length = 0;
    for (size_t at = 0; at < size; at += 4) {
        uint32_t point;
        memcpy(&point, text + at, sizeof point);
        point = swapped ? __builtin_bswap32(point) : point;
        if (point <= 0x10ffff)
            length +=
                (size_t)utf8proc_encode_char((utf8proc_int32_t)point, (utf8proc_uint8_t *)text + length);
        else
            text[length++] = '\xff'; /* no UTF-8 has this byte, so the label is refused */
    }
    return length;
}

easgd_status array_code_strings(array *items, error *err)
{
    size_t size = items->item.size, step = MAX(1, (1 << 20) / size), rows = (size_t)items->rows;
    if (items->width != 1)
        return fail(err, EASGD_ERR_INPUT,
                    "%s holds several strings in a row; only labels can be text, and only one to a row",
                    items->file.path);
    int32_t *codes = allocate(rows, sizeof *codes, err);
    char *strings = allocate(MIN(step, rows), size, err);
    for (size_t row = 0; row < rows && !failed(err); row++) {
        if (row % step == 0 && array_fetch(items, (int64_t)row, MIN(step, rows - row), strings, err))
            break;
        char *text = strings + row % step * size;
        size_t length = strnlen(
            text, items->item.kind == ITEM_UTF32 ? narrow_to_utf8(text, size, items->item.swapped) : size);
        while (length && text[length - 1] == ' ')
            length--;
        codes[row] = (int32_t)dictionary_add(&items->names, text, length, 1, err);
    }
    free(strings);
    array_take_codes(items, codes);
    return err->status;
}

void array_take_codes(array *items, int32_t *codes)
{
    items->memory = codes;
    items->item = (item_format){.kind = ITEM_SIGNED, .size = sizeof *codes};
    items->packing = (packing){0};
    items->coded = true;
}

const char *array_place(const array *items, int64_t row, int64_t column, char out[ERROR_MESSAGE_SIZE])
{
    char second[32] = "";
    if (items->parts) {
        for (items = items->parts; column >= (int64_t)items->width; items++)
            column -= (int64_t)items->width;
        column = items->width > 1 ? column : -1;
    }
    if (column >= 0)
        snprintf(second, sizeof second, ", %lld", (long long)column);
    snprintf(out, ERROR_MESSAGE_SIZE, "%s: %s%s%s[%lld%s]", items->file.path,
             items->name ? items->name : "entry ", items->member ? "/" : "",
             items->member ? items->member : "", (long long)row, second);
    return out;
}

void array_watch(array *items, const char *path, int64_t first, int64_t end, error *err)
{
    if (!strcmp(path, items->file.path) || !reserve(&items->linked, &items->linked_capacity,
                                                    items->linked_count + 1, sizeof *items->linked, err))
        return;
    input_file file = {.path = text_format(err, "%s", path), .version = input_file_version(path)};
    if (file.path)
        items->linked[items->linked_count++] = (struct linked_file){file, first, end};
}

void array_rest(array *items)
{
    input_file_rest(&items->file);
    if (items->access)
        items->access->rest(items);
}

void array_free(array *items)
{
    array_rest(items);
    free(items->name);
    free(items->member);
    for (size_t i = 0; i < items->linked_count; i++)
        free(items->linked[i].file.path);
    free(items->linked);
    free(items->unwritten.items);
    free(items->source_rows.items);
    free(items->owned_path);
    free(items->memory);
    for (size_t i = 0; i < items->part_count; i++)
        array_free(&items->parts[i]);
    free(items->parts);
    text_list_free(&items->headings);
    dictionary_free(&items->names);
    *items = (array){0};
}
