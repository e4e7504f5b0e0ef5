/* Writing runs in a scan, turning memos into values, and making rows of both. */
#include "formats/table/kept_runs.h"
#include "formats/table/grid.h"

/* A rank keeps up to an eighth of its memory, and at most the first. A quarter of that is left for its memos.
 */
enum { MOST_BYTES = 1 << 30, SPARE_BYTES = 1 << 18, MAPPED_AT_ONCE = 1 << 18 };

/* Among a memo's values, which are otherwise as schema_column_expand takes them. */
static const double REFUSED = INFINITY;

static size_t aligned(size_t size) { return (size + 7) / 8 * 8; }

static void *at_place(const kept_runs *kept, size_t place)
{
    return place ? (char *)kept->memory.bytes + place : NULL;
}

void kept_runs_create(const comm *host, source *sources, size_t count, reading *rules)
{
    size_t slots = 0, text_bytes = 0;
    for (source *from = sources; from < sources + count; from++) {
        size_t size = from->format == &table_format ? (size_t)from->file.size : 0;
        from->first_slot = slots;
        slots += size / rules->chunk_bytes + 1;
        text_bytes += size;
    }
    rules->kept = NULL;
    if (!text_bytes || rules->options->has.memory)
        return;
    size_t ranks = (size_t)host->size, directory = slots * sizeof(size_t);
    size_t part = aligned(MIN(2 * text_bytes / ranks + SPARE_BYTES, MIN(rules->memory / 8, MOST_BYTES)));
    host_memory memory;
    error lack = {0};
    if (host_memory_create(host, directory + ranks * part, &memory, &lack) ||
        !(rules->kept = allocate(1, sizeof *rules->kept, &lack))) {
        host_memory_free(&memory);
        return;
    }
    size_t start = directory + (size_t)host->rank * part;
    *rules->kept =
        (kept_runs){.memory = memory, .start = start, .used = start, .mapped = start, .end = start + part};
}

void kept_runs_restart(kept_runs *kept)
{
    if (!kept)
        return;
    for (size_t i = 0; i < kept->memo_count; i++)
        dictionary_free(&kept->memos[i].fields);
    kept->memo_count = kept->chunk_count = kept->lists = 0;
    kept->used = kept->start;
}

void kept_runs_free(kept_runs *kept)
{
    if (!kept)
        return;
    kept_runs_restart(kept);
    for (size_t j = 0; j < kept->day_count; j++)
        date_memo_free(&kept->days[j]);
    host_memory_free(&kept->memory);
    free(kept->days);
    free(kept->memos);
    free(kept->chunks);
    free(kept);
}

void kept_run_start(kept_runs *kept, size_t slot, size_t lines, size_t columns)
{
    size_t most_for_cell = sizeof(double) + sizeof(uint16_t) + sizeof(int32_t);
    size_t most =
        sizeof(kept_run) + columns * (sizeof(size_t) + 2 * sizeof(kept_column) + lines * most_for_cell);
    kept->run = NULL;
    if (kept->used + most > kept->end - (kept->end - kept->start) / 4)
        return;
    if (kept->used + most > kept->mapped) {
        size_t size = MIN(MAPPED_AT_ONCE, kept->end - kept->mapped);
        host_memory_map_pages(at_place(kept, kept->mapped), size, true);
        kept->mapped += size;
    }
    if (!kept->lists) {
        kept->lists = kept->used;
        kept->used += columns * sizeof(size_t);
        memset(at_place(kept, kept->lists), 0, columns * sizeof(size_t));
    }
    kept->run = at_place(kept, kept->used);
    *kept->run = (kept_run){.lines = (int64_t)lines, .lists = kept->lists};
    kept->run_slot = slot;
    kept->run_end = kept->used + sizeof(kept_run);
}

void kept_run_finish(kept_runs *kept, int64_t offset, int64_t end, size_t rows, error *err)
{
    if (!kept->run ||
        !reserve(&kept->chunks, &kept->chunk_capacity, kept->chunk_count + 1, sizeof *kept->chunks, err))
        return;
    kept->run->offset = offset;
    kept->run->end = end;
    kept->run->rows = rows;
    if (kept->chunk_count && kept->chunks[kept->chunk_count - 1].slot == kept->run_slot)
        kept->last_run->next = kept->used;
    else
        kept->chunks[kept->chunk_count++] = (struct kept_chunk){kept->run_slot, kept->used};
    kept->last_run = kept->run;
    kept->run = NULL;
    kept->used = kept->run_end;
}

kept_column *kept_run_add(kept_runs *kept, size_t column, size_t rows, const double *numbers,
                          number_extent extent)
{
    if (!kept || !kept->run)
        return NULL;
    kept_column *added = at_place(kept, kept->run_end);
    *added = (kept_column){.column = (uint32_t)column, .size = sizeof *added, .has_numbers = numbers};
    if (numbers) {
        added->form = packed_form_for(extent, false);
        size_t size = packed_size(added->form.type);
        packed_store(added->form, rows, numbers, 1, (char *)(added + 1), size);
        added->size += (uint32_t)aligned(rows * size);
    }
    return added;
}

void kept_run_add_words(kept_runs *kept, kept_column *last, size_t count, const int32_t *restrict words,
                        size_t memo_size, const double *rows)
{
    if (!last)
        return;
    int32_t signs = 0;
    for (size_t k = 0; k < count; k++)
        signs |= words[k];
    last->incomplete = signs < 0;
    count = last->incomplete ? 0 : count;
    last->words = (uint16_t)count;
    last->word_size = memo_size <= 1 << 8 ? 1 : memo_size <= 1 << 16 ? 2 : 4;
    void *restrict to = (char *)last + last->size;
    if (last->word_size == 4)
        memcpy(to, words, count * sizeof *words);
    else if (last->word_size == 2)
        for (size_t k = 0; k < count; k++)
            ((uint16_t *)to)[k] = (uint16_t)words[k];
    else
        for (size_t k = 0; k < count; k++)
            ((uint8_t *)to)[k] = (uint8_t)words[k];
    size_t size = aligned(count * last->word_size), listed = last->has_numbers ? count : 0;
    for (size_t k = 0; k < listed; k++)
        ((uint16_t *)to)[size / 2 + k] = (uint16_t)rows[k];
    last->size += (uint32_t)(size + aligned(listed * sizeof(uint16_t)));
    kept->run_end += last->size;
    kept->run->columns++;
}

/* The fields are this rank's own, and count against its part all the same. */
void kept_runs_take_memo(kept_runs *kept, const column_map *map, const dialect *style, size_t column,
                         dictionary *fields, error *err)
{
    size_t size = fields->count * sizeof(double),
           own = aligned(fields->count * sizeof *fields->words + fields->bytes_used);
    if (kept->lists && size && kept->used + size + own <= kept->end &&
        reserve(&kept->memos, &kept->memo_capacity, kept->memo_count + 1, sizeof *kept->memos, err)) {
        kept->memos[kept->memo_count++] = (struct kept_memo){map, column, kept->used, *fields, style};
        ((size_t *)at_place(kept, kept->lists))[column] = kept->used;
        kept->used += size + own;
        *fields = (dictionary){0};
    }
    if (column + 1 == map->count)
        kept->lists = 0;
}

static bool is_label(const column_map *map, const reading *rules, size_t j)
{
    return table_labels_in_row(map, rules) && *map->labels == j;
}

static double label_value(const column_map *map, const reading *rules, cell *cells)
{
    double label = NAN;
    return table_row_is_unlabelled(map, rules, cells, NULL) ||
                   table_row_labels(map, rules, cells, &label) != NO_COLUMN
               ? REFUSED
               : label;
}

/* `bare` has its dates read as seconds, and marks missing numbers. */
static double cell_value(const schema_column *bare, const cell *item)
{
    double values[2] = {0};
    return !table_cell_encode(bare, item, values) ? REFUSED : values[1] != 0 ? NAN : values[0];
}

static void list_values(const kept_runs *kept, const struct kept_memo *memo, const reading *rules, error *err)
{
    const schema_column *column = table_feature_column(memo->map, rules, memo->column);
    if (!column && !is_label(memo->map, rules, memo->column))
        return;
    schema_column bare = column ? *column : (schema_column){0};
    bare.date.bare = true;
    bare.marks_missing = bare.role == COLUMN_NUMBER;
    field_grid grid = {.style = memo->style};
    cell *cells = allocate(memo->map->count, sizeof *cells, err);
    double *values = at_place(kept, memo->values);
    for (size_t k = 0; k < memo->fields.count && !failed(err); k++)
        if (grid_read_field(&grid, dictionary_text(&memo->fields, k), memo->fields.words[k].length,
                            &cells[memo->column], err))
            values[k] =
                column ? cell_value(&bare, &cells[memo->column]) : label_value(memo->map, rules, cells);
    grid_free(&grid);
    free(cells);
}

void kept_runs_settle(kept_runs *kept, const reading *rules, error *err)
{
    const schema *table = &rules->data_schema;
    if (!kept || !(kept->days = allocate(table->column_count, sizeof *kept->days, err)))
        return;
    for (; kept->day_count < table->column_count; kept->day_count++)
        if (table->columns[kept->day_count].role == COLUMN_DATE)
            date_memo_start(&kept->days[kept->day_count], &table->columns[kept->day_count].date,
                            (int64_t)(kept->end - kept->start) / 64);
    for (size_t i = 0; i < kept->memo_count && !failed(err); i++)
        list_values(kept, &kept->memos[i], rules, err);
    for (size_t i = 0; i < kept->chunk_count; i++)
        ((size_t *)kept->memory.bytes)[kept->chunks[i].slot] = kept->chunks[i].run;
    kept_runs_restart(kept);
}

const kept_run *kept_runs_first(const kept_runs *kept, size_t slot)
{
    return kept ? at_place(kept, ((const size_t *)kept->memory.bytes)[slot]) : NULL;
}

const kept_run *kept_runs_next(const kept_runs *kept, const kept_run *run)
{
    return at_place(kept, run->next);
}

/* `rows` is optional. Returns whether all may be used. */
static inline __attribute__((always_inline)) bool look_up(size_t word_size, size_t count, const void *words,
                                                          const uint16_t *rows, const double *values,
                                                          double *restrict to, size_t stride)
{
    bool refused = false;
    for (size_t k = 0; k < count; k++) {
        double value = values[word_size == 1   ? ((const uint8_t *)words)[k]
                              : word_size == 2 ? ((const uint16_t *)words)[k]
                                               : ((const uint32_t *)words)[k]];
        to[(rows ? rows[k] : k) * stride] = value;
        refused |= value >= REFUSED;
    }
    return !refused;
}

/* Writes one value for each row. */
static bool read_column(const kept_runs *kept, const kept_run *run, const kept_column *each,
                        bool takes_numbers, double *to, size_t stride)
{
    const double *values = at_place(kept, ((const size_t *)at_place(kept, run->lists))[each->column]);
    if (each->incomplete || (each->has_numbers && !takes_numbers) || (each->words && !values))
        return false;
    const char *words = (const char *)(each + 1);
    if (each->has_numbers) {
        size_t size = packed_size(each->form.type);
        packed_load(each->form, run->rows, words, size, to, stride);
        words += aligned(run->rows * size);
        const void *rows = words + aligned((size_t)each->words * each->word_size);
        return look_up(each->word_size, each->words, words, rows, values, to, stride);
    }
    return each->word_size == 1   ? look_up(1, each->words, words, NULL, values, to, stride)
           : each->word_size == 2 ? look_up(2, each->words, words, NULL, values, to, stride)
                                  : look_up(4, each->words, words, NULL, values, to, stride);
}

bool kept_run_read(kept_runs *kept, const kept_run *run, const column_map *map, const reading *rules,
                   row_buffer *out)
{
    const kept_column *each = (const void *)(run + 1);
    for (size_t k = 0; k < run->columns; k++, each = (const void *)((const char *)each + each->size)) {
        const schema_column *column = table_feature_column(map, rules, each->column);
        if (out->labelled && is_label(map, rules, each->column) &&
            !read_column(kept, run, each, rules->data_schema.labels == LABELS_TARGETS,
                         row_buffer_labels(out, out->count), label_width(out->layout)))
            return false;
        if (!column)
            continue;
        double *to = (double *)out->values + out->count * out->width + column->feature;
        if (!read_column(kept, run, each, column->role == COLUMN_NUMBER, to, out->width))
            return false;
        if (column->role == COLUMN_NUMBER ? each->words || column->marks_missing
                                          : column->role == COLUMN_DATE && !column->date.bare)
            schema_column_expand(column, &kept->days[map->places[each->column]], run->rows, to, out->width);
    }
    out->count += run->rows;
    return true;
}
