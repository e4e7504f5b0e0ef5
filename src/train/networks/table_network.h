/* The default network for tables: its layers, its scaling and how it is trained. docs/defaults.md has the
 * reasons. */
#pragma once

#include "dataset/dataset.h"
#include "predict/model_config.h"

/* Whether the rows are separate columns, for all that their schema tells. */
bool table_has_columns(const schema *columns);

/* And whether the network suits them, once they are measured. */
bool table_network_suits(const schema *columns, const statistics *facts);

/* The members of its ensemble, for so many training rows. */
int64_t table_network_members(int64_t rows);

/* As for --layers. */
void table_network_layers(const model_config *config, const statistics *facts, char *out, size_t size);

/* AdamW's, for any network that starts with an embedding. */
double table_network_learning_rate(const statistics *facts, int workers);

/* Whether such a network has waves or members, and so suits these. Any other needs more steps, and a penalty
 * could close the gate of a column before the layers have found what it is for. */
bool table_network_learns_quickly(const network_plan *plan);
double table_network_gate_l1(const statistics *facts);
int64_t table_network_batch(const statistics *facts, int workers);
double table_network_epochs(const statistics *facts);

/* Collective. Changes the standardised config's scaling to one that outliers do not set, and leaves codes as
 * they are. */
void table_network_scale(const comm *world, dataset *data, bool standardises, model_config *config,
                         error *err);

/* Zeroes the starting vectors of the levels that training will seldom or never meet. */
void table_network_start(const model_config *config, double *stored);
