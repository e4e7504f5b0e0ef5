/* Finds which augmentations leave the images' classes as they are. */
#pragma once

#include "train/problem.h"

/* Collective. Chooses the option augment. The settings have their batch, length and learning rate. */
void probe_augmentation(const comm *world, problem *prepared, settings *s, error *err);
