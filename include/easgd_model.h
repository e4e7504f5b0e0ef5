/* libeasgd_model: predict with the model of a run file, and read that file. It needs no MPI.
 *
 * A function that returns int gives 0 or an easgd_status, and easgd_model_message then says why. A handle
 * that is NULL or was freed is such a failure; a function that returns a size or a text then gives 0 or NULL.
 * Any number of threads may use one model at once, and each computes on its own core. */
#ifndef EASGD_MODEL_H
#define EASGD_MODEL_H

#include "easgd_status.h"
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum easgd_type { EASGD_FLOAT64 = 0, EASGD_FLOAT32 = 1, EASGD_UINT8 = 2 } easgd_type;

/* Rows of finite numbers: dense and row-major, or CSR. Start it zeroed. */
typedef struct easgd_matrix {
    size_t rows, columns;
    easgd_type type;        /* of values */
    const void *values;     /* dense: rows x columns; CSR: one for each entry */
    const int64_t *starts;  /* CSR: row i has the entries from starts[i] up to starts[i + 1]. NULL if dense */
    const int32_t *indices; /* CSR: each entry's column, from 0 and rising within a row */
} easgd_matrix;

EASGD_API const char *easgd_version(void);

/* Why this thread's last failed call of this header failed. */
EASGD_API const char *easgd_model_message(void);

/* ---- Models ---- */

typedef struct easgd_model easgd_model;

/* The file is not needed afterwards. */
EASGD_API int easgd_model_load(const char *run, easgd_model **out);

/* NULL is allowed. */
EASGD_API void easgd_model_free(easgd_model *model);

/* Features in a row. A category of a table has one for each of its levels, and one more if rare ones were
 * pooled; at most one of them is 1. A number that had missing cells in training is followed by an indicator,
 * which is 1 for a missing cell. Where levels are many, give the rows as CSR. */
EASGD_API size_t easgd_model_inputs(const easgd_model *model);

/* Numbers that a row gives: one for each target, or the probability of each class, even of two. */
EASGD_API size_t easgd_model_outputs(const easgd_model *model);

/* 0 for a model of targets. */
EASGD_API size_t easgd_model_classes(const easgd_model *model);

/* UTF-8, valid while the model is. An output is named by its class or its target. Inputs are "age", "age is
 * missing", "island=Biscoe" and "island is other" for a table, and otherwise "x1", "x2"... */
EASGD_API const char *easgd_model_input_name(easgd_model *model, size_t input);
EASGD_API const char *easgd_model_output_name(const easgd_model *model, size_t output);

/* For a model of a table: the input that takes a column's number, with a NULL `level`, or that is 1 for this
 * level of a category. The level "" is that of a missing cell, of a number too. A level that the model lacks
 * has the input of the pooled ones. Dates have several inputs, and this is the first. -1 if there is none. */
EASGD_API int64_t easgd_model_find_input(const easgd_model *model, const char *column, const char *level);

/* Writes the inputs of a column of dates, from one text for each row, such as "2020-01-31 13:30"; NULL or ""
 * is a missing date. They start at `out` for the first row, and `stride` values further on for each later
 * one. So for the x of easgd_model_predict, give x plus the column's first input, and the number of inputs.
 */
EASGD_API int easgd_model_encode_dates(const easgd_model *model, const char *column, size_t rows,
                                       const char *const *dates, double *out, size_t stride);

/* x is rows x inputs and out is rows x outputs, both row-major and in the user's units. */
EASGD_API int easgd_model_predict(easgd_model *model, size_t rows, const double *x, double *out);
EASGD_API int easgd_model_predict_float(easgd_model *model, size_t rows, const float *x, float *out);

/* The same for any matrix, whatever kind the model was trained on. `classes` gets the number, from 0, of each
 * row's most probable class. Either of `out` and `classes` may be NULL. */
EASGD_API int easgd_model_predict_matrix(easgd_model *model, const easgd_matrix *x, double *out,
                                         int64_t *classes);

/* Writes x as the model that easgd_model_description describes takes it: dense, rows x its `inputs`. If its
 * schema is `coded`, a category is one number: the place of its level, or the count of levels for any other.
 */
EASGD_API int easgd_model_encode(easgd_model *model, const easgd_matrix *x, double *out);

/* All that it takes to compute the model elsewhere, as a JSON object that is valid while the model is:
 *
 *   name, precision   such as "mlp"; "float32" or "float64"
 *   loss              "squared", "huber", "poisson", "logistic" or "softmax"
 *   inputs, scores    values in an encoded row, and the last layer's width: 1 for "logistic", the second
 * class's shape             [height, width, channels] of a row; `channels_first` if the rows have them so
 *   activation        "relu", "silu", "tanh" or "gelu", which is the approximation by tanh
 *   targets           for each: shift, factor, logarithmic, floor. A score s predicts s / factor + shift,
 *                     or e to that power if logarithmic; otherwise at least `floor`, if that is above 0
 *   classes           their names
 *   schema            the columns of a table, with their levels and fills, as /model/schema has them
 *   layers            in order. Each has `kind`; `in` and `out` as [height, width, channels], with the
 *                     channels last; `activates`, if the activation follows it; and `parameters`, from a
 *                     role to the name of an array. The kinds are:
 *
 *   dense             weights [out, in], on the flattened input; biases
 *   conv              weights [out, height, width, in]; perhaps biases; size and stride as [down, across];
 *                     pads of zeros as [top, left, bottom, right]
 *   max_pool          size and stride; what does not fill a window is left out
 *   average_pool      the same
 *   batch_norm        scales, offsets, means, variances; epsilon
 *   layer_norm        over each pixel's channels: scales, offsets; epsilon
 *   dropout           does nothing in prediction
 *   branch, join      a join adds the values that the last branch before it was given */
EASGD_API const char *easgd_model_description(easgd_model *model);

/* A row-major array that belongs to its model or run. */
typedef struct easgd_array {
    size_t rank, sizes[4];
    const double *values;
} easgd_array;

/* One that the description names, such as "dense1.weights"; or "shift" or "factor": the first layer gets
 * input j as (x[j] - shift[j]) * factor[j]. */
EASGD_API int easgd_model_array(easgd_model *model, const char *name, easgd_array *out);

/* ---- Run files, of any command. ---- */

typedef struct easgd_run easgd_run;

/* It stays as it was when it was opened, even if its job goes on. */
EASGD_API int easgd_run_open(const char *path, easgd_run **out);

/* NULL is allowed. */
EASGD_API void easgd_run_close(easgd_run *run);

/* A JSON object: the root's attributes, such as status and command; `settings`; `summary`; and `arrays`, a
 * list of the paths of all its datasets of numbers, such as "/center/train_loss" and "/solution". */
EASGD_API const char *easgd_run_description(const easgd_run *run);

/* The values are valid while the run is. */
EASGD_API int easgd_run_array(easgd_run *run, const char *path, easgd_array *out);

#ifdef __cplusplus
}
#endif

#endif
