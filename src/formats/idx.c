/* IDX files, as MNIST and Fashion-MNIST ship: two zeros, a type, a rank, the sizes, the items; all
 * big-endian. */
#include "base/memory.h"
#include "formats/source.h"

static const struct idx_type {
    unsigned char code;
    item_kind kind;
    size_t size;
} idx_types[] = {{0x08, ITEM_UNSIGNED, 1}, {0x09, ITEM_SIGNED, 1}, {0x0b, ITEM_SIGNED, 2},
                 {0x0c, ITEM_SIGNED, 4},   {0x0d, ITEM_FLOAT, 4},  {0x0e, ITEM_FLOAT, 8}};

static const struct idx_type *find_type(const unsigned char *head)
{
    for (size_t i = 0; i < COUNT_OF(idx_types); i++)
        if (!head[0] && !head[1] && head[2] == idx_types[i].code && head[3] && head[3] <= ARRAY_MAX_RANK)
            return &idx_types[i];
    return NULL;
}

static bool idx_recognise(const char *head, size_t size)
{
    return size >= 4 && find_type((const unsigned char *)head);
}

static easgd_status idx_open(source *from, reading *rules, error *err)
{
    unsigned char head[4 + 4 * ARRAY_MAX_RANK] = {0};
    array *values = &from->values;
    *values = (array){.file = from->file};
    if (input_file_read(&values->file, 0, head, (size_t)MIN(from->file.size, (int64_t)sizeof head), err))
        return err->status;
    const struct idx_type *type = find_type(head);
    if (!type)
        return fail(err, EASGD_ERR_INPUT, "%s changed while it was being read", from->file.path);
    values->item = (item_format){type->kind, type->size,
                                 .swapped = type->size > 1 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__};
    values->rank = head[3];
    values->offset = 4 + 4 * values->rank;
    for (int k = 0; k < 4 * values->rank; k++)
        values->sizes[k / 4] = values->sizes[k / 4] << 8 | head[4 + k];
    return array_check_length(values, err) ? err->status : dense_array_adopt(from, rules, err);
}

const format idx_format = {.name = "IDX",
                           .recognise = idx_recognise,
                           .open = idx_open,
                           .scan = dense_array_scan,
                           .read = dense_array_read};
