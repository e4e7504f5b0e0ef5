/* Points a user whose table has only identifiers to the model for those. */
#pragma once

#include "dataset/dataset.h"

/* Not collective. Says nothing of any other data. */
void factors_advise(dataset *data, const logger *logs);
