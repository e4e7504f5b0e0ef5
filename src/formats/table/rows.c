/* Counting and encoding the cells of a row under the schema. */
#include "formats/table/rows.h"
#include "base/memory.h"
#include "data/input_limits.h"
#include "data/spelling.h"
#include "formats/table/date_cells.h"
#include "formats/table/dates.h"
#include <math.h>
#include <string.h>

/* What a scan keeps of a column until it is known that its values recur, since free text would fill the
 * memory. */
enum { TRIAL_WORDS = 1 << 17, TRIAL_BYTES = 8 << 20 };

static void map_labels(column_map *map, source *from, const schema *data_schema, error *err)
{
    text_list names = {0};
    schema_label_column_names(data_schema, &names, err);
    map->labels = allocate(names.count, sizeof *map->labels, err);
    for (size_t k = 0; k < names.count && !failed(err); k++)
        map->labels[k] = NO_COLUMN;
    for (size_t j = 0; j < map->count && !failed(err); j++)
        if (map->places[j] != NO_COLUMN && data_schema->columns[map->places[j]].role == COLUMN_LABEL)
            map->labels[data_schema->columns[map->places[j]].target] = j;
    size_t found = 0;
    while (found < names.count && !failed(err) && map->labels[found] != NO_COLUMN)
        found++;
    map->label_count = found == names.count ? found : 0;
    from->inline_labels = map->label_count;
    if (map->label_count == 1 && !from->label_name)
        from->label_name = text_format(err, "%s", names.items[0]);
    else if (!from->inline_labels && !from->label_advice)
        from->label_advice = text_format(err, "it needs the column '%s'",
                                         names.count > 1           ? names.items[found]
                                         : data_schema->label_name ? data_schema->label_name
                                                                   : "of labels");
    text_list_free(&names);
}

easgd_status column_map_start(column_map *map, const table_structure *structure, source *from, reading *rules,
                              error *err)
{
    *map = (column_map){.count = structure->columns,
                        .places = allocate(structure->columns, sizeof *map->places, err),
                        .weight = NO_COLUMN,
                        .plain = (tally **)allocate(structure->columns, sizeof *map->plain, err)};
    bool first = !rules->data_schema.column_count;
    if (failed(err) || table_match_columns(from->file.path, structure, rules, map->places, err) ||
        (first && table_watch_dates(from->file.path, rules, err)))
        return err->status;
    map_labels(map, from, &rules->data_schema, err);
    map->weight = table_match_weights(from->file.path, structure, rules, map->places, err);
    if (map->weight != NO_COLUMN) {
        from->inline_weights = true;
        from->weight_name = text_format(err, "%s", structure->names.items[map->weight]);
    }
    return err->status;
}

void column_map_free(column_map *map)
{
    free(map->places);
    free(map->labels);
    free((void *)map->plain);
    *map = (column_map){0};
}

/* The schema may since have given a single label's column another role. */
size_t table_labels_in_row(const column_map *map, const reading *rules)
{
    return map->label_count && rules->data_schema.columns[map->places[*map->labels]].role == COLUMN_LABEL
               ? map->label_count
               : 0;
}

bool table_row_is_unlabelled(const column_map *map, const reading *rules, cell *cells, scan_result *found)
{
    const cell *label = NULL;
    for (size_t k = 0, count = table_labels_in_row(map, rules); k < count; k++) {
        cell *item = &cells[map->labels[k]];
        if (item->kind == CELL_PLACEHOLDER && (rules->numeric_labels || count > 1))
            item->kind = CELL_MISSING;
        label = item->kind == CELL_MISSING ? item : label;
    }
    if (!label || rules->need > NEED_ANY_LABELS || rules->exact)
        return false;
    if (found) {
        found->counts.unlabelled++;
        if (label->length && is_letter(*label->text) && !*found->counts.missing_label &&
            map->label_count == 1 && label->length < sizeof found->counts.missing_label)
            memcpy(found->counts.missing_label, label->text, label->length);
    }
    return true;
}

static raw_label label_in(const cell *item)
{
    return (raw_label){.value = item->kind == CELL_NUMBER ? item->value : NAN,
                       .text = item->text,
                       .length = item->kind == CELL_MISSING ? 0 : item->length};
}

static size_t most_words(const reading *rules, size_t column, const tally *seen)
{
    if (rules->many_levels[column])
        return MAX_LEVELS;
    bool measured = seen->counts.fractions && seen->counts.numbers > seen->counts.texts;
    return rules->options->legacy_reading || measured || seen->words.bytes_used > TRIAL_BYTES
               ? MODERATE_LEVELS
               : TRIAL_WORDS;
}

static void count_new_cell(const reading *rules, size_t column, const cell *item, int64_t uses, tally *seen,
                           error *err)
{
    if (item->kind == CELL_NUMBER) {
        tally_numbers(seen, item->value, uses);
        seen->counts.padded += !seen->counts.fractions && has_leading_zero(item->text) ? uses : 0;
    } else if (item->kind == CELL_TEXT) {
        seen->counts.texts += uses;
    } else {
        seen->counts.missing += uses;
    }
    if (item->kind == CELL_MISSING || (item->kind == CELL_NUMBER && !rules->as_text[column]))
        return;
    cell level = table_level_in(item);
    tally_remember(seen, &seen->words, level.text, level.length, uses, most_words(rules, column, seen), err);
}

/* Under a known schema, only what the user should hear of is counted. */
static void count_known_cell(const schema_column *column, const cell *item, int64_t uses, tally *seen,
                             error *err)
{
    seen->counts.missing += item->kind == CELL_MISSING || item->kind == CELL_PLACEHOLDER ? uses : 0;
    if (column->role != COLUMN_CATEGORY)
        return;
    cell level = table_level_in(item);
    if (spelling_find(&column->levels, &column->spellings, level.text, level.length) < 0) {
        seen->counts.texts += uses;
        if (!seen->words.count)
            dictionary_add(&seen->words, level.text, level.length, 1, err);
        if (!is_utf8(level.text, level.length))
            table_refuse_encoding(column, err);
    }
}

/* Several labels are numbers whatever they hold, so a row counts once: by its first cell that is no number.
 */
void table_row_count_labels(const column_map *map, const reading *rules, const cell *cells, int64_t uses,
                            scan_result *found, error *err)
{
    if (map->weight != NO_COLUMN)
        found->counts.any_weight |= label_in(&cells[map->weight]).value != 0;
    if (!table_labels_in_row(map, rules))
        return;
    size_t k = 0;
    while (k + 1 < map->label_count && cells[map->labels[k]].kind == CELL_NUMBER)
        k++;
    const cell *item = &cells[map->labels[k]];
    raw_label label = label_in(item);
    if (map->label_count > 1 && item->kind == CELL_NUMBER)
        found->labels.counts.numbers += uses;
    else
        labels_count(&found->labels, &label, uses, err);
    found->counts.placeholder_labels += item->kind == CELL_PLACEHOLDER ? uses : 0;
}

void table_rows_start_scan(column_map *map, const reading *rules, scan_result *found)
{
    for (size_t j = 0; j < map->count; j++) {
        size_t place = map->places[j];
        bool plain = !rules->known && place != NO_COLUMN &&
                     rules->data_schema.columns[place].role == COLUMN_NUMBER && !rules->as_text[place] &&
                     !table_surveys_numbers(rules, place, &found->columns[place]);
        map->plain[j] = plain ? &found->columns[place] : NULL;
    }
}

bool table_column_is_plain(const column_map *map, const reading *rules, size_t j)
{
    return map->plain[j] || (rules->known && table_feature_column(map, rules, j)->role == COLUMN_NUMBER);
}

void table_cell_count(const column_map *map, const reading *rules, size_t j, const cell *item, int64_t uses,
                      scan_result *found, error *err)
{
    size_t place = map->places[j];
    const schema_column *column = &rules->data_schema.columns[place];
    tally *seen = &found->columns[place];
    if (!rules->known || column->role == COLUMN_DATE)
        table_survey_date(rules, place, item, uses, seen, err);
    if (rules->known) {
        count_known_cell(column, item, uses, seen, err);
        return;
    }
    count_new_cell(rules, place, item, uses, seen, err);
    if (item->kind == CELL_NUMBER && !rules->as_text[place] && !table_surveys_numbers(rules, place, seen))
        map->plain[j] = seen;
}

void table_row_scan(const column_map *map, const reading *rules, const cell *cells, scan_result *found,
                    error *err)
{
    tally *const *plain = map->plain;
    for (size_t j = 0, columns = map->count; j < columns; j++) {
        const cell *item = &cells[j];
        if (item->kind == CELL_NUMBER && plain[j]) {
            tally_number(plain[j], item->value);
            if (!plain[j]->counts.fractions)
                plain[j]->counts.padded += has_leading_zero(item->text);
        } else if (table_feature_column(map, rules, j) &&
                   !(rules->known && item->kind == CELL_NUMBER && table_column_is_plain(map, rules, j))) {
            table_cell_count(map, rules, j, item, 1, found, err);
        }
    }
    table_row_count_labels(map, rules, cells, 1, found, err);
}

static inline bool encode_number(const schema_column *column, const cell *item, double *values)
{
    bool present = item->kind == CELL_NUMBER;
    values[0] = present ? item->value : column->fill;
    if (column->marks_missing)
        values[1] = !present;
    return present || (item->kind != CELL_TEXT && !isnan(column->fill));
}

bool table_cell_encode(const schema_column *column, const cell *item, double *values)
{
    if (column->role == COLUMN_NUMBER)
        return encode_number(column, item, values);
    if (column->role == COLUMN_DATE)
        return table_encode_date(column, item, values) == FLAW_NONE;
    cell level = table_level_in(item);
    int64_t code = spelling_find(&column->levels, &column->spellings, level.text, level.length);
    *values = (double)(code < 0 ? (int64_t)column->levels.count : code);
    return true;
}

size_t table_row_encode(const column_map *map, const reading *rules, const cell *cells, double *row)
{
    for (size_t j = 0, columns = map->count; j < columns; j++) {
        const schema_column *column = table_feature_column(map, rules, j);
        if (column &&
            !(column->role == COLUMN_NUMBER ? encode_number(column, &cells[j], row + column->feature)
                                            : table_cell_encode(column, &cells[j], row + column->feature)))
            return j;
    }
    return NO_COLUMN;
}

size_t table_row_labels(const column_map *map, const reading *rules, const cell *cells, double *labels)
{
    label_layout layout = rules->data_schema.layout;
    size_t count = table_labels_in_row(map, rules) == label_count(layout) ? label_count(layout) : 0;
    for (size_t k = 0; k < count; k++) {
        raw_label label = label_in(&cells[map->labels[k]]);
        if (!find_label(rules, &label, &labels[k]))
            return map->labels[k];
    }
    if (map->weight == NO_COLUMN || !layout.weighted)
        return NO_COLUMN;
    raw_label weight = label_in(&cells[map->weight]);
    return find_weight(rules, &weight, labels) ? NO_COLUMN : map->weight;
}

easgd_status table_refuse_label(const column_map *map, const reading *rules, const cell *cells, size_t column,
                                const char *place, error *err)
{
    raw_label label = label_in(&cells[column]);
    if (column == map->weight)
        return weight_refuse(&label, place, err);
    if (map->label_count == 1)
        return label_refuse(&rules->classes, &label, place, err);
    char within[ERROR_MESSAGE_SIZE];
    snprintf(within, sizeof within, "%s: column '%.100s'", place,
             rules->data_schema.columns[map->places[column]].name);
    return label_refuse(&rules->classes, &label, within, err);
}
