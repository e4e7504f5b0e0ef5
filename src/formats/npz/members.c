/* The directory of a zip archive, with the 64-bit extensions that NumPy uses. All numbers are little-endian.
 */
#include "formats/npz/members.h"

#include "base/memory.h"
#include <stdio.h>
#include <string.h>

enum {
    END_SIZE = 22,
    LONGEST_COMMENT = 0xffff,
    LOCATOR_SIZE = 20,
    WIDE_END_SIZE = 56,
    ENTRY_SIZE = 46,
    LOCAL_HEADER_SIZE = 30
};
enum { METHOD_STORED = 0, METHOD_DEFLATED = 8, WIDE_FIELDS_TAG = 1, LONGEST_DIRECTORY = 1 << 24 };

/* Below 2^62, so that two may be added. */
static int64_t number_at(const unsigned char *bytes, size_t size)
{
    uint64_t value = 0;
    while (size--)
        value = value << 8 | bytes[size];
    return (int64_t)MIN(value, (uint64_t)INT64_MAX / 4);
}

static easgd_status refuse_damaged(const input_file *file, error *err)
{
    return fail(err, EASGD_ERR_INPUT,
                "%s is a truncated or damaged zip archive, as .npz files are; fetch or write it again",
                file->path);
}

/* Sets the directory's offset and size, from the record at the end of the file. */
static easgd_status find_directory(input_file *file, int64_t place[2], error *err)
{
    int64_t size = MIN(file->size, END_SIZE + LONGEST_COMMENT + LOCATOR_SIZE), at = size - END_SIZE;
    unsigned char *tail = allocate((size_t)size, 1, err), wide[WIDE_END_SIZE];
    if (!tail || input_file_read(file, file->size - size, tail, (size_t)size, err)) {
        free(tail);
        return err->status;
    }
    while (at >= 0 && memcmp(tail + at, "PK\5\6", 4) != 0)
        at--;
    place[0] = at < 0 ? file->size + 1 : number_at(tail + at + 16, 4);
    place[1] = at < 0 ? 0 : number_at(tail + at + 12, 4);
    if (at >= LOCATOR_SIZE && !memcmp(tail + at - LOCATOR_SIZE, "PK\6\7", 4) &&
        !input_file_read(file, number_at(tail + at - LOCATOR_SIZE + 8, 8), wide, sizeof wide, err)) {
        place[0] = number_at(wide + 48, 8);
        place[1] = number_at(wide + 40, 8);
    }
    free(tail);
    return place[0] + place[1] > file->size || place[1] > LONGEST_DIRECTORY ? refuse_damaged(file, err)
                                                                            : err->status;
}

/* A field of all ones has its value among the extra fields. */
static void widen(npz_member *member, const unsigned char *extra, int64_t size)
{
    int64_t *fields[] = {&member->size, &member->packed_size, &member->offset};
    for (int64_t at = 0; at + 4 <= size; at += 4 + number_at(extra + at + 2, 2)) {
        int64_t next = at + 4;
        for (size_t k = 0; number_at(extra + at, 2) == WIDE_FIELDS_TAG && k < COUNT_OF(fields); k++)
            if (*fields[k] == UINT32_MAX && next + 8 <= size) {
                *fields[k] = number_at(extra + next, 8);
                next += 8;
            }
    }
}

/* Returns the length of the entry, which has `room` bytes at most. */
static int64_t read_entry(const unsigned char *entry, int64_t room, npz_members *out, error *err)
{
    if (room < ENTRY_SIZE || memcmp(entry, "PK\1\2", 4) != 0)
        return refuse_damaged(out->file, err), room;
    int64_t name_size = number_at(entry + 28, 2), extra_size = number_at(entry + 30, 2);
    int64_t length = ENTRY_SIZE + name_size + extra_size + number_at(entry + 32, 2);
    if (length > room)
        return refuse_damaged(out->file, err), room;
    const char *name = (const char *)entry + ENTRY_SIZE;
    if (name_size < 4 || memcmp(name + name_size - 4, ".npy", 4) != 0 || !is_utf8(name, (size_t)name_size) ||
        !reserve(&out->items, &out->capacity, out->names.count + 1, sizeof *out->items, err))
        return length;
    npz_member *member = &out->items[out->names.count];
    *member = (npz_member){.encrypted = entry[8] & 1,
                           .method = (unsigned)number_at(entry + 10, 2),
                           .crc = (uint32_t)number_at(entry + 16, 4),
                           .packed_size = number_at(entry + 20, 4),
                           .size = number_at(entry + 24, 4),
                           .offset = number_at(entry + 42, 4)};
    widen(member, entry + ENTRY_SIZE + name_size, extra_size);
    text_list_take(&out->names, text_format(err, "%.*s", (int)name_size - 4, name), err);
    return length;
}

easgd_status npz_members_read(input_file *file, spool *scratch, npz_members *out, error *err)
{
    int64_t place[2] = {0};
    *out = (npz_members){.file = file, .scratch = scratch};
    unsigned char *directory = find_directory(file, place, err) ? NULL : allocate((size_t)place[1], 1, err);
    if (directory)
        input_file_read(file, place[0], directory, (size_t)place[1], err);
    for (int64_t at = 0; directory && at < place[1] && !failed(err);)
        at += read_entry(directory + at, place[1] - at, out, err);
    free(directory);
    if (!out->names.count)
        fail(err, EASGD_ERR_INPUT,
             "%s is a zip archive without NumPy arrays, as an .xlsx file is; unpack it, or save its table as "
             "CSV",
             file->path);
    return err->status;
}

void npz_members_free(npz_members *members)
{
    text_list_free(&members->names);
    free(members->items);
}

easgd_status npz_refuse(const npz_members *members, const char *complaint, const char *name, error *err)
{
    char list[256] = "";
    size_t shown = 0;
    for (size_t used = 0; shown < members->names.count && used < 160; shown++)
        used += (size_t)snprintf(list + used, sizeof list - used, "%s%.60s", shown ? ", " : "",
                                 members->names.items[shown]);
    return fail(err, EASGD_ERR_INPUT, "%s: %s%.100s; it holds %s%s", members->file->path, complaint, name,
                list, shown < members->names.count ? ", ..." : "");
}

/* The member's bytes, as a file of their own. */
static easgd_status open_bytes(const npz_members *members, const npz_member *member, input_file *out,
                               error *err)
{
    unsigned char header[LOCAL_HEADER_SIZE];
    input_file *file = members->file;
    if (member->encrypted || (member->method != METHOD_STORED && member->method != METHOD_DEFLATED))
        return fail(err, EASGD_ERR_INPUT,
                    "%s is encrypted, or compressed as NumPy does not; write it with numpy.savez",
                    file->path);
    if (member->offset + LOCAL_HEADER_SIZE > file->size ||
        input_file_read(file, member->offset, header, sizeof header, err))
        return refuse_damaged(file, err);
    int64_t start =
        member->offset + LOCAL_HEADER_SIZE + number_at(header + 26, 2) + number_at(header + 28, 2);
    if (memcmp(header, "PK\3\4", 4) != 0 || start + member->packed_size > file->size)
        return refuse_damaged(file, err);
    input_file_rest(file);
    input_file stored = *file;
    stored.base += start;
    stored.size = member->packed_size;
    if (member->method == METHOD_DEFLATED)
        return input_file_inflate(&stored, member->size, member->crc, members->scratch, out, err);
    *out = stored;
    return EASGD_OK;
}

easgd_status npz_open_array(const npz_members *members, const char *name, bool transposed, array *out,
                            error *err)
{
    if (failed(err))
        return err->status;
    if (!npz_has(members, name))
        return npz_refuse(members, "there is no array ", name, err);
    *out = (array){.name = text_format(err, "%s", name)};
    if (!open_bytes(members, &members->items[text_list_find(&members->names, name)], &out->file, err))
        npy_array_open(out, transposed, err);
    array_rest(out);
    return err->status;
}
