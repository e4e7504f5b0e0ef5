/* Chooses the model, and how it is fitted, from what one pass over the data found. */
#pragma once

#include "dataset/dataset.h"
#include "predict/model_config.h"

/* What the labels must be for the model that was asked for, if one was. */
label_kind architecture_labels(const settings *s);

/* Makes the settings name the model of an earlier run, and refuses another. */
easgd_status architecture_follow(settings *s, const model_config *earlier, error *err);

/* Chooses model, hidden, optimizer and precondition, and fills in the blueprint but for its scaling. Its type
 * is the option `precision` if there is one, and otherwise the least that the data's magnitudes need. */
easgd_status architecture_choose(settings *s, const dataset *data, model_config *out, error *err);
