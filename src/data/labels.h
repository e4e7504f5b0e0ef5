/* Labels: deciding between classes and targets, and turning what a file says into a row's label. */
#pragma once

#include "base/logger.h"
#include "data/schema.h"
#include "data/tally.h"

enum {
    LABEL_UNSEEN = -1, /* in place of a class number */
    LABEL_TEXT_SIZE = 61,
};

/* A label as a file has it: a number, a text, both (such as "+1" or "true"), or neither if it is missing. */
typedef struct raw_label {
    double value;     /* NaN if it is no number */
    const char *text; /* NULL in a binary file */
    size_t length;
} raw_label;

/* Gives the label a value if the text is a number, true or false. */
raw_label label_from_text(const char *text, size_t length);

/* The number that a class stands for, or NaN. */
double class_value(const dictionary *classes, size_t k);

void labels_count(tally *seen, const raw_label *label, int64_t uses, error *err);

/* Sets the kind of the schema's labels, and its classes. `origin` names the labels in messages. */
easgd_status labels_decide(const tally *seen, label_kind wanted, const char *origin, const logger *logs,
                           schema *data_schema, error *err);

/* Whether they are targets, or classes that each have a value, as 3, 007 and true do. */
bool labels_are_numbers(const schema *data_schema);

/* Finds classes by value, so that 1, +1 and 1.0 are one. Starts zeroed. */
typedef struct label_map {
    const schema *data_schema;
    dictionary values; /* the bytes of a double, with its class in place of the uses */
    dictionary spellings;
} label_map;

easgd_status label_map_start(label_map *map, const schema *data_schema, error *err);

/* The class number or the target; NaN if the schema has no place for this label. */
double label_map_find(const label_map *map, const raw_label *label);

/* The rows in the tally whose label has no place in the schema, and one such label if there are any. */
int64_t label_map_count_unseen(const label_map *map, const tally *seen, char example[LABEL_TEXT_SIZE]);

/* Fails, saying why label_map_find found nothing for the label at this place in a file. */
easgd_status label_refuse(const label_map *map, const raw_label *label, const char *place, error *err);

/* Fails, saying why what a file has at this place is no weight. */
easgd_status weight_refuse(const raw_label *weight, const char *place, error *err);

void label_map_free(label_map *map);
