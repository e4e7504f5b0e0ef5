/* Adam (Kingma and Ba, 2015), and with decoupled weight decay AdamW (Loshchilov and Hutter, 2019). */
#include "kernel/adam.h"

const update_rule VARIANT(rule_adam) = {RULE_LOOPS, .usual = {.beta1 = 0.9, .beta2 = 0.999, .epsilon = 1e-8},
                                        .adaptive = true, .corrects_bias = true};
const update_rule VARIANT(rule_adamw) = {
    RULE_LOOPS, .usual = {.beta1 = 0.9, .beta2 = 0.999, .epsilon = 1e-8, .weight_decay = 0.01},
    .adaptive = true, .corrects_bias = true};
