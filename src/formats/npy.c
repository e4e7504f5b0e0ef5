/* NumPy's .npy files: a magic string, a version, a length, a Python dictionary of that length, and the items.
 */
#include "base/memory.h"
#include "data/decimal.h"
#include "formats/source.h"

enum { LONGEST_HEADER = 1 << 16, LONGEST_STRING = 1 << 16 };

static bool npy_recognise(const char *head, size_t size)
{
    return size >= 6 && !memcmp(head, "\x93NUMPY", 6);
}

/* What follows 'key': in the dictionary, or "" if that is absent. */
static const char *find_value(const char *header, const char *quoted_key)
{
    const char *at = strstr(header, quoted_key);
    return at ? at + strlen(quoted_key) + strspn(at + strlen(quoted_key), ": ") : "";
}

/* A type such as '<f4': the byte order, a letter and a size. */
static bool read_type(const char *text, item_format *out)
{
    if (strlen(text) < 5 || text[0] != '\'' || !strchr("<>|=", text[1]) || !is_digit(text[3]))
        return false;
    size_t size = strtoul(text + 3, NULL, 10);
    bool swapped = text[1] == (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '>' : '<');
    if (text[2] == 'S' || text[2] == 'U') {
        *out =
            (item_format){text[2] == 'S' ? ITEM_UTF8 : ITEM_UTF32, text[2] == 'S' ? size : 4 * size, swapped};
        return size && size <= LONGEST_STRING;
    }
    *out = (item_format){text[2] == 'f'   ? ITEM_FLOAT
                         : text[2] == 'i' ? ITEM_SIGNED
                                          : ITEM_UNSIGNED,
                         size, swapped};
    return strchr("biuf", text[2]) && (size == 2 || size == 4 || size == 8 || (size == 1 && text[2] != 'f'));
}

static bool read_shape(const char *text, array *values)
{
    if (*text++ != '(')
        return false;
    while (is_digit(*text) && values->rank < ARRAY_MAX_RANK) {
        char *end;
        values->sizes[values->rank++] = strtoll(text, &end, 10);
        text = end + strspn(end, "L, ");
    }
    return *text == ')';
}

static void read_header(const char *header, array *values, error *err)
{
    const char *type = find_value(header, "'descr'"), *order = find_value(header, "'fortran_order'");
    values->column_major = *order == 'T';
    if (!*type || (*order != 'T' && *order != 'F') || !read_shape(find_value(header, "'shape'"), values))
        fail(err, EASGD_ERR_INPUT, "%s has a damaged NumPy header", values->file.path);
    else if (!read_type(type, &values->item))
        fail(err, EASGD_ERR_INPUT,
             "%s holds NumPy items of type %.*s, not plain numbers or strings; convert them with astype",
             values->file.path, (int)MIN(strcspn(type, ","), 40), type);
}

easgd_status npy_array_open(array *values, bool transposed, error *err)
{
    unsigned char start[12];
    const input_file *file = &values->file;
    if (input_file_read(&values->file, 0, start, sizeof start, err))
        return err->status;
    if (!npy_recognise((const char *)start, sizeof start))
        return fail(err, EASGD_ERR_INPUT, "%s has a damaged NumPy header", file->path);
    size_t length_size = start[6] == 1 ? 2 : 4, length = 0;
    for (size_t k = length_size; k--;)
        length = length << 8 | start[8 + k];
    if (!start[6] || start[6] > 3 || length > LONGEST_HEADER)
        return fail(err, EASGD_ERR_INPUT,
                    "%s has a NumPy header of version %d and %zu bytes, which cannot be read", file->path,
                    start[6], length);
    values->offset = (int64_t)(8 + length_size + length);
    if (values->offset > file->size)
        return fail(err, EASGD_ERR_INPUT, "%s is truncated within its header", file->path);
    char *header = allocate(length + 1, 1, err);
    if (header && !input_file_read(&values->file, (int64_t)(8 + length_size), header, length, err))
        read_header(header, values, err);
    free(header);
    if (transposed)
        array_transpose(values);
    return failed(err) ? err->status : array_check_length(values, err);
}

static easgd_status npy_open(source *from, reading *rules, error *err)
{
    from->values = (array){.file = from->file};
    return npy_array_open(&from->values, reading_is_transposed(rules), err)
               ? err->status
               : dense_array_adopt(from, rules, err);
}

const format npy_format = {.name = "NumPy",
                           .recognise = npy_recognise,
                           .open = npy_open,
                           .scan = dense_array_scan,
                           .read = dense_array_read};
