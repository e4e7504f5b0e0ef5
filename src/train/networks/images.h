/* Rows as images or signals: their shape, and the convolutional network that suits it. */
#pragma once

#include "data/schema.h"
#include "model/plan.h"
#include "options/option.h"

/* Sets the request's image and channels_first, by `given` unless that is NULL, or else by the data's own
 * axes. `list` has the layers that were asked for; with `convolves` but no layers, they are yet to be chosen.
 * Refuses rows that have no shape where one is needed. */
easgd_status images_find_shape(const count_list *given, const schema *columns, const layer_list *list,
                               bool convolves, network_request *request, error *err);

/* Writes them as for --layers. */
void images_choose_layers(volume image, int64_t rows, bool has_targets, char *out, size_t size);
