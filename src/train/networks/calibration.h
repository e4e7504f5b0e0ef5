/* Scales a network's last layer to its held-out rows. */
#pragma once

#include "train/fitting.h"

/* Draws the network's scores toward those of the best constant, by as much as the held-out rows ask. */
void calibrate_scores(fitting *fit, void *x, error *err);
