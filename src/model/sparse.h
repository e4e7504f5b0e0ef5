/* Linear, logistic and softmax regression on CSR rows. A step costs its non-zeros, whatever the width. */
#pragma once

#include "model/model.h"

/* Without `charges`, the optimizer's L2 applies to all weights, a few steps late. With them it does not, and
 * each stored entry of feature j adds charges[j] times that feature's weights to its row's gradient. They are
 * copied. */
easgd_status sparse_create(const model_spec *spec, const double *charges, model **out, error *err);

/* For scoring many entries at one x. Until sparse_unfold, model_evaluate goes by a copy of x with the
 * features' factors multiplied in, which halves its cache misses. Does nothing to another kind of model, or
 * if that would not repay the copy. */
void sparse_fold(model *base, const void *x, double entries);
void sparse_unfold(model *base);
