/* A summary of data files, with or without labels. */
#pragma once

#include "dataset/dataset.h"

/* Reads all the rows, on this rank alone. A new object, or NULL with err set:
 *
 *   format, type         "HDF5", "table", "LIBSVM"...; "uint8", "float32" or "float64"
 *   files, rows, features, entries, sparse
 *   minimum, maximum, mean   over all values, the zeros of sparse rows included
 *   labels               "classes", "targets" or "none"
 *   label                its column or dataset, if it has a name
 *   axes                 of a row, if the schema has them
 *   classes              [{name, rows}], with the sum of their `weight` if they have any
 *   label_mean, label_deviation   of one target, with each row counted by its weight
 *   targets              of several: [{name, mean, deviation}]
 *   weights, weight_minimum, weight_maximum, weight_mean   their name, and figures of the labelled rows
 *   columns              of a table: [{name, role, mean and deviation or levels}]; a role is "number",
 *                        "category", "label", "weight" or "dropped"
 *   notes                lines for people, on what was decided and why
 *
 * An HDF5 file that needs --x has only format, notes and datasets: [{name, rows, features, sparse}]. */
json_t *data_describe(const text_list *paths, const settings *options, error *err);
