/* Finding runs of regular records, and the fields of their columns. */
#include "formats/table/grid.h"
#include "base/memory.h"

/* A run's text and starts stay in the cache while each column passes over them. In a wider table too few
 * lines would, and a row fills vectors by itself. */
enum { RUN_FIELDS = 4096, FEWEST_LINES = 32, MOST_COLUMNS = 128, LONGEST_WAIT = 1024 };

static bool start_grid(field_grid *grid, const dialect *style, size_t columns, error *err)
{
    size_t lines = RUN_FIELDS / columns / FEWEST_LINES * FEWEST_LINES, room = lines + FIELD_PADDING;
    *grid = (field_grid){.style = style,
                         .columns = columns,
                         .most_lines = lines,
                         .starts = allocate(RUN_FIELDS + 2 * FIELD_PADDING, sizeof *grid->starts, err),
                         .rows = allocate(lines, sizeof *grid->rows, err),
                         .column = {.starts = allocate(room, sizeof(uint32_t), err),
                                    .lengths = allocate(room, sizeof(uint32_t), err),
                                    .values = allocate(room, sizeof(double), err)}};
    return !failed(err);
}

/* A line of empty cells is no row, and one that starts with a backtick may be the fence of Markdown. */
static bool is_surely_row(const field_grid *grid, size_t line)
{
    const uint32_t *starts = grid->starts + line * grid->columns;
    for (size_t j = 0; j < grid->columns; j++) {
        const char *field = grid->column.text + starts[j];
        char first = field[*field == '"'];
        if (is_visible(first) && first != '"' && first != grid->style->delimiter)
            return first != '`';
    }
    return false;
}

bool grid_take_lines(field_grid *grid, const dialect *style, size_t columns, const text_cursor *at,
                     int64_t end, size_t most, error *err)
{
    int64_t size = MIN(at->end - at->next, end - text_offset(at));
    if (grid->wait) {
        grid->wait--;
        return false;
    }
    if (size <= 0 || columns < 2 || columns > MOST_COLUMNS || style->delimiter == ' ' ||
        (!grid->starts && !start_grid(grid, style, columns, err)))
        return false;
    most = MIN(most, grid->most_lines);
    grid->column.text = at->next;
    size_t found = CHOOSE_VARIANT_F64(fields)->find_lines(at->next, (size_t)size, style->delimiter, columns,
                                                          most, grid->starts);
    size_t lines = 0;
    for (; lines < found && is_surely_row(grid, lines); lines++)
        grid->rows[lines] = (uint32_t)(lines * columns);
    grid->lines = grid->row_count = lines;
    grid->patience = lines >= MIN(most, FEWEST_LINES) ? 0 : MIN(2 * grid->patience + 1, LONGEST_WAIT);
    grid->wait = lines < most ? MAX(grid->patience, 1) : 0;
    return lines && reserve(&grid->undoubled, &grid->undoubled_capacity,
                            grid->starts[lines * columns] + (size_t)TEXT_PADDING, 1, err);
}

void grid_pass_lines(const field_grid *grid, text_cursor *at)
{
    at->next += grid->starts[grid->lines * grid->columns];
    at->line += (int64_t)grid->lines;
}

void grid_give_up(field_grid *grid) { grid->wait = grid->lines; }

/* Without the CR that may end a line. */
static inline uint32_t field_length(const char *text, const uint32_t *start, bool last)
{
    return start[1] - start[0] - 1 - (last && text[start[1] - 2] == '\r');
}

static inline __attribute__((always_inline)) void take_fields(field_grid *grid, size_t column, bool last)
{
    const char *text = grid->column.text;
    const uint32_t *first = grid->starts + column, *rows = grid->rows;
    uint32_t *starts = grid->column.starts, *lengths = grid->column.lengths;
    for (size_t k = 0, count = grid->row_count; k < count; k++) {
        const uint32_t *start = first + rows[k];
        uint32_t place = *start;
        lengths[k] = field_length(text, start, last);
        starts[k] = place;
    }
    grid->column.count = grid->row_count;
}

void grid_take_column(field_grid *grid, size_t column)
{
    if (column + 1 == grid->columns)
        take_fields(grid, column, true);
    else
        take_fields(grid, column, false);
}

/* What is left never starts with a quote, so it cannot be taken for another field that has kept its own. */
void grid_bare_column(field_grid *grid)
{
    field_column column = grid->column;
    for (size_t k = 0; k < column.count; k++) {
        const char *field = column.text + column.starts[k];
        uint32_t quoted = (field[0] == '"') & (field[1] != '"'), lead = quoted | (field[0] == ' ');
        column.starts[k] += lead;
        column.lengths[k] -= lead + quoted;
    }
}

/* The text stays as it is, since the splitter may yet be given it. */
static slice undouble_quotes(const field_grid *grid, slice field)
{
    char *start = grid->undoubled + (field.start - grid->column.text), *to = start;
    for (const char *from = field.start; from < field.end; from += *to++ == '"' ? 2 : 1)
        *to = *from;
    *to = '"';
    return (slice){start, to};
}

static cell cell_in(const field_grid *grid, slice field)
{
    const dialect *style = grid->style;
    if (field.start < field.end && *field.start == '"')
        field = (slice){field.start + 1, field.end - 1};
    if (*field.end == '"' && memchr(field.start, '"', (size_t)(field.end - field.start)))
        field = undouble_quotes(grid, field);
    cell item = table_read_cell(style, field);
    if (style->missing->count || style->not_missing->count)
        table_mark_words(style, &item, 1);
    return item;
}

cell grid_column_cell(const field_grid *grid, size_t row)
{
    const char *start = grid->column.text + grid->column.starts[row];
    return cell_in(grid, (slice){start, start + grid->column.lengths[row]});
}

cell grid_cell(const field_grid *grid, size_t line, size_t column)
{
    const uint32_t *start = grid->starts + line * grid->columns + column;
    const char *text = grid->column.text;
    return cell_in(
        grid, (slice){text + *start, text + *start + field_length(text, start, column + 1 == grid->columns)});
}

/* The readers of cells look past their ends. */
bool grid_read_field(field_grid *grid, const char *text, size_t length, cell *out, error *err)
{
    if (!reserve(&grid->undoubled, &grid->undoubled_capacity, length + TEXT_PADDING, 1, err))
        return false;
    grid->column.text = memcpy(grid->undoubled, text, length);
    memset(grid->undoubled + length, '"', TEXT_PADDING);
    *out = cell_in(grid, (slice){grid->undoubled, grid->undoubled + length});
    return true;
}

void grid_free(field_grid *grid)
{
    free(grid->starts);
    free(grid->rows);
    free(grid->column.starts);
    free(grid->column.lengths);
    free(grid->column.values);
    free(grid->undoubled);
    *grid = (field_grid){0};
}
