/* Creating HDF5 files, datasets and attributes. */
#include "formats/hdf5/writer.h"
#include <errno.h>
#include <string.h>

hid_t hdf5_writer_check(hdf5_writer *out, hid_t result)
{
    if (result < 0 && !out->broken) {
        out->broken = true;
        out->cause = errno;
    }
    return result;
}

easgd_status hdf5_writer_status(const hdf5_writer *out, const char *path, error *err)
{
    if (out->broken)
        fail(err, EASGD_ERR_IO, "cannot write %s: %s", path,
             out->cause ? strerror(out->cause) : "HDF5 failed");
    return err->status;
}

hdf5_writer hdf5_writer_create(const char *path)
{
    hdf5_writer out = {.text_type = hdf5_text_type()};
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(access, false, true);
    H5Pset_cache(access, 0, 0, 0, 1);
    out.file = hdf5_writer_check(&out, H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access));
    H5Pclose(access);
    return out;
}

void hdf5_writer_close(hdf5_writer *out)
{
    hid_t dataset;
    for (ssize_t left = H5Fget_obj_count(out->file, H5F_OBJ_DATASET);
         left > 0 && H5Fget_obj_ids(out->file, H5F_OBJ_DATASET, 1, &dataset) == 1; left--)
        hdf5_writer_check(out, H5Dclose(dataset));
    hdf5_writer_check(out, H5Fclose(out->file));
    H5Tclose(out->text_type);
}

/* Closes the space. */
static hid_t add_dataset(hdf5_writer *out, const char *path, hid_t type, hid_t space, hsize_t storage_chunk)
{
    hid_t links = H5Pcreate(H5P_LINK_CREATE), creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_create_intermediate_group(links, true);
    H5Pset_obj_track_times(creation, false);
    if (storage_chunk)
        H5Pset_chunk(creation, 1, &storage_chunk);
    hid_t dataset =
        hdf5_writer_check(out, H5Dcreate2(out->file, path, type, space, links, creation, H5P_DEFAULT));
    H5Pclose(creation);
    H5Pclose(links);
    H5Sclose(space);
    return dataset;
}

hid_t hdf5_add_dataset(hdf5_writer *out, const char *path, hid_t type, size_t rows, size_t columns,
                       hsize_t storage_chunk)
{
    hid_t space = H5Screate_simple(columns ? 2 : 1, (hsize_t[]){rows, columns},
                                   storage_chunk ? (hsize_t[]){H5S_UNLIMITED, 0} : NULL);
    return add_dataset(out, path, type, space, storage_chunk);
}

hid_t hdf5_add_array(hdf5_writer *out, const char *path, hid_t type, int rank, const hsize_t *sizes)
{
    return add_dataset(out, path, type, H5Screate_simple(rank, sizes, NULL), 0);
}

void hdf5_write_rows(hdf5_writer *out, hid_t dataset, hid_t type, size_t first, size_t rows,
                     const void *values)
{
    if (!rows || out->broken)
        return;
    hsize_t sizes[H5S_MAX_RANK] = {0}, start[H5S_MAX_RANK] = {first};
    hid_t space = H5Dget_space(dataset);
    int rank = H5Sget_simple_extent_dims(space, sizes, NULL);
    if (sizes[0] < first + rows) {
        sizes[0] = first + rows;
        hdf5_writer_check(out, H5Dset_extent(dataset, sizes));
        H5Sclose(space);
        space = H5Dget_space(dataset);
    }
    sizes[0] = rows;
    hid_t memory = H5Screate_simple(rank, sizes, NULL);
    if (hdf5_writer_check(out, H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, sizes, NULL)) >= 0)
        hdf5_writer_check(out, H5Dwrite(dataset, type, memory, space, H5P_DEFAULT, values));
    H5Sclose(memory);
    H5Sclose(space);
}

void hdf5_add_text(hdf5_writer *out, const char *path, const char *text)
{
    hid_t scalar = H5Screate(H5S_SCALAR), type = out->text_type;
    hid_t dataset = H5Dcreate2(out->file, path, type, scalar, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    hdf5_writer_check(out, text ? H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, (const void *)&text)
                                : -1);
    H5Sclose(scalar);
}

void hdf5_add_attribute(hdf5_writer *out, const char *object, const char *name, hid_t type, hsize_t count,
                        const void *values)
{
    hid_t space = count ? H5Screate_simple(1, &count, NULL) : H5Screate(H5S_SCALAR),
          holder = H5Oopen(out->file, object, H5P_DEFAULT);
    hid_t attribute = H5Acreate2(holder, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    hdf5_writer_check(out, H5Awrite(attribute, type, values));
    H5Aclose(attribute);
    H5Oclose(holder);
    H5Sclose(space);
}
