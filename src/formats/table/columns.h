/* A table's columns and the schema's: matching the two, and deciding what each column is. */
#pragma once

#include "formats/table/structure.h"

#define NO_COLUMN SIZE_MAX

/* Legacy reading drops a column of text with more values. */
enum { MODERATE_LEVELS = 1000 };

/* Sets places[j] to the schema's column for the file's column j, or to NO_COLUMN. The first table of a
 * dataset gives the schema its columns. */
easgd_status table_match_columns(const char *path, const table_structure *structure, reading *rules,
                                 size_t *places, error *err);

/* After that, the file's column of weights; or NO_COLUMN. */
size_t table_match_weights(const char *path, const table_structure *structure, const reading *rules,
                           const size_t *places, error *err);

/* The `decide` of the format. */
easgd_status table_decide(reading *rules, const scan_result *found, bool *again, error *err);

easgd_status table_refuse_encoding(const schema_column *column, error *err);

/* By exact name, then in any letter case, then by 1-based number; or NO_COLUMN. */
size_t table_find_column(const schema *data_schema, const char *word);

/* Whether one of the words that the user gave, names or 1-based numbers, picks this column. */
bool table_column_is_listed(const schema *data_schema, size_t column, const text_list *words);

/* Whether it is named as the identifiers of things are: user_id, movieId, item. */
bool table_column_is_identifier(const schema *data_schema, size_t column);

/* Whether two columns that may become features are. Beside one "user", a "song" may well be another. */
bool table_names_identifiers(const schema *data_schema);

/* Whether the column is named as keys and row numbers are. */
bool table_column_is_key(const schema *data_schema, size_t column);
