/* Fits the table of a comparison to a width: with a row for each run, or else a column for each; failing
 * that, without chosen settings and secondary results; and failing that, in several blocks. */
#include "cli/comparison_table.h"

#include "base/memory.h"
#include "cli/listing.h"
#include "report/comparison/comparison.h"
#include "report/wording.h"
#include <string.h>

enum { GAP = 2 };

static const char *cell_of(const json_t *column, size_t run)
{
    return json_string_value(json_array_get(json_object_get(column, "cells"), run));
}

static size_t count_runs(const json_t *column) { return json_array_size(json_object_get(column, "cells")); }

static bool is_best(const json_t *column, size_t run)
{
    return json_is_true(json_array_get(json_object_get(column, "best"), run));
}

static size_t widest_cell(const json_t *column)
{
    size_t width = 0;
    for (size_t r = 0; r < count_runs(column); r++)
        width = MAX(width, text_columns(cell_of(column, r)));
    return width;
}

/* The bytes that all cells but the empty ones start with, up to a whole character. */
static size_t shared_start(const json_t *column)
{
    const char *first = NULL;
    size_t length = SIZE_MAX;
    for (size_t r = 0; r < count_runs(column); r++) {
        const char *cell = cell_of(column, r);
        if (strcmp(cell, "-") == 0)
            continue;
        first = first ? first : cell;
        size_t same = 0;
        while (same < length && cell[same] && cell[same] == first[same])
            same++;
        length = same;
    }
    while (first && length > 0 && ((unsigned char)first[length] & 0xc0) == 0x80)
        length--;
    return first ? length : 0;
}

static const char *next_character(const char *text)
{
    while (((unsigned char)*++text & 0xc0) == 0x80)
        continue;
    return text;
}

/* Drops up to `spare` bytes from its start, and then what it must from its middle. */
static json_t *shortened(const char *text, size_t spare, size_t room)
{
    const char *start = text, *dots = "...";
    if (text_columns(text) <= room)
        return json_string(text);
    while ((size_t)(start - text) < spare && text_columns(start) + strlen(dots) > room)
        start = next_character(start);
    start = (size_t)(start - text) > strlen(dots) ? start : text;
    const char *lead = start > text ? dots : "", *head = start, *tail = start;
    size_t whole = text_columns(start), left = room - strlen(lead);
    if (whole <= left)
        return printable("%s%s", lead, start);
    left -= strlen(dots);
    while (whole - text_columns(next_character(head)) <= left / 2)
        head = next_character(head);
    while (whole - text_columns(head) + text_columns(tail) > left)
        tail = next_character(tail);
    return printable("%s%.*s%s%s", lead, (int)(head - start), start, dots, tail);
}

/* Shortens long cells, and adds the mark of the best, or its place, so that digits stay in line. */
static void prepare_cells(json_t *column, size_t room)
{
    size_t spare = shared_start(column);
    bool marked = false;
    for (size_t r = 0; r < count_runs(column); r++)
        marked = marked || is_best(column, r);
    for (size_t r = 0; r < count_runs(column); r++) {
        json_t *text = shortened(cell_of(column, r), spare, room);
        json_array_set_new(json_object_get(column, "cells"), r,
                           printable("%s%s", json_string_value(text),
                                     is_best(column, r) ? "*"
                                     : marked           ? " "
                                                        : ""));
        json_decref(text);
    }
    json_object_set_new(column, "marked", json_boolean(marked));
}

/* The upper or lower line of a heading, which breaks at its last blank if it is wider than the cells. */
static json_t *heading_line(const json_t *column, bool lower)
{
    const char *heading = member_text(column, "heading");
    const char *blank = text_columns(heading) > widest_cell(column) ? strrchr(heading, ' ') : NULL;
    const char *mark = json_is_true(json_object_get(column, "marked")) ? " " : "";
    if (lower)
        return printable("%s%s", blank ? blank + 1 : heading, mark);
    return printable("%.*s%s", blank ? (int)(blank - heading) : 0, heading, mark);
}

static size_t column_width(const json_t *column)
{
    json_t *upper = heading_line(column, false), *lower = heading_line(column, true);
    size_t width = MAX(text_columns(json_string_value(upper)), text_columns(json_string_value(lower)));
    json_decref(upper);
    json_decref(lower);
    return MAX(width, widest_cell(column));
}

/* One past the last column that fits beside the runs' names, from `first` on; one always does. */
static size_t block_end(const json_t *columns, size_t first, size_t width)
{
    size_t end = first, used = column_width(json_array_get(columns, 0));
    for (; end < json_array_size(columns); end++) {
        used += GAP + column_width(json_array_get(columns, end));
        if (used > width && end > first)
            break;
    }
    return end;
}

/* Adds a piece to a line, as print_padded would print it. Takes over the piece. */
static void add_piece(json_t *lines, size_t line, json_t *piece, size_t width, bool right)
{
    const char *before = json_string_value(json_array_get(lines, line)), *text = json_string_value(piece);
    int blanks = (int)(width - text_columns(text));
    json_t *longer = printable("%s%*s%s%*s", before ? before : "", (before ? GAP : 0) + (right ? blanks : 0),
                               "", text, right ? 0 : blanks, "");
    if (before)
        json_array_set_new(lines, line, longer);
    else
        json_array_append_new(lines, longer);
    json_decref(piece);
}

/* Takes over the lines, and leaves out blanks at their ends and those that are all blank. */
static void print_lines(json_t *lines)
{
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const char *text = json_string_value(json_array_get(lines, i));
        size_t length = strlen(text);
        while (length > 0 && text[length - 1] == ' ')
            length--;
        if (length > 0)
            printf("%.*s\n", (int)length, text);
    }
    json_decref(lines);
}

static void add_column(json_t *lines, const json_t *column)
{
    size_t width = column_width(column);
    bool right = json_is_true(json_object_get(column, "numeric"));
    add_piece(lines, 0, heading_line(column, false), width, right);
    add_piece(lines, 1, heading_line(column, true), width, right);
    for (size_t r = 0; r < count_runs(column); r++)
        add_piece(lines, r + 2, json_string(cell_of(column, r)), width, right);
}

static void print_runs_as_rows(const json_t *columns, size_t width)
{
    size_t first = 1;
    do {
        json_t *lines = json_array();
        size_t end = block_end(columns, first, width);
        add_column(lines, json_array_get(columns, 0));
        for (size_t c = first; c < end; c++)
            add_column(lines, json_array_get(columns, c));
        fputs(first > 1 ? "\n" : "", stdout);
        print_lines(lines);
        first = end;
    } while (first < json_array_size(columns));
}

/* Of the table on its side, whose first column has the headings. */
static const char *turned_cell(const json_t *columns, size_t row, size_t place)
{
    const json_t *column = json_array_get(columns, row);
    return place > 0 ? cell_of(column, place - 1) : member_text(column, "heading");
}

/* The lines with a column for each run; NULL if they are too wide. */
static json_t *runs_as_columns(const json_t *columns, size_t width)
{
    json_t *lines = json_array();
    size_t rows = json_array_size(columns), used = 0;
    for (size_t place = 0; place <= count_runs(json_array_get(columns, 0)) && used <= width + GAP; place++) {
        size_t widest = 0;
        for (size_t row = 0; row < rows; row++)
            widest = MAX(widest, text_columns(turned_cell(columns, row, place)));
        for (size_t row = 0; row < rows; row++)
            add_piece(lines, row, json_string(turned_cell(columns, row, place)), widest, false);
        used += widest + GAP;
    }
    if (used <= width + GAP)
        return lines;
    json_decref(lines);
    return NULL;
}

static bool fits(const json_t *columns, size_t width)
{
    return block_end(columns, 1, width) >= json_array_size(columns);
}

static bool is_chosen(const json_t *column) { return strcmp(member_text(column, "part"), "chosen") == 0; }
static bool is_secondary(const json_t *column) { return json_is_true(json_object_get(column, "secondary")); }

/* Removes such columns, from the last on, until the rest fit. */
static void drop_columns(json_t *columns, bool (*is_such)(const json_t *), size_t width)
{
    for (size_t c = json_array_size(columns); c-- > 0 && !fits(columns, width);)
        if (is_such(json_array_get(columns, c)))
            json_array_remove(columns, c);
}

/* A new array of the columns to print. Results are given up only to save a block. */
static json_t *columns_to_keep(json_t *columns, size_t width)
{
    json_t *most = json_copy(columns);
    drop_columns(most, is_chosen, width);
    json_t *fewest = json_copy(most);
    drop_columns(fewest, is_secondary, width);
    bool saves = fits(fewest, width);
    json_decref(saves ? most : fewest);
    return saves ? fewest : most;
}

/* Takes over the headings. */
static void print_listed(const char *before, json_t *headings, size_t width)
{
    json_t *list = value_wording(headings), *sentence = printable("%s: %s.", before, json_string_value(list));
    if (json_array_size(headings) > 0)
        print_wrapped(json_string_value(sentence), 0, width);
    json_decref(sentence);
    json_decref(list);
    json_decref(headings);
}

static void print_notes(const json_t *notes, const json_t *columns, const json_t *kept, size_t width)
{
    json_t *chosen = json_array(), *dropped = json_array();
    for (size_t c = 0, next = 0; c < json_array_size(columns); c++) {
        const json_t *column = json_array_get(columns, c);
        bool printed = column == json_array_get(kept, next);
        next += printed;
        if (!printed || is_chosen(column))
            json_array_append(printed ? chosen : dropped, json_object_get(column, "heading"));
    }
    if (json_array_size(notes) + json_array_size(chosen) + json_array_size(dropped) > 0)
        putchar('\n');
    for (size_t i = 0; i < json_array_size(notes); i++)
        print_wrapped(json_string_value(json_array_get(notes, i)), 0, width);
    print_listed("Chosen by easgd", chosen, width);
    print_listed("Left out for room, but in --json", dropped, width);
}

void comparison_print(json_t *compared, size_t width)
{
    json_t *columns = comparison_columns(compared);
    width = MAX(width, 40);
    for (size_t c = 0; c < json_array_size(columns); c++)
        prepare_cells(json_array_get(columns, c), width * 3 / 8);
    json_t *turned = fits(columns, width) ? NULL : runs_as_columns(columns, width);
    json_t *kept = turned ? json_incref(columns) : columns_to_keep(columns, width);
    if (turned)
        print_lines(turned);
    else
        print_runs_as_rows(kept, width);
    print_notes(json_object_get(compared, "notes"), columns, kept, width);
    json_decref(kept);
    json_decref(columns);
}
