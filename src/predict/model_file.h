/* A model's place in a run file. */
#pragma once

#include "predict/model_config.h"
#include "runfile/archive.h"

/* The text of /model/schema, which the caller frees. */
char *model_config_text(const model_config *config, error *err);

/* Puts that text in a run file, with /model/layout and any scaling that is too long for the text. */
void model_config_store(const model_config *config, const char *text, archive *file, error *err);

/* Reads the model of a run. *stored gets its parameters, in the order of the file, for the caller to free. */
easgd_status model_config_load(const char *path, model_config *out, double **stored, error *err);

/* A new array of those parameters as the model has them in memory. Free it after a failure too. */
void *model_place_parameters(const model *net, const double *stored, error *err);

/* The sizes of a parameter in /model/layout. Returns how many there are. */
size_t model_parameter_shape(const parameter *each, size_t sizes[4]);

/* A new list with the scaling of each target; empty for classes. */
json_t *model_targets_to_json(const model_config *config);
