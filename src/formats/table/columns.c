/* Matching a file's columns to the schema's, by name or else by position. */
#include "formats/table/columns.h"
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

bool table_column_is_key(const schema *data_schema, size_t column)
{
    static const char *const names[] = {"id",        "index",     "row",        "rowid", "rownames",
                                        "rownumber", "row.names", "Unnamed: 0", "#"};
    const char *name = data_schema->columns[column].name;
    size_t length = strlen(name);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strcasecmp(name, names[i]))
            return true;
    if (length > 2 && !strcasecmp(name + length - 2, "id"))
        return strchr("_ .-", name[length - 3]) || (name[length - 2] == 'I' && name[length - 3] >= 'a');
    return !column && has_unnamed_start(data_schema);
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

static size_t choose_label(const char *path, const table_structure *structure, const reading *rules,
                           error *err)
{
    const schema *data_schema = &rules->data_schema;
    const settings *options = rules->options;
    if (structure->label_settled)
        return structure->label;
    if (rules->vector && structure->columns == structure->index_columns + 1)
        return structure->index_columns;
    if (rules->vector)
        return options->has.target ? table_find_column(data_schema, options->target) : NO_COLUMN;
    if (rules->need == NEED_NO_LABELS || (options->has.target && !strcmp(options->target, "none") &&
                                          table_find_column(data_schema, "none") == NO_COLUMN))
        return NO_COLUMN;
    if (options->has.target)
        return require_column(path, data_schema, "target", options->target, err);
    size_t last = data_schema->column_count - 1;
    while (last && data_schema->columns[last].role == COLUMN_DROPPED)
        last--;
    return last > structure->index_columns || rules->need == NEED_LABELS ? last : NO_COLUMN;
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
    for (size_t i = 0, j; !rules->vector && i < options->ignore.count && !failed(err); i++)
        if ((j = require_column(path, data_schema, "ignore", options->ignore.items[i], err)) != NO_COLUMN)
            data_schema->columns[j].role = COLUMN_DROPPED;
    for (size_t i = 0, j; !rules->vector && i < options->categorical.count && !failed(err); i++)
        if ((j = require_column(path, data_schema, "categorical", options->categorical.items[i], err)) !=
            NO_COLUMN)
            rules->as_text[j] = true;
    for (size_t i = 0, j; !rules->vector && i < options->numeric.count && !failed(err); i++)
        if ((j = require_column(path, data_schema, "numeric", options->numeric.items[i], err)) != NO_COLUMN)
            data_schema->columns[j].role = COLUMN_NUMBER;
    rules->label_named = options->has.target || structure->label_settled;
    size_t label = failed(err) ? NO_COLUMN : choose_label(path, structure, rules, err);
    for (size_t j = 0; j < data_schema->column_count && !failed(err); j++) {
        rules->as_text[j] |= !rules->exact && table_column_is_key(data_schema, j);
        if (label != NO_COLUMN && (j == label || rules->vector))
            data_schema->columns[j].role = j == label ? COLUMN_LABEL : COLUMN_DROPPED;
    }
}

/* For a schema that came from arrays, the table has the features in order, and perhaps the label. */
static void improvise_columns(const char *path, const table_structure *structure, reading *rules, error *err)
{
    schema *data_schema = &rules->data_schema;
    size_t width = data_schema->width, columns = structure->columns - structure->index_columns;
    if (columns != width && columns != width + 1) {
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
    for (size_t j = 0; j < data_schema->column_count; j++)
        if (structure->columns - skipped == data_schema->column_count ||
            data_schema->columns[j].role != COLUMN_LABEL) {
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
    dictionary free_names = {0}; /* with the file's column in place of the uses */
    for (size_t j = 0; j < structure->columns && !failed(err); j++) {
        char *name = folding ? fold_name(structure->names.items[j], err)
                             : text_format(err, "%s", structure->names.items[j]);
        if (name && places[j] == NO_COLUMN && dictionary_find(&free_names, name, strlen(name)) < 0)
            dictionary_add(&free_names, name, strlen(name), (int64_t)j, err);
        free(name);
    }
    for (size_t j = 0; j < data_schema->column_count && !failed(err); j++) {
        bool renamed = folding && data_schema->columns[j].role == COLUMN_LABEL && rules->options->has.target;
        const char *wanted = renamed ? rules->options->target : data_schema->columns[j].name;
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
