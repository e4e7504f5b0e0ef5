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
