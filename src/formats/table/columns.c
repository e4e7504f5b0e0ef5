/* Matching a file's columns to the schema's, by name or else by position. */
#include "formats/table/columns.h"
#include "base/file.h"
#include "base/memory.h"
#include "data/decimal.h"
#include <math.h>
#include <strings.h>

static size_t number_in(const char *word)
{
    return *word && !word[strspn(word, "0123456789")] ? strtoul(word, NULL, 10) : 0;
}

/* The first name of a header may have lost what looked like the mark of a comment, or kept it. */
static bool same_name(const char *name, const char *word)
{
    return !strcasecmp(name, word) || !strcasecmp(name + (*name == '#'), word) ||
           (strspn(word, "#%") && !strcasecmp(name, word + strspn(word, "#% ")));
}

size_t table_find_column(const schema *data_schema, const char *word)
{
    size_t alike = NO_COLUMN, number = number_in(word);
    for (size_t j = data_schema->column_count; j--;) {
        if (!strcmp(data_schema->columns[j].name, word))
            return j;
        alike = same_name(data_schema->columns[j].name, word) ? j : alike;
    }
    return alike == NO_COLUMN && number && number <= data_schema->column_count ? number - 1 : alike;
}

bool table_column_is_listed(const schema *data_schema, size_t column, const text_list *words)
{
    for (size_t i = 0; i < words->count; i++)
        if ((same_name(data_schema->columns[column].name, words->items[i]) ||
             number_in(words->items[i]) == column + 1) &&
            table_find_column(data_schema, words->items[i]) == column)
            return true;
    return false;
}

static bool has_unnamed_start(const schema *data_schema)
{
    return data_schema->named_columns && !strcmp(data_schema->columns->name, "column 1");
}

static bool ends_in_id(const char *name)
{
    size_t length = strlen(name);
    return length >= 2 && !strcasecmp(name + length - 2, "id") &&
           (length == 2 || strchr("_ .-", name[length - 3]) ||
            (name[length - 2] == 'I' && name[length - 3] >= 'a'));
}

bool table_column_is_key(const schema *data_schema, size_t column)
{
    static const char *const names[] = {"index",     "row",       "rowid",      "rownames",
                                        "rownumber", "row.names", "Unnamed: 0", "#"};
    const char *name = data_schema->columns[column].name;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strcasecmp(name, names[i]))
            return true;
    return ends_in_id(name) || (!column && has_unnamed_start(data_schema));
}

bool table_column_is_identifier(const schema *data_schema, size_t column)
{
    static const char *const names[] = {"user",      "userid",  "uid",     "item",     "itemid",
                                        "iid",       "movie",   "movieid", "customer", "customerid",
                                        "productid", "storeid", "bookid"};
    const char *name = data_schema->columns[column].name;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strcasecmp(name, names[i]))
            return true;
    return ends_in_id(name);
}

bool table_names_identifiers(const schema *data_schema)
{
    size_t named = 0;
    for (size_t j = 0; j < data_schema->column_count; j++)
        named += data_schema->columns[j].role <= COLUMN_CATEGORY &&
                 table_column_is_identifier(data_schema, j) &&
                 strcasecmp(data_schema->columns[j].name, "id") != 0;
    return named >= 2;
}

/* Has the scan keep the numbers of the columns that may turn out to be identifiers. */
static void watch_identifiers(reading *rules)
{
    const schema *data_schema = &rules->data_schema;
    bool unnamed = rules->identifiers && !table_names_identifiers(data_schema);
    for (size_t j = 0; j < data_schema->column_count && !rules->exact; j++) {
        bool named = table_column_is_identifier(data_schema, j);
        rules->as_text[j] |= unnamed || named || table_column_is_key(data_schema, j);
    }
}

static size_t require_column(const char *path, const schema *data_schema, const char *option,
                             const char *word, error *err)
{
    size_t column = table_find_column(data_schema, word), nearest = 0, distance = SIZE_MAX;
    if (column != NO_COLUMN)
        return column;
    for (size_t j = 0; j < data_schema->column_count; j++)
        if (text_distance(word, data_schema->columns[j].name) < distance)
            distance = text_distance(word, data_schema->columns[nearest = j].name);
    if (data_schema->named_columns && !number_in(word))
        fail(err, EASGD_ERR_INPUT, "%s has no column '%s' for --%s; the nearest of its %zu is '%s'", path,
             word, option, data_schema->column_count, data_schema->columns[nearest].name);
    else
        fail(err, EASGD_ERR_INPUT, "%s has no column '%s' for --%s; give a number from 1 to %zu%s", path,
             word, option, data_schema->column_count,
             data_schema->named_columns ? "" : ", as it has no header");
    return NO_COLUMN;
}

/* The file's column of weights, by what the format, the option or a known schema calls it; or NO_COLUMN. A
 * number counts the columns of the files that it was given for. */
static size_t find_named_weights(const table_structure *structure, const reading *rules)
{
    const char *option = reading_weight_option(rules),
               *word = structure->weights_settled ? structure->weight_name : reading_weight_name(rules);
    if (!word)
        return NO_COLUMN;
    word = !option && *word == '/' ? file_name(word) : word;
    size_t column = text_list_find(&structure->names, word), number = number_in(word);
    for (size_t j = 0; j < structure->columns && column >= structure->columns; j++)
        column = same_name(structure->names.items[j], word) ? j : column;
    if (column < structure->columns)
        return column;
    return option && !rules->validating && number && number <= structure->columns ? number - 1 : NO_COLUMN;
}

static void choose_weights(const char *path, const table_structure *structure, reading *rules, error *err)
{
    const char *option = reading_weight_option(rules);
    size_t column = find_named_weights(structure, rules);
    if (column != NO_COLUMN)
        rules->data_schema.columns[column].role = COLUMN_WEIGHT;
    else if (option && !structure->weights_settled && !rules->borrowed_weights && !file_exists(option))
        require_column(path, &rules->data_schema, "weights", option, err);
}

/* The column of a row's label k, once those after it have theirs; or NO_COLUMN. */
static size_t choose_label(const char *path, const table_structure *structure, const reading *rules, size_t k,
                           error *err)
{
    const schema *data_schema = &rules->data_schema;
    const text_list *targets = &rules->options->target;
    if (structure->label_settled)
        return structure->labels[k];
    if (rules->need == NEED_NO_LABELS)
        return NO_COLUMN;
    if (rules->vector && structure->columns == structure->index_columns + 1)
        return k ? NO_COLUMN : structure->index_columns;
    if (rules->vector)
        return targets->count ? table_find_column(data_schema, targets->items[k]) : NO_COLUMN;
    if (reading_has_no_target(rules) && table_find_column(data_schema, "none") == NO_COLUMN)
        return NO_COLUMN;
    if (targets->count)
        return require_column(path, data_schema, "target", targets->items[k], err);
    size_t last = data_schema->column_count - 1;
    while (last && data_schema->columns[last].role != COLUMN_NUMBER)
        last--;
    return last > structure->index_columns || rules->need == NEED_LABELS ? last : NO_COLUMN;
}

static void choose_labels(const char *path, const table_structure *structure, reading *rules, error *err)
{
    schema *data_schema = &rules->data_schema;
    size_t count = structure->label_settled       ? structure->label_count
                   : rules->options->target.count ? rules->options->target.count
                                                  : label_count(data_schema->layout);
    for (size_t k = count; k-- && !failed(err);) {
        size_t j = choose_label(path, structure, rules, k, err);
        if (j == NO_COLUMN)
            continue;
        schema_column *column = &data_schema->columns[j];
        if (column->role == COLUMN_LABEL)
            fail(err, EASGD_ERR_INPUT, "%s: --target names the column '%s' twice", path, column->name);
        if (column->role == COLUMN_WEIGHT)
            fail(err, EASGD_ERR_INPUT, "%s: the column '%s' cannot be both a label and the weights", path,
                 column->name);
        column->role = COLUMN_LABEL;
        column->target = k;
    }
    size_t chosen = schema_count_columns(data_schema, COLUMN_LABEL);
    if (chosen && chosen < count)
        fail(err, EASGD_ERR_INPUT, "%s has only %zu of the %zu columns that --target names", path, chosen,
             count);
    for (size_t j = 0; rules->vector && chosen && j < data_schema->column_count; j++)
        if (data_schema->columns[j].role != COLUMN_LABEL)
            data_schema->columns[j].role = COLUMN_DROPPED;
}

/* Every column starts as a number, which the scan may revise. */
static void create_columns(const char *path, const table_structure *structure, reading *rules, error *err)
{
    schema *data_schema = &rules->data_schema;
    const settings *options = rules->options;
    data_schema->named_columns = structure->has_header;
    for (size_t j = 0;
         j < structure->columns && schema_add_column(data_schema, structure->names.items[j], err); j++) {
        data_schema->columns[j].fill = NAN;
        bool unwanted =
            j < structure->index_columns && !table_column_is_listed(data_schema, j, &options->categorical);
        data_schema->columns[j].role = unwanted ? COLUMN_DROPPED : COLUMN_NUMBER;
    }
    rules->as_text = allocate(structure->columns, sizeof *rules->as_text, err);
    rules->date_watches = allocate(structure->columns, sizeof *rules->date_watches, err);
    rules->many_levels = allocate(structure->columns, sizeof *rules->many_levels, err);
    for (size_t i = 0, j; !rules->vector && i < options->ignore.count && !failed(err); i++)
        if ((j = require_column(path, data_schema, "ignore", options->ignore.items[i], err)) != NO_COLUMN)
            data_schema->columns[j].role = COLUMN_DROPPED;
    for (size_t i = 0, j; !rules->vector && i < options->categorical.count && !failed(err); i++)
        if ((j = require_column(path, data_schema, "categorical", options->categorical.items[i], err)) !=
            NO_COLUMN)
            rules->as_text[j] = rules->many_levels[j] = true;
    for (size_t i = 0, j; !rules->vector && i < options->numeric.count && !failed(err); i++)
        if ((j = require_column(path, data_schema, "numeric", options->numeric.items[i], err)) != NO_COLUMN)
            data_schema->columns[j].role = COLUMN_NUMBER;
    for (size_t i = 0; !rules->vector && i < options->date.count && !failed(err); i++)
        require_column(path, data_schema, "date", options->date.items[i], err);
    rules->label_named = options->has.target || structure->label_settled;
    if (!failed(err))
        choose_weights(path, structure, rules, err);
    if (!failed(err))
        choose_labels(path, structure, rules, err);
    if (!failed(err))
        watch_identifiers(rules);
}

/* For a schema that came from arrays, the table has the features in order, and perhaps the labels and a named
 * column of weights. */
static void improvise_columns(const char *path, const table_structure *structure, reading *rules, error *err)
{
    schema *data_schema = &rules->data_schema;
    size_t width = data_schema->width, columns = structure->columns - structure->index_columns;
    columns -= find_named_weights(structure, rules) != NO_COLUMN;
    if (columns != width && columns != width + label_count(data_schema->layout)) {
        fail(err, EASGD_ERR_INPUT, "%s has %zu columns, but the model takes %zu features", path, columns,
             width);
        return;
    }
    label_need need = rules->need;
    rules->need = columns == width ? NEED_NO_LABELS : NEED_LABELS;
    create_columns(path, structure, rules, err);
    rules->need = need;
    schema_number_features(data_schema);
    if (data_schema->width != width)
        fail(err, EASGD_ERR_INPUT, "%s has %zu columns of features, but the model takes %zu", path,
             data_schema->width, width);
}

/* Whether a file that has so many columns fewer than the schema is without the weights. */
static bool lacks_weights(const char *path, size_t absent, const reading *rules, error *err)
{
    size_t labels = schema_count_columns(&rules->data_schema, COLUMN_LABEL);
    if (!schema_count_columns(&rules->data_schema, COLUMN_WEIGHT))
        return false;
    if (absent != 1 || labels != 1)
        return absent == 1 || absent == labels + 1;
    if (rules->need != NEED_LABELS && rules->need != NEED_NO_LABELS)
        fail(err, EASGD_ERR_INPUT,
             "%s may lack either the weights or the label of the earlier table; give it a header", path);
    return rules->need == NEED_LABELS;
}

/* The file's first `skipped` columns are not the schema's. */
static void match_by_position(const char *path, const table_structure *structure, size_t skipped,
                              const reading *rules, size_t *places, error *err)
{
    const schema *data_schema = &rules->data_schema;
    size_t count = 0;
    if (has_unnamed_start(data_schema) && data_schema->columns->role == COLUMN_DROPPED &&
        structure->columns + 1 == data_schema->column_count)
        fail(err, EASGD_ERR_INPUT,
             "%s may lack either the row numbers or the label of the earlier table; give it a header", path);
    while (count < skipped)
        places[count++] = NO_COLUMN;
    size_t absent = data_schema->column_count - (structure->columns - skipped);
    bool unweighted = lacks_weights(path, absent, rules, err), unlabelled = absent != (size_t)unweighted;
    for (size_t j = 0; j < data_schema->column_count; j++)
        if (!(unlabelled && data_schema->columns[j].role == COLUMN_LABEL) &&
            !(unweighted && data_schema->columns[j].role == COLUMN_WEIGHT)) {
            if (count < structure->columns)
                places[count] = j;
            count++;
        }
    if (count != structure->columns)
        fail(err, EASGD_ERR_INPUT,
             "%s has %zu columns, but %s %zu, and without a header in both they are "
             "matched by position",
             path, structure->columns - skipped,
             rules->known ? "the training data had" : "the first file has", data_schema->column_count);
}

/* The name in lower case, with blanks, dots and dashes as underscores. */
static char *fold_name(const char *name, error *err)
{
    char *folded = text_format(err, "%s", name);
    for (char *at = folded; at && *at; at++)
        *at = (char)(*at >= 'A' && *at <= 'Z' ? *at | 0x20 : strchr(" .-", *at) ? '_' : *at);
    return folded;
}

/* Matches the columns that are still free on both sides, by their exact or their folded names. */
static void match_names(const table_structure *structure, const reading *rules, bool folding, size_t *places,
                        bool *matched, error *err)
{
    const schema *data_schema = &rules->data_schema;
    const text_list *targets = &rules->options->target;
    bool renaming = folding && targets->count == schema_count_columns(data_schema, COLUMN_LABEL);
    dictionary free_names = {0}; /* with the file's column in place of the uses */
    for (size_t j = 0; j < structure->columns && !failed(err); j++) {
        char *name = folding ? fold_name(structure->names.items[j], err)
                             : text_format(err, "%s", structure->names.items[j]);
        if (name && places[j] == NO_COLUMN && dictionary_find(&free_names, name, strlen(name)) < 0)
            dictionary_add(&free_names, name, strlen(name), (int64_t)j, err);
        free(name);
    }
    for (size_t j = 0; j < data_schema->column_count && !failed(err); j++) {
        const schema_column *column = &data_schema->columns[j];
        bool renamed = renaming && column->role == COLUMN_LABEL;
        const char *wanted = renamed ? targets->items[column->target] : column->name;
        char *name = folding ? fold_name(wanted, err) : text_format(err, "%s", wanted);
        int64_t found = name && !matched[j] ? dictionary_find(&free_names, name, strlen(name)) : -1;
        if (found >= 0 && places[free_names.words[found].uses] == NO_COLUMN) {
            places[free_names.words[found].uses] = j;
            matched[j] = true;
        }
        free(name);
    }
    dictionary_free(&free_names);
}

static void match_by_name(const char *path, const table_structure *structure, const reading *rules,
                          size_t *places, error *err)
{
    const schema *data_schema = &rules->data_schema;
    bool *matched = allocate(data_schema->column_count, sizeof *matched, err);
    for (size_t j = 0; j < structure->columns; j++)
        places[j] = NO_COLUMN;
    match_names(structure, rules, false, places, matched, err);
    match_names(structure, rules, true, places, matched, err);
    for (size_t j = 0; j < data_schema->column_count && !failed(err); j++)
        if (!matched[j] && data_schema->columns[j].role <= COLUMN_CATEGORY)
            fail(err, EASGD_ERR_INPUT, "%s has no column '%s', which %s", path, data_schema->columns[j].name,
                 rules->known ? "the model needs" : "the first file has");
    for (size_t j = 0; j < structure->columns && !rules->known && !failed(err); j++)
        if (places[j] == NO_COLUMN)
            fail(err, EASGD_ERR_INPUT, "%s has a column '%s', which the first file lacks", path,
                 structure->names.items[j]);
    free(matched);
}

easgd_status table_match_columns(const char *path, const table_structure *structure, reading *rules,
                                 size_t *places, error *err)
{
    bool first = !rules->data_schema.column_count;
    if (first)
        (rules->known ? improvise_columns : create_columns)(path, structure, rules, err);
    if (failed(err))
        return err->status;
    if (!first && structure->has_header && rules->data_schema.named_columns)
        match_by_name(path, structure, rules, places, err);
    else
        match_by_position(path, structure, first ? 0 : structure->index_columns, rules, places, err);
    return err->status;
}

size_t table_match_weights(const char *path, const table_structure *structure, const reading *rules,
                           const size_t *places, error *err)
{
    const schema *data_schema = &rules->data_schema;
    const char *option = reading_weight_option(rules);
    if (structure->weights_settled || !reading_weight_name(rules))
        return NO_COLUMN;
    for (size_t j = 0; j < structure->columns; j++)
        if (places[j] != NO_COLUMN && data_schema->columns[places[j]].role == COLUMN_WEIGHT &&
            (!option || rules->borrowed_weights || table_find_column(data_schema, option) == places[j]))
            return j;
    size_t column = rules->known ? find_named_weights(structure, rules) : NO_COLUMN;
    if (column == NO_COLUMN || places[column] == NO_COLUMN ||
        data_schema->columns[places[column]].role > COLUMN_LABEL)
        return column;
    if (option)
        fail(err, EASGD_ERR_INPUT,
             "%s: the column '%s' is a feature or a label of the model, so it cannot be "
             "the weights",
             path, structure->names.items[column]);
    return NO_COLUMN;
}
