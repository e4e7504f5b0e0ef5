/* CSR is read in place. Any other layout is sorted into it, in memory. */
#include "formats/npz/sparse.h"

#include "base/memory.h"
#include "formats/csr.h"
#include <math.h>
#include <string.h>

/* A member in memory. */
typedef struct loaded_array {
    int64_t count, sizes[3];
    void *items;
} loaded_array;

/* What `first` and `second` are depends on the layout: see `layouts`. */
typedef struct foreign_matrix {
    const char *path;
    int64_t sizes[2];
    loaded_array data, first, second;
    int64_t *starts;  /* rows + 2 */
    int64_t *columns; /* NULL while the entries are being counted */
    double *values;
    error *err;
} foreign_matrix;

static void require_numbers(const array *items, bool whole, error *err)
{
    if (!failed(err) && items->item.kind > (whole ? ITEM_SIGNED : ITEM_FLOAT))
        fail(err, EASGD_ERR_INPUT, "%s: %s does not hold the numbers that a sparse matrix calls for",
             items->file.path, items->name);
}

static loaded_array load_member(const npz_members *members, const char *name, element_type type, error *err)
{
    array items = {0};
    loaded_array out = {.sizes = {1, 1, 1}};
    npz_open_array(members, name, false, &items, err);
    require_numbers(&items, type == ELEMENT_I64, err);
    if (!failed(err) && (out.items = allocate((size_t)items.rows * items.width, sizeof(double), err)) &&
        !array_read(&items, 0, (size_t)items.rows, type, out.items, err)) {
        out.count = items.rows * (int64_t)items.width;
        memcpy(out.sizes, items.sizes, (size_t)MIN(items.rank, 3) * sizeof *out.sizes);
    }
    array_free(&items);
    return out;
}

static void refuse_lengths(const foreign_matrix *matrix)
{
    fail(matrix->err, EASGD_ERR_INPUT,
         "%s: the arrays of its sparse matrix do not fit each other or the shape", matrix->path);
}

/* Counts go two places on. Summed, the place after a row's own is its start, and ends as its end. */
static void put_entry(foreign_matrix *matrix, int64_t row, int64_t column, int64_t k)
{
    double value = ((const double *)matrix->data.items)[k];
    if (row < 0 || row >= matrix->sizes[0] || column < 0 || column >= matrix->sizes[1]) {
        fail(matrix->err, EASGD_ERR_INPUT,
             "%s: the entry (%lld, %lld) is outside the matrix, which is %lld x %lld", matrix->path,
             (long long)row, (long long)column, (long long)matrix->sizes[0], (long long)matrix->sizes[1]);
    } else if (!isfinite(value)) {
        fail(matrix->err, EASGD_ERR_INPUT,
             "%s: the entry (%lld, %lld) is NaN or infinite; every value must be finite", matrix->path,
             (long long)row, (long long)column);
    } else if (!matrix->columns) {
        matrix->starts[row + 2]++;
    } else {
        int64_t at = matrix->starts[row + 1]++;
        matrix->columns[at] = column;
        matrix->values[at] = value;
    }
}

/* Whether `first` has count + 1 pointers that rise from 0 within `second`, each entry of which has `size`
 * values. */
static bool has_sound_pointers(const foreign_matrix *matrix, int64_t count, int64_t size)
{
    const int64_t *pointers = matrix->first.items;
    bool sound = matrix->first.count == count + 1 && !pointers[0] &&
                 pointers[count] <= matrix->second.count && matrix->data.count / size == matrix->second.count;
    for (int64_t i = 0; sound && i < count; i++)
        sound = pointers[i] <= pointers[i + 1];
    if (!sound)
        refuse_lengths(matrix);
    return sound;
}

static void visit_columns(foreign_matrix *matrix)
{
    const int64_t *pointers = matrix->first.items, *rows = matrix->second.items;
    for (int64_t j = has_sound_pointers(matrix, matrix->sizes[1], 1) ? 0 : matrix->sizes[1];
         j < matrix->sizes[1]; j++)
        for (int64_t k = pointers[j]; k < pointers[j + 1]; k++)
            put_entry(matrix, rows[k], j, k);
}

/* SciPy may also store both coordinates as the rows of one array. */
static void visit_coordinates(foreign_matrix *matrix)
{
    int64_t count = matrix->data.count;
    const int64_t *rows = matrix->first.items;
    if (matrix->first.count + matrix->second.count != 2 * count ||
        (matrix->second.items && matrix->second.count != count)) {
        refuse_lengths(matrix);
        return;
    }
    const int64_t *columns = matrix->second.items ? matrix->second.items : rows + count;
    for (int64_t k = 0; k < count; k++)
        put_entry(matrix, rows[k], columns[k], k);
}

static void visit_blocks(foreign_matrix *matrix)
{
    const int64_t *pointers = matrix->first.items, *places = matrix->second.items;
    int64_t height = MAX(matrix->data.sizes[1], 1), width = MAX(matrix->data.sizes[2], 1),
            count = matrix->sizes[0] / height;
    for (int64_t i = has_sound_pointers(matrix, count, height * width) ? 0 : count; i < count; i++)
        for (int64_t k = pointers[i] * height * width; k < pointers[i + 1] * height * width; k++) {
            int64_t place = MIN(MAX(places[k / (height * width)], -1), matrix->sizes[1] / width + 1);
            put_entry(matrix, i * height + k / width % height, place * width + k % width, k);
        }
}

/* Each diagonal is stored by columns, with padding where it leaves the matrix. */
static void visit_diagonals(foreign_matrix *matrix)
{
    const int64_t *offsets = matrix->first.items;
    int64_t length = matrix->data.sizes[1];
    if (matrix->first.count != matrix->data.sizes[0] || matrix->data.count != matrix->first.count * length)
        refuse_lengths(matrix);
    for (int64_t d = 0; d < matrix->first.count && !failed(matrix->err); d++)
        for (int64_t j = 0; j < MIN(length, matrix->sizes[1]); j++)
            if (offsets[d] <= j && offsets[d] > j - matrix->sizes[0])
                put_entry(matrix, j - offsets[d], j, d * length + j);
}

static const struct sparse_layout {
    const char *name, *first, *second;
    void (*visit)(foreign_matrix *matrix);
} layouts[] = {{"csc", "indptr", "indices", visit_columns},
               {"coo", "row", "col", visit_coordinates},
               {"coo", "coords", NULL, visit_coordinates},
               {"bsr", "indptr", "indices", visit_blocks},
               {"dia", "offsets", NULL, visit_diagonals}};

static array vector_in_memory(const source *from, void *items, int64_t count, item_kind kind)
{
    return (array){.present = true,
                   .file = {.path = from->file.path},
                   .rank = 1,
                   .sizes = {count},
                   .rows = count,
                   .width = 1,
                   .item = {.kind = kind, .size = 8},
                   .memory = items};
}

static void convert_to_rows(const npz_members *members, const struct sparse_layout *layout,
                            const int64_t sizes[2], source *from, error *err)
{
    if (sizes[0] > INT32_MAX) {
        fail(err, EASGD_ERR_INPUT, "%s has over %d rows, so it must be saved after tocsr()", from->file.path,
             INT32_MAX);
        return;
    }
    foreign_matrix matrix = {.path = from->file.path, .sizes = {sizes[0], sizes[1]}, .err = err};
    matrix.data = load_member(members, "data", ELEMENT_F64, err);
    matrix.first = load_member(members, layout->first, ELEMENT_I64, err);
    if (layout->second)
        matrix.second = load_member(members, layout->second, ELEMENT_I64, err);
    if (!failed(err) && (matrix.starts = allocate((size_t)sizes[0] + 2, sizeof(int64_t), err)))
        layout->visit(&matrix);
    for (int64_t i = 0; !failed(err) && i <= sizes[0]; i++)
        matrix.starts[i + 1] += matrix.starts[i];
    int64_t entries = failed(err) ? 0 : matrix.starts[sizes[0] + 1];
    matrix.columns = allocate((size_t)entries, sizeof(int64_t), err);
    matrix.values = allocate((size_t)entries, sizeof(double), err);
    if (!failed(err))
        layout->visit(&matrix);
    *(csr_arrays *)from->state =
        (csr_arrays){.data = vector_in_memory(from, matrix.values, entries, ITEM_FLOAT),
                     .indices = vector_in_memory(from, matrix.columns, entries, ITEM_SIGNED),
                     .pointers = vector_in_memory(from, matrix.starts, sizes[0] + 1, ITEM_SIGNED)};
    free(matrix.data.items);
    free(matrix.first.items);
    free(matrix.second.items);
}

static void open_rows(const npz_members *members, csr_arrays *matrix, error *err)
{
    array *parts[] = {&matrix->data, &matrix->indices, &matrix->pointers};
    static const char *const names[] = {"data", "indices", "indptr"};
    for (size_t k = 0; k < COUNT_OF(parts); k++) {
        if (!npz_open_array(members, names[k], false, parts[k], err) && parts[k]->rank != 1)
            fail(err, EASGD_ERR_INPUT, "%s: %s is not a vector", members->file->path, names[k]);
        require_numbers(parts[k], k > 0, err);
    }
}

/* Three arrays and a shape without a format are taken for CSR, as people save it by hand. */
static void read_layout_name(const npz_members *members, char name[8], error *err)
{
    array text = {0};
    snprintf(name, 8, "csr");
    if (npz_has(members, "format") && !npz_open_array(members, "format", false, &text, err)) {
        bool named = text.item.kind >= ITEM_UTF8 && text.rows == 1 && !array_code_strings(&text, err);
        snprintf(name, 8, "%s", named ? dictionary_text(&text.names, 0) : "");
    }
    array_free(&text);
}

easgd_status npz_sparse_open(const npz_members *members, source *from, error *err)
{
    char name[8];
    int64_t sizes[2] = {0};
    read_layout_name(members, name, err);
    loaded_array shape = load_member(members, "shape", ELEMENT_I64, err);
    if (shape.count == 2)
        memcpy(sizes, shape.items, sizeof sizes);
    else
        fail(err, EASGD_ERR_INPUT, "%s holds a sparse array of %lld axes, where a matrix should be",
             from->file.path, (long long)shape.count);
    free(shape.items);
    if (failed(err) || csr_check_shape(from, "the matrix", sizes, err) ||
        !(from->state = allocate(1, sizeof(csr_arrays), err)))
        return err->status;
    const struct sparse_layout *layout = layouts;
    while (layout < layouts + COUNT_OF(layouts) &&
           (strcmp(layout->name, name) != 0 || !npz_has(members, layout->first)))
        layout++;
    if (!strcmp(name, "csr"))
        open_rows(members, from->state, err);
    else if (layout < layouts + COUNT_OF(layouts))
        convert_to_rows(members, layout, sizes, from, err);
    else
        npz_refuse(members, "its sparse matrix is no whole CSR, CSC, COO, BSR or DIA one", "", err);
    return failed(err) ? err->status : csr_adopt(from, "the matrix", sizes, err);
}
