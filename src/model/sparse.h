/* Linear, logistic and softmax regression on CSR rows. A step costs its non-zeros, whatever the width. */
#pragma once

#include "model/model.h"

/* Without `charges`, the optimizer's L2 applies to all weights, a few steps late. With them it does not, and
 * each stored entry of feature j adds charges[j] times that feature's weights to its row's gradient. They are
 * copied. */
easgd_status sparse_create(const model_spec *spec, const double *charges, model **out, error *err);
