/* Arrays side by side as one, and the names of its columns. */
#include "base/memory.h"
#include "formats/array.h"
#include <math.h>
#include <string.h>

static easgd_status fetch_parts(array *from, int64_t first, size_t count, void *out, error *err)
{
    double *values = allocate_unzeroed(count * from->width, sizeof *values, err), *to = out;
    for (array *part = from->parts; part < from->parts + from->part_count && !failed(err); part++) {
        array_read(part, first, count, ELEMENT_F64, values, err);
        for (size_t i = 0; i < count && !failed(err); i++)
            memcpy(to + i * from->width, values + i * part->width, part->width * sizeof *values);
        if (part->owned_path)
            input_file_check_unchanged(&part->file, err);
        to += part->width;
    }
    free(values);
    return err->status;
}

static void rest_parts(array *from)
{
    for (size_t i = 0; i < from->part_count; i++)
        array_rest(&from->parts[i]);
}

static const array_access side_by_side = {.fetch = fetch_parts, .rest = rest_parts};

static const char *title(const array *part)
{
    return part->owned_path ? part->owned_path : part->member ? part->member : part->name;
}

easgd_status array_join(array *parts, size_t count, array *out, error *err)
{
    if (count == 1) {
        *out = *parts;
        free(parts);
        return err->status;
    }
    *out = (array){.file = {.path = parts->file.path},
                   .rank = 2,
                   .sizes = {parts->rows},
                   .item = {.kind = ITEM_FLOAT, .size = sizeof(double)},
                   .packing = {.low = -INFINITY, .high = INFINITY},
                   .access = &side_by_side,
                   .parts = parts,
                   .part_count = count};
    for (const array *part = parts; part < parts + count && !failed(err); part++) {
        if (part->coded)
            fail(err, EASGD_ERR_INPUT,
                 "%s: %s holds words, but several labels must all be numbers to predict", part->file.path,
                 title(part));
        if (part->rows != parts->rows)
            fail(err, EASGD_ERR_INPUT, "%s: %s has %lld rows, but %s has %lld", part->file.path, title(part),
                 (long long)part->rows, title(parts), (long long)parts->rows);
        out->sizes[1] += (int64_t)part->width;
        out->packing.masked |= part->packing.masked;
    }
    return failed(err) ? err->status : array_measure(out, err);
}

/* Whether several of the parts are members of the same name. */
static bool shares_member_name(const array *part, const array *parts, size_t count)
{
    for (const array *other = parts; other < parts + count; other++)
        if (other != part && other->member && !strcmp(other->member, part->member))
            return true;
    return false;
}

easgd_status array_column_names(const array *items, text_list *out, error *err)
{
    const array *parts = items->parts ? items->parts : items;
    size_t count = MAX(items->part_count, 1);
    for (const array *part = parts; part < parts + count; part++) {
        bool named = part->name && !(part->owned_path && count > 1);
        char *stem = !named          ? text_format(err, "y")
                     : !part->member ? text_format(err, "%s", part->name + (*part->name == '/'))
                     : shares_member_name(part, parts, count)
                         ? text_format(err, "%s/%s", part->name + 1, part->member)
                         : text_format(err, "%s", part->member);
        for (size_t j = 0; j < part->width && !failed(err); j++)
            if (part->headings.count == part->width)
                text_list_add(out, part->headings.items[j], err);
            else if (named && part->width == 1)
                text_list_add(out, stem, err);
            else
                text_list_take(out, text_format(err, "%s%zu", stem, (named ? j : out->count) + 1), err);
        free(stem);
    }
    return err->status;
}
