/* Writing /prediction and /probability, or the first as a NumPy array, a block of rows at a time. */
#include "dataset/prediction_file.h"
#include "base/memory.h"
#include "data/labels.h"
#include "dataset/data_paths.h"
#include "formats/hdf5/writer.h"
#include <errno.h>
#include <math.h>
#include <string.h>
#include <utf8proc.h>

enum { BLOCK_BYTES = 1 << 22, NPY_HEADER_BYTES = 128 };

prediction_format prediction_format_of(const char *path, error *err)
{
    static const char *const others[] = {".npz", ".gz", ".zip",  ".parquet", ".xlsx",
                                         ".mat", ".nc", ".json", ".mtx"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (text_ends_with(path, others[i]))
            fail(err, EASGD_ERR_INPUT, "predictions cannot be written as %s; end --out in .csv, .h5 or .npy",
                 others[i]);
    return is_hdf5_name(path)             ? PREDICTIONS_HDF5
           : text_ends_with(path, ".npy") ? PREDICTIONS_NPY
                                          : PREDICTIONS_CSV;
}

typedef enum stored_kind { STORED_REAL, STORED_WHOLE, STORED_TEXT } stored_kind;

typedef struct prediction_writer {
    const dictionary *classes;
    FILE *records;
    size_t targets;           /* predictions in a row */
    size_t width, block_rows; /* doubles in a record, and records in a block */
    double *block;

    stored_kind kind;  /* of a prediction */
    size_t size;       /* its bytes */
    char *of_class;    /* classes x size */
    char *predictions; /* block_rows x targets x size */
} prediction_writer;

/* Returns the number of code points, and writes them unless `out` is NULL. */
static size_t widen_to_utf32(const char *text, char *out)
{
    size_t count = 0;
    utf8proc_int32_t point;
    utf8proc_ssize_t size;
    for (; *text && (size = utf8proc_iterate((const utf8proc_uint8_t *)text, -1, &point)) > 0; count++) {
        text += size;
        if (out)
            memcpy(out + count * sizeof point, &point, sizeof point);
    }
    return count;
}

/* Text is UTF-32 of one length for NumPy, and pointers for HDF5. */
static void store_classes(prediction_writer *self, const schema *data_schema, prediction_format file_kind,
                          error *err)
{
    const dictionary *classes = self->classes;
    self->kind = !classes->count ? STORED_REAL : data_schema->numeric_classes ? STORED_WHOLE : STORED_TEXT;
    size_t longest = 1;
    for (size_t k = 0; k < classes->count; k++) {
        double value = class_value(classes, k);
        if (self->kind == STORED_WHOLE && (value != floor(value) || fabs(value) >= 0x1p63))
            self->kind = STORED_REAL;
        longest = MAX(longest, widen_to_utf32(dictionary_text(classes, k), NULL));
    }
    self->size = self->kind != STORED_TEXT ? 8 : file_kind == PREDICTIONS_NPY ? 4 * longest : sizeof(char *);
    self->of_class = allocate(classes->count, self->size, err);
    for (size_t k = 0; k < classes->count && !failed(err); k++) {
        const char *name = dictionary_text(classes, k);
        char *to = self->of_class + k * self->size;
        if (self->kind != STORED_TEXT)
            elements_convert(1, ELEMENT_F64, &(double){class_value(classes, k)},
                             self->kind == STORED_WHOLE ? ELEMENT_I64 : ELEMENT_F64, to);
        else if (file_kind == PREDICTIONS_NPY)
            widen_to_utf32(name, to);
        else
            memcpy(to, (const void *)&name, sizeof name);
    }
}

/* Fills the predictions, and leaves the probabilities in the block as count x classes. */
static easgd_status read_block(prediction_writer *self, size_t count, error *err)
{
    size_t classes = self->classes->count;
    if (fread(self->block, self->width * sizeof(double), count, self->records) != count)
        return fail(err, EASGD_ERR_IO, "cannot read the predictions back from their temporary file");
    for (size_t i = 0; i < count; i++) {
        const double *record = self->block + i * self->width;
        memcpy(self->predictions + i * self->targets * self->size,
               classes ? self->of_class + (size_t)*record * self->size : (const char *)record,
               self->targets * self->size);
        memmove(self->block + i * classes, record + 1, classes * sizeof(double));
    }
    return EASGD_OK;
}

static void write_npy(prediction_writer *self, size_t rows, FILE *stream, error *err)
{
    enum { PREFIX_BYTES = 10 };
    char description[NPY_HEADER_BYTES], columns[NUMBER_TEXT_SIZE] = "";
    if (self->targets > 1)
        snprintf(columns, sizeof columns, " %u", (unsigned)self->targets);
    snprintf(description, sizeof description,
             "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (%zu,%.11s), }",
             __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>', "fiU"[self->kind],
             self -> kind == STORED_TEXT ? self -> size / 4 : self -> size, rows, columns);
    fprintf(stream, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, NPY_HEADER_BYTES - PREFIX_BYTES, 0,
            NPY_HEADER_BYTES - PREFIX_BYTES - 1, description);
    for (size_t count; (count = MIN(rows, self->block_rows)) && !read_block(self, count, err); rows -= count)
        fwrite(self->predictions, self->targets * self->size, count, stream);
}

static void write_hdf5(prediction_writer *self, size_t rows, const temporary_file *out, error *err)
{
    size_t classes = self->classes->count;
    hdf5_enter();
    hdf5_writer file = hdf5_writer_create(out->temporary_path);
    hid_t type = self->kind == STORED_TEXT    ? file.text_type
                 : self->kind == STORED_WHOLE ? H5T_NATIVE_INT64
                                              : H5T_NATIVE_DOUBLE;
    hid_t prediction =
              hdf5_add_dataset(&file, "prediction", type, rows, self->targets > 1 ? self->targets : 0, 0),
          probability = H5I_INVALID_HID;
    if (classes) {
        probability = hdf5_add_dataset(&file, "probability", H5T_NATIVE_DOUBLE, rows, classes, 0);
        hid_t names = hdf5_add_dataset(&file, "classes", type, classes, 0, 0);
        hdf5_write_rows(&file, names, type, 0, classes, self->of_class);
    }
    for (size_t first = 0; first < rows && !file.broken; first += self->block_rows) {
        size_t count = MIN(rows - first, self->block_rows);
        if (read_block(self, count, err))
            break;
        hdf5_write_rows(&file, prediction, type, first, count, self->predictions);
        if (classes)
            hdf5_write_rows(&file, probability, H5T_NATIVE_DOUBLE, first, count, self->block);
    }
    hdf5_writer_close(&file);
    hdf5_leave();
    hdf5_writer_status(&file, out->path, err);
}

easgd_status prediction_file_write(prediction_format kind, const schema *data_schema, FILE *records,
                                   int64_t rows, const temporary_file *out, error *err)
{
    prediction_writer self = {
        .classes = &data_schema->classes, .records = records, .targets = label_count(data_schema->layout)};
    self.width = self.targets + data_schema->classes.count;
    store_classes(&self, data_schema, kind, err);
    self.block_rows = MAX(1, BLOCK_BYTES / (self.width * sizeof(double) + self.size));
    self.block = allocate(self.block_rows, self.width * sizeof(double), err);
    self.predictions = allocate(self.block_rows, self.targets * self.size, err);
    if (fflush(records) != 0 || fseek(records, 0, SEEK_SET) != 0)
        fail(err, EASGD_ERR_IO, "cannot keep predictions in a temporary file: %s", strerror(errno));
    if (!failed(err) && kind == PREDICTIONS_NPY)
        write_npy(&self, (size_t)rows, out->stream, err);
    else if (!failed(err))
        write_hdf5(&self, (size_t)rows, out, err);
    free(self.of_class);
    free(self.block);
    free(self.predictions);
    return err->status;
}
