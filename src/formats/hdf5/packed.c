/* A row_packing as an HDF5 compound type, with the decimals of its members in an attribute. */
#include "formats/hdf5/packed.h"
#include "formats/hdf5/array.h"
#include <string.h>

/* A type must fit in one message of an object header, where a member takes its name and at most the second.
 */
enum { MOST_TYPE_BYTES = 65000, MEMBER_BYTES = 64 };

static hid_t native_type(packed_type type)
{
    return (hid_t[]){[PACKED_U8] = H5T_NATIVE_UINT8,
                     [PACKED_U16] = H5T_NATIVE_UINT16,
                     [PACKED_I16] = H5T_NATIVE_INT16,
                     [PACKED_I32] = H5T_NATIVE_INT32,
                     [PACKED_F64] = H5T_NATIVE_DOUBLE}[type];
}

bool hdf5_packed_can_name(const row_packing *plan, error *err)
{
    dictionary names = {0};
    for (size_t k = 0; k < plan->count && !failed(err); k++)
        if (*plan->columns[k].column->name)
            dictionary_add(&names, plan->columns[k].column->name, strlen(plan->columns[k].column->name), 0,
                           err);
    bool fits =
        names.count == plan->count && names.bytes_used + MEMBER_BYTES * names.count <= MOST_TYPE_BYTES;
    dictionary_free(&names);
    return fits;
}

hid_t hdf5_packed_create(hdf5_writer *out, const char *path, const row_packing *plan, size_t rows)
{
    uint8_t decimals[MOST_TYPE_BYTES / MEMBER_BYTES];
    hid_t type = H5Tcreate(H5T_COMPOUND, plan->record_size);
    for (size_t k = 0; k < plan->count; k++) {
        const packed_column *each = &plan->columns[k];
        hdf5_writer_check(out,
                          H5Tinsert(type, each->column->name, each->offset, native_type(each->form.type)));
        decimals[k] = (uint8_t)each->form.decimals;
    }
    hid_t dataset = hdf5_add_dataset(out, path, type, rows, 0, 0);
    hdf5_add_attribute(out, path, PACKED_DECIMALS, H5T_NATIVE_UINT8, plan->count, decimals);
    H5Tclose(type);
    return dataset;
}

void hdf5_packed_write(hdf5_writer *out, hid_t dataset, size_t first, size_t rows, const void *records)
{
    hid_t type = H5Dget_type(dataset);
    hdf5_write_rows(out, dataset, type, first, rows, records);
    H5Tclose(type);
}

static bool read_member(hid_t record, packed_column *each)
{
    int index = H5Tget_member_index(record, each->column->name);
    if (index < 0)
        return false;
    hid_t type = H5Tget_member_type(record, (unsigned)index);
    while (each->form.type < PACKED_TYPES && H5Tequal(type, native_type(each->form.type)) <= 0)
        each->form.type++;
    each->offset = H5Tget_member_offset(record, (unsigned)index);
    size_t size = H5Tget_size(type);
    H5Tclose(type);
    return each->form.type < PACKED_TYPES && each->offset + size <= H5Tget_size(record);
}

static bool read_layout(hid_t dataset, row_packing *plan, error *err)
{
    hid_t record = H5Dget_type(dataset), attribute = H5Aopen(dataset, PACKED_DECIMALS, H5P_DEFAULT),
          space = H5Aget_space(attribute);
    int *decimals = allocate(plan->count, sizeof *decimals, err);
    bool sound = decimals && plan->count && H5Sget_simple_extent_npoints(space) == (hssize_t)plan->count &&
                 H5Aread(attribute, H5T_NATIVE_INT, decimals) >= 0;
    for (size_t k = 0; sound && k < plan->count; k++) {
        packed_column *each = &plan->columns[k];
        each->form.decimals = decimals[k];
        sound = decimals[k] >= 0 &&
                decimals[k] <= (each->column->role == COLUMN_NUMBER ? MOST_DECIMALS : 0) &&
                read_member(record, each);
    }
    plan->record_size = H5Tget_size(record);
    free(decimals);
    H5Sclose(space);
    H5Aclose(attribute);
    H5Tclose(record);
    return sound;
}

/* The columns may have millions of levels, which unpacking does not need. */
static row_packing *list_columns(json_t *stored, error *err)
{
    schema table = {0};
    json_t *outline = schema_json_without_levels(stored);
    bool sound = !schema_from_json(outline, &table, &(error){0}) &&
                 (table.coded || !schema_count_columns(&table, COLUMN_CATEGORY));
    row_packing *plan = sound ? row_packing_create(&table, err) : NULL;
    json_decref(outline);
    schema_free(&table);
    return plan;
}

easgd_status hdf5_packed_open(hid_t file, const char *name, source *from, const reading *rules, error *err)
{
    array *records = &from->values;
    if (hdf5_array_open(file, &from->file, name, rules->memory / 8, false, records, err))
        return err->status;
    row_packing *plan = from->packed = list_columns(from->stored_schema, err);
    hid_t dataset = H5Dopen2(file, name, H5P_DEFAULT);
    bool sound =
        plan && records->item.kind == ITEM_RECORD && records->rank == 1 && read_layout(dataset, plan, err);
    H5Dclose(dataset);
    if (!sound)
        return fail(err, EASGD_ERR_INPUT, "%s is a damaged shard: %s does not have the columns of its schema",
                    from->file.path, name);
    for (packed_column *each = plan->columns; each < plan->columns + plan->count; each++)
        if (each->column->role == COLUMN_DATE)
            date_memo_start(&each->days, &each->column->date, records->rows);
    return dense_array_adopt(from, rules, err);
}
