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

size_t table_find_column(const schema *layout, const char *word)
{
    size_t alike = NO_COLUMN, number = number_in(word);
    for (size_t j = layout->column_count; j--;) {
        if (!strcmp(layout->columns[j].name, word))
            return j;
        alike = same_name(layout->columns[j].name, word) ? j : alike;
    }
    return alike == NO_COLUMN && number && number <= layout->column_count ? number - 1 : alike;
}

bool table_column_is_listed(const schema *layout, size_t column, const text_list *words)
{
    for (size_t i = 0; i < words->count; i++)
        if ((same_name(layout->columns[column].name, words->items[i]) ||
             number_in(words->items[i]) == column + 1) &&
            table_find_column(layout, words->items[i]) == column)
            return true;
    return false;
}

static bool has_unnamed_start(const schema *layout)
{
    return layout->named_columns && !strcmp(layout->columns->name, "column 1");
}

bool table_column_is_key(const schema *layout, size_t column)
{
    static const char *const names[] = {"id",        "index",     "row",        "rowid", "rownames",
                                        "rownumber", "row.names", "Unnamed: 0", "#"};
    const char *name = layout->columns[column].name;
    size_t length = strlen(name);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strcasecmp(name, names[i]))
            return true;
    if (length > 2 && !strcasecmp(name + length - 2, "id"))
        return strchr("_ .-", name[length - 3]) || (name[length - 2] == 'I' && name[length - 3] >= 'a');
    return !column && has_unnamed_start(layout);
}

static size_t require_column(const char *path, const schema *layout, const char *option, const char *word,
                             error *err)
{
    size_t column = table_find_column(layout, word), nearest = 0, distance = SIZE_MAX;
    if (column != NO_COLUMN)
        return column;
    for (size_t j = 0; j < layout->column_count; j++)
        if (text_distance(word, layout->columns[j].name) < distance)
            distance = text_distance(word, layout->columns[nearest = j].name);
    if (layout->named_columns && !number_in(word))
        fail(err, EASGD_ERR_INPUT, "%s has no column '%s' for --%s; the nearest of its %zu is '%s'", path,
             word, option, layout->column_count, layout->columns[nearest].name);
    else
        fail(err, EASGD_ERR_INPUT, "%s has no column '%s' for --%s; give a number from 1 to %zu%s", path,
             word, option, layout->column_count, layout->named_columns ? "" : ", as it has no header");
    return NO_COLUMN;
}

static size_t choose_label(const char *path, const table_shape *shape, const reading *rules, error *err)
{
    const schema *layout = &rules->layout;
    const settings *options = rules->options;
    if (shape->label_settled)
        return shape->label;
    if (rules->vector && shape->columns == shape->index_columns + 1)
        return shape->index_columns;
    if (rules->vector)
        return options->has.target ? table_find_column(layout, options->target) : NO_COLUMN;
    if (rules->need == NEED_NO_LABELS || (options->has.target && !strcmp(options->target, "none") &&
                                          table_find_column(layout, "none") == NO_COLUMN))
        return NO_COLUMN;
    if (options->has.target)
        return require_column(path, layout, "target", options->target, err);
    size_t last = layout->column_count - 1;
    while (last && layout->columns[last].role == COLUMN_DROPPED)
        last--;
    return last > shape->index_columns || rules->need == NEED_LABELS ? last : NO_COLUMN;
}

/* Every column starts as a number, which the survey may revise. */
static void create_columns(const char *path, const table_shape *shape, reading *rules, error *err)
{
    schema *layout = &rules->layout;
    const settings *options = rules->options;
    layout->named_columns = shape->has_header;
    for (size_t j = 0; j < shape->columns && schema_add_column(layout, shape->names.items[j], err); j++) {
        layout->columns[j].fill = NAN;
        bool unwanted = j < shape->index_columns && !table_column_is_listed(layout, j, &options->categorical);
        layout->columns[j].role = unwanted ? COLUMN_DROPPED : COLUMN_NUMBER;
    }
    rules->as_text = allocate(shape->columns, sizeof *rules->as_text, err);
    for (size_t i = 0, j; !rules->vector && i < options->ignore.count && !failed(err); i++)
        if ((j = require_column(path, layout, "ignore", options->ignore.items[i], err)) != NO_COLUMN)
            layout->columns[j].role = COLUMN_DROPPED;
    for (size_t i = 0, j; !rules->vector && i < options->categorical.count && !failed(err); i++)
        if ((j = require_column(path, layout, "categorical", options->categorical.items[i], err)) !=
            NO_COLUMN)
            rules->as_text[j] = true;
    for (size_t i = 0, j; !rules->vector && i < options->numeric.count && !failed(err); i++)
        if ((j = require_column(path, layout, "numeric", options->numeric.items[i], err)) != NO_COLUMN)
            layout->columns[j].role = COLUMN_NUMBER;
    rules->label_named = options->has.target || shape->label_settled;
    size_t label = failed(err) ? NO_COLUMN : choose_label(path, shape, rules, err);
    for (size_t j = 0; j < layout->column_count && !failed(err); j++) {
        rules->as_text[j] |= !rules->exact && table_column_is_key(layout, j);
        if (label != NO_COLUMN && (j == label || rules->vector))
            layout->columns[j].role = j == label ? COLUMN_LABEL : COLUMN_DROPPED;
    }
}

/* For a schema that came from arrays, the table has the features in order, and perhaps the label. */
static void improvise_columns(const char *path, const table_shape *shape, reading *rules, error *err)
{
    schema *layout = &rules->layout;
    size_t width = layout->width, columns = shape->columns - shape->index_columns;
    if (columns != width && columns != width + 1) {
        fail(err, EASGD_ERR_INPUT, "%s has %zu columns, but the model takes %zu features", path, columns,
             width);
        return;
    }
    label_need need = rules->need;
    rules->need = columns == width ? NEED_NO_LABELS : NEED_LABELS;
    create_columns(path, shape, rules, err);
    rules->need = need;
    schema_number_features(layout);
    if (layout->width != width)
        fail(err, EASGD_ERR_INPUT, "%s has %zu columns of features, but the model takes %zu", path,
             layout->width, width);
}

/* The file's first `skipped` columns are not the schema's. */
static void match_by_position(const char *path, const table_shape *shape, size_t skipped,
                              const reading *rules, size_t *places, error *err)
{
    const schema *layout = &rules->layout;
    size_t count = 0;
    if (has_unnamed_start(layout) && layout->columns->role == COLUMN_DROPPED &&
        shape->columns + 1 == layout->column_count)
        fail(err, EASGD_ERR_INPUT,
             "%s may lack either the row numbers or the label of the earlier table; give it a header", path);
    while (count < skipped)
        places[count++] = NO_COLUMN;
    for (size_t j = 0; j < layout->column_count; j++)
        if (shape->columns - skipped == layout->column_count || layout->columns[j].role != COLUMN_LABEL) {
            if (count < shape->columns)
                places[count] = j;
            count++;
        }
    if (count != shape->columns)
        fail(err, EASGD_ERR_INPUT,
             "%s has %zu columns, but %s %zu, and without a header in both they are "
             "matched by position",
             path, shape->columns - skipped, rules->known ? "the training data had" : "the first file has",
             layout->column_count);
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
static void match_names(const table_shape *shape, const reading *rules, bool folding, size_t *places,
                        bool *matched, error *err)
{
    const schema *layout = &rules->layout;
    dictionary free_names = {0}; /* with the file's column in place of the uses */
    for (size_t j = 0; j < shape->columns && !failed(err); j++) {
        char *name =
            folding ? fold_name(shape->names.items[j], err) : text_format(err, "%s", shape->names.items[j]);
        if (name && places[j] == NO_COLUMN && dictionary_find(&free_names, name, strlen(name)) < 0)
            dictionary_add(&free_names, name, strlen(name), (int64_t)j, err);
        free(name);
    }
    for (size_t j = 0; j < layout->column_count && !failed(err); j++) {
        bool renamed = folding && layout->columns[j].role == COLUMN_LABEL && rules->options->has.target;
        const char *wanted = renamed ? rules->options->target : layout->columns[j].name;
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

static void match_by_name(const char *path, const table_shape *shape, const reading *rules, size_t *places,
                          error *err)
{
    const schema *layout = &rules->layout;
    bool *matched = allocate(layout->column_count, sizeof *matched, err);
    for (size_t j = 0; j < shape->columns; j++)
        places[j] = NO_COLUMN;
    match_names(shape, rules, false, places, matched, err);
    match_names(shape, rules, true, places, matched, err);
    for (size_t j = 0; j < layout->column_count && !failed(err); j++)
        if (!matched[j] && layout->columns[j].role <= COLUMN_CATEGORY)
            fail(err, EASGD_ERR_INPUT, "%s has no column '%s', which %s", path, layout->columns[j].name,
                 rules->known ? "the model needs" : "the first file has");
    for (size_t j = 0; j < shape->columns && !rules->known && !failed(err); j++)
        if (places[j] == NO_COLUMN)
            fail(err, EASGD_ERR_INPUT, "%s has a column '%s', which the first file lacks", path,
                 shape->names.items[j]);
    free(matched);
}

easgd_status table_match_columns(const char *path, const table_shape *shape, reading *rules, size_t *places,
                                 error *err)
{
    bool first = !rules->layout.column_count;
    if (first)
        (rules->known ? improvise_columns : create_columns)(path, shape, rules, err);
    if (failed(err))
        return err->status;
    if (!first && shape->has_header && rules->layout.named_columns)
        match_by_name(path, shape, rules, places, err);
    else
        match_by_position(path, shape, first ? 0 : shape->index_columns, rules, places, err);
    return err->status;
}
