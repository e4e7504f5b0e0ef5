/* Counting and encoding the cells of a row under the schema. */
#include "formats/table/rows.h"
#include "base/memory.h"
#include "data/input_limits.h"
#include "data/spelling.h"
#include <math.h>
#include <string.h>

easgd_status column_map_start(column_map *map, const table_structure *structure, source *from, reading *rules,
                              error *err)
{
    const schema *data_schema = &rules->data_schema;
    *map = (column_map){.count = structure->columns,
                        .places = allocate(structure->columns, sizeof *map->places, err),
                        .label = NO_COLUMN,
                        .plain = (tally **)allocate(structure->columns, sizeof *map->plain, err)};
    if (failed(err) || table_match_columns(from->file.path, structure, rules, map->places, err))
        return err->status;
    for (size_t j = 0; j < map->count; j++)
        if (map->places[j] != NO_COLUMN && data_schema->columns[map->places[j]].role == COLUMN_LABEL)
            map->label = j;
    from->inline_labels = map->label != NO_COLUMN;
    if (from->inline_labels && !from->label_name)
        from->label_name = text_format(err, "%s", data_schema->columns[map->places[map->label]].name);
    else if (!from->inline_labels && !from->label_advice)
        from->label_advice = text_format(err, "it needs the column '%s'",
                                         data_schema->label_name ? data_schema->label_name : "of labels");
    return err->status;
}

void column_map_free(column_map *map)
{
    free(map->places);
    free((void *)map->plain);
    *map = (column_map){0};
}

/* The schema may since have given the label's column another role. */
static bool has_label(const column_map *map, const reading *rules)
{
    return map->label != NO_COLUMN &&
           rules->data_schema.columns[map->places[map->label]].role == COLUMN_LABEL;
}

bool table_row_is_unlabelled(const column_map *map, const reading *rules, cell *cells, scan_result *found)
{
    if (!has_label(map, rules))
        return false;
    cell *label = &cells[map->label];
    if (label->kind == CELL_PLACEHOLDER && rules->numeric_labels)
        label->kind = CELL_MISSING;
    if (label->kind != CELL_MISSING || rules->need > NEED_ANY_LABELS || rules->exact)
        return false;
    if (found) {
        found->counts.unlabelled++;
        if (label->length && is_letter(*label->text) && !*found->counts.missing_label &&
            label->length < sizeof found->counts.missing_label)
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

/* The cell as a category's level, in which 3.0 is 3, TRUE is true and a missing cell is "". */
static cell level_in(const cell *item)
{
    cell level = *item;
    level.length = item->kind == CELL_MISSING ? 0 : item->length;
    if (item->kind != CELL_NUMBER)
        return level;
    if ((*item->text | 0x20) == 't' || (*item->text | 0x20) == 'f')
        level.text = item->value != 0 ? "true" : "false";
    uint32_t length = item->length;
    while (length > 1 && item->text[length - 1] == '0')
        length--;
    if (length > 1 && item->length - length < 3 &&
        (item->text[length - 1] == '.' || item->text[length - 1] == ','))
        level.length = length - 1;
    return level;
}

static inline void count_number(tally *seen, const cell *item)
{
    tally_number(seen, item->value);
    if (seen->counts.fractions)
        return;
    /* From "00" to "09", in one comparison and without a branch, since zeros come at random. */
    const unsigned char *text = (const unsigned char *)item->text;
    seen->counts.padded += (unsigned)(text[0] << 8 | text[1]) - ('0' << 8 | '0') < 10;
}

static void count_new_cell(const reading *rules, size_t column, const cell *item, tally *seen, error *err)
{
    if (item->kind == CELL_NUMBER)
        count_number(seen, item);
    else if (item->kind == CELL_TEXT)
        seen->counts.texts++;
    else
        seen->counts.missing++;
    if ((item->kind == CELL_NUMBER ? rules->as_text[column] : item->kind != CELL_MISSING) &&
        !seen->counts.overflows) {
        cell level = level_in(item);
        bool asked = rules->as_text[column] &&
                     table_column_is_listed(&rules->data_schema, column, &rules->options->categorical);
        tally_remember(seen, &seen->words, level.text, level.length,
                       asked ? MAX_LEVELS : MAX_AUTOMATIC_LEVELS, err);
    }
}

/* Under a known schema, only what the user should hear of is counted. */
static void count_known_cell(const schema_column *column, const cell *item, tally *seen, error *err)
{
    seen->counts.missing += item->kind == CELL_MISSING || item->kind == CELL_PLACEHOLDER;
    if (column->role != COLUMN_CATEGORY)
        return;
    cell level = level_in(item);
    if (spelling_find(&column->levels, &column->spellings, level.text, level.length) < 0) {
        seen->counts.texts++;
        tally_remember(seen, &seen->words, level.text, level.length, 1, err);
        if (!is_utf8(level.text, level.length))
            table_refuse_encoding(column, err);
    }
}

void table_rows_start_scan(column_map *map, const reading *rules, scan_result *found)
{
    for (size_t j = 0; j < map->count; j++) {
        size_t place = map->places[j];
        bool plain = !rules->known && place != NO_COLUMN &&
                     rules->data_schema.columns[place].role == COLUMN_NUMBER && !rules->as_text[place];
        map->plain[j] = plain ? &found->columns[place] : NULL;
    }
}

void table_row_scan(const column_map *map, const reading *rules, const cell *cells, scan_result *found,
                    error *err)
{
    tally *const *plain = map->plain;
    for (size_t j = 0, columns = map->count; j < columns; j++) {
        const cell *item = &cells[j];
        if (item->kind == CELL_NUMBER && plain[j]) {
            count_number(plain[j], item);
            continue;
        }
        size_t place = map->places[j];
        column_role role = place == NO_COLUMN ? COLUMN_DROPPED : rules->data_schema.columns[place].role;
        if (role == COLUMN_NUMBER && !rules->known) {
            count_new_cell(rules, place, item, &found->columns[place], err);
        } else if (role == COLUMN_LABEL) {
            raw_label label = label_in(item);
            labels_count(&found->labels, &label, err);
            found->counts.placeholder_labels += item->kind == CELL_PLACEHOLDER;
        } else if (role != COLUMN_DROPPED) {
            count_known_cell(&rules->data_schema.columns[place], item, &found->columns[place], err);
        }
    }
}

size_t table_row_encode(const column_map *map, const reading *rules, const cell *cells, double *row)
{
    const schema_column *columns = rules->data_schema.columns;
    const cell *item = cells;
    for (const size_t *place = map->places, *end = place + map->count; place < end; place++, item++) {
        if (*place == NO_COLUMN)
            continue;
        const schema_column *column = &columns[*place];
        if (column->role == COLUMN_NUMBER && item->kind == CELL_NUMBER) {
            row[column->feature] = item->value;
        } else if (column->role == COLUMN_NUMBER) {
            row[column->feature] = column->fill;
            if (item->kind == CELL_TEXT || isnan(column->fill))
                return (size_t)(item - cells);
        } else if (column->role == COLUMN_CATEGORY) {
            cell level = level_in(item);
            int64_t hot = spelling_find(&column->levels, &column->spellings, level.text, level.length);
            memset(row + column->feature, 0, column->levels.count * sizeof *row);
            if (hot >= 0)
                row[column->feature + (size_t)hot] = 1;
        }
    }
    return NO_COLUMN;
}

bool table_row_label(const column_map *map, const reading *rules, const cell *cells, raw_label *out)
{
    if (has_label(map, rules))
        *out = label_in(&cells[map->label]);
    return has_label(map, rules);
}
