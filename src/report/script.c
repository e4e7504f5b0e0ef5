/* Writes gnuplot scripts. Text enters them through write_literal alone, and no path enters them at all. */
#include "report/script.h"

#include "base/memory.h"
#include "report/axis.h"
#include "report/wording.h"
#include <ctype.h>
#include <math.h>
#include <string.h>

static const struct {
    const char *picture, *text;
    unsigned transparency; /* 0 to 255 */
    bool marked;           /* with the marker of its colour */
} styles[MARK_COUNT] = {
    [MARK_LINE] = {"lines lw 1.8", "lines", 0, false},
    [MARK_FAINT] = {"lines lw 0.8", "dots", 130, false},
    [MARK_DASHED] = {"lines lw 1.2 dt 2", "dots", 0, false},
    [MARK_LINKED] = {"linespoints lw 1.8 ps 0.6", "linespoints pt 'o'", 0, true},
    [MARK_PATH] = {"linespoints lw 1.1 pt 7 ps 0.25", "lines", 40, false},
    [MARK_CONTOUR] = {"lines lw 0.8", "dots", 110, false},
    [MARK_POINTS] = {"points ps 0.7", "points", 0, true},
    [MARK_CLOUD] = {"points lw 0.1 ps 0.5", "points", 130, true},
    [MARK_SPOT] = {"points lw 2 pt 6 ps 1.7", "points pt 'X'", 0, false},
    [MARK_ABOVE] = {"points lw 2 pt 2 ps 0.9", "points pt '^'", 0, false},
    [MARK_BAR] = {"boxxyerror fs solid noborder", "lines", 0, false},
};

enum { CHARACTER_PIXELS = 8, LINE_PIXELS = 20, MOST_BANDS = 8, PATH_POINTS = 300, CHARACTERS_PER_MARKER = 2 };

static const char frame_style[] =
    "set grid lt 1 lw 0.6 lc rgb '#e2e2e2'\nset border 3 lc rgb '#444444'\nset tics scale 0.5,0\n"
    "set rmargin 4\nset xtics offset 0,0.3\nset key height 1\n";

/* Characters that fit across a chart. */
static size_t characters_across(const canvas *on)
{
    return (size_t)(on->kind == MEDIUM_TEXT ? on->width : on->width / CHARACTER_PIXELS);
}

/* A string literal of at most `room` characters; a longer text loses its start, which tells least in a path.
 * What could be syntax goes in as octal escapes, which gnuplot decodes after it has looked for quotes,
 * backticks and macros. A digit after an escape would be read as part of it, so it is escaped too. The SVG
 * driver passes "&#x" and "]]>" through as they are, so there '&' and ']' become character references. */
static void write_literal(FILE *out, const canvas *on, const char *text, size_t room, bool is_format)
{
    size_t length = text_characters(text), skipped = length > room ? length - room + 3 : 0;
    bool escaped = false;
    fputs(skipped ? "\"..." : "\"", out);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        escaped = !skipped && *c < 0x80 && !isalpha(*c) && !strchr(" .,-+", *c) && (escaped || !isdigit(*c));
        if (skipped)
            skipped -= (c[1] & 0xc0) != 0x80;
        else if (*c == '&' && on->kind == MEDIUM_SVG)
            fputs("&#x26;", out);
        else if (*c == ']' && on->kind == MEDIUM_SVG)
            fputs("&#x5d;", out);
        else if (*c == '%' && is_format)
            fputs("%%", out);
        else
            fprintf(out, escaped ? "\\%03o" : "%c", *c);
    }
    fputc('"', out);
}

static void write_text(FILE *out, const canvas *on, const char *text, size_t room)
{
    write_literal(out, on, text, room, false);
}

/* gnuplot takes the text of a tick for a printf format. */
static void write_tick(FILE *out, const canvas *on, const char *text, double position, bool more)
{
    write_literal(out, on, text, MAX(characters_across(on) / 3, 20), true);
    fprintf(out, " %.17g%s", position, more ? ", " : "");
}

static size_t legend_room(const canvas *on) { return MAX(characters_across(on), 24) - 14; }

static size_t widest_label(const chart *plot)
{
    size_t widest = 0;
    for (size_t c = 0; c < plot->count; c++)
        if (plot->curves[c]->label)
            widest = MAX(widest, text_characters(json_string_value(plot->curves[c]->label)));
    return widest;
}

/* gnuplot's SVG driver takes letters for wider than a browser draws them, and wastes columns of the legend.
 */
static size_t legend_slack(const canvas *on, const chart *plot)
{
    return on->kind == MEDIUM_SVG ? MIN(widest_label(plot), legend_room(on)) / 5 : 0;
}

static int legend_rows(const canvas *on, const chart *plot)
{
    size_t entries = 0;
    for (size_t c = 0; c < plot->count; c++)
        entries += plot->curves[c]->label != NULL;
    size_t columns = MAX(legend_room(on) / (widest_label(plot) + 8 - legend_slack(on, plot)), 1);
    return (int)((entries + columns - 1) / columns);
}

static int chart_height(const canvas *on, const chart *plot)
{
    int bars = (int)json_array_size(plot->bar_names);
    if (on->kind != MEDIUM_TEXT)
        return on->height + LINE_PIXELS * legend_rows(on, plot);
    return (bars ? bars + 7 : on->height) + legend_rows(on, plot);
}

static void write_ticks(FILE *out, const canvas *on, char name, const axis *along, int wanted)
{
    tick ticks[MOST_TICKS];
    size_t count = axis_ticks(along, wanted, ticks);
    fprintf(out, "set %ctics (", name);
    for (size_t i = 0; i < count; i++)
        write_tick(out, on, ticks[i].text, ticks[i].value, i + 1 < count);
    fputs(")\n", out);
}

static void write_axis(FILE *out, const canvas *on, char name, const axis *along, int ticks)
{
    fprintf(out, "unset logscale %c\nset %crange [%.17e:%.17e]\n", name, name, along->low, along->high);
    if (along->scale == SCALE_LOG)
        fprintf(out, "set logscale %c\n", name);
    write_ticks(out, on, name, along, ticks);
}

static void write_bar_axis(FILE *out, const canvas *on, const json_t *names)
{
    size_t count = json_array_size(names);
    bool text = on->kind == MEDIUM_TEXT;
    size_t stride = text ? 1 : 1 + count * LINE_PIXELS / (size_t)MAX(on->height - 80, LINE_PIXELS);
    double margin = text ? 1 : 0.6;
    fprintf(out, "unset logscale y\nset yrange [%g:%g]\nset ytics (", (double)count - 1 + margin, -margin);
    for (size_t i = 0; i < count; i += stride)
        write_tick(out, on, json_string_value(json_array_get(names, i)), (double)i, i + stride < count);
    fputs(")\n", out);
}

static void write_setting(FILE *out, const canvas *on, const char *name, json_t *text, const char *rest)
{
    fprintf(out, "set %s ", name);
    write_text(out, on, json_string_value(text), characters_across(on));
    fprintf(out, "%s\n", rest);
    json_decref(text);
}

static json_t *axis_wording(const axis *along)
{
    return printable("%s%s", json_string_value(along->label), along->scale == SCALE_LOG ? ", log scale" : "");
}

static const char *title_font(const canvas *on)
{
    return on->kind == MEDIUM_SVG ? " font ',16'" : " font ',13'";
}

static void write_frame(FILE *out, const canvas *on, const chart *plot)
{
    json_t *y_label = axis_wording(&plot->y);
    bool text = on->kind == MEDIUM_TEXT;
    if (text) {
        /* Text cannot be turned on its side, so the vertical axis is named in the title. */
        write_setting(out, on, "title",
                      printable("%s [y: %s]", json_string_value(plot->title), json_string_value(y_label)),
                      "");
        json_decref(y_label);
    } else {
        write_setting(out, on, "title", json_incref(plot->title), title_font(on));
        write_setting(out, on, "ylabel", y_label, "");
    }
    write_setting(out, on, "xlabel", axis_wording(&plot->x), text ? "" : " offset 0,0.6");
    fprintf(out, "set key width %d\n", 1 - (int)legend_slack(on, plot));
    write_axis(out, on, 'x', &plot->x, (int)characters_across(on) / 12);
    if (plot->bar_names)
        write_bar_axis(out, on, plot->bar_names);
    else
        write_axis(out, on, 'y', &plot->y, text ? on->height / 4 : on->height / 60);
}

/* A log axis has no place for zero, so such a value is drawn at its low end. */
static double drawable(const axis *along, double value)
{
    return along->scale == SCALE_LOG && value <= 0 ? along->low : value;
}

static double column_of(const axis *along, double x, int columns)
{
    return floor(fmin(fmax(axis_position(along, x), -0.5), 1.5) * columns);
}

/* Rows of x, mean, lowest and highest y for the points that share a column. The two ends stay as they are. */
static void write_averaged(FILE *out, const chart *plot, const curve *line, int columns)
{
    for (size_t first = 0, end = 0; first < line->count; first = end) {
        double column = column_of(&plot->x, line->points[first].x, columns);
        double x = 0, y = 0, lowest = INFINITY, highest = -INFINITY;
        do {
            point p = line->points[end++];
            x += p.x;
            y += p.y;
            lowest = fmin(lowest, p.y);
            highest = fmax(highest, p.y);
        } while (first > 0 && end + 1 < line->count &&
                 column_of(&plot->x, line->points[end].x, columns) == column);
        double count = (double)(end - first);
        if (x > 0 || plot->x.scale != SCALE_LOG)
            fprintf(out, "%.15g %.15g %.15g %.15g\n", x / count, drawable(&plot->y, y / count),
                    drawable(&plot->y, lowest), drawable(&plot->y, highest));
    }
}

/* A path moves most at its start, so the gaps between the points that are kept grow along it. */
static void write_path(FILE *out, const curve *line)
{
    for (size_t i = 0; i + 1 < line->count; i += 1 + i / PATH_POINTS)
        fprintf(out, "%.15g %.15g\n", line->points[i].x, line->points[i].y);
    fprintf(out, "%.15g %.15g\n", line->points[line->count - 1].x, line->points[line->count - 1].y);
}

static void write_point(FILE *out, const canvas *on, const chart *plot, const curve *line, size_t i)
{
    point p = line->points[i];
    if (line->style != MARK_BAR)
        fprintf(out, "%.15g %.15g\n", p.x,
                line->style == MARK_ABOVE ? axis_value(&plot->y, 0.98) : drawable(&plot->y, p.y));
    else if (on->kind != MEDIUM_TEXT)
        fprintf(out, "%.9g %zu %.9g 0.4\n", (p.x + p.y) / 2, i, (p.y - p.x) / 2);
    else if ((p.y - p.x) * on->width > (plot->x.high - plot->x.low) / 2)
        fprintf(out, "%.9g %zu\n%.9g %zu\n\n", p.x, i, p.y, i);
    else
        fprintf(out, "-1e99 %zu\n\n", i);
}

static int columns_for(const canvas *on, const curve *line)
{
    return on->kind == MEDIUM_TEXT ? on->width : on->width / (line->style == MARK_FAINT ? 5 : 2);
}

static void write_data(FILE *out, const canvas *on, const chart *plot, size_t index)
{
    const curve *line = plot->curves[index];
    fprintf(out, "$curve%zu << END\n", index);
    if (line->style == MARK_LINE || line->style == MARK_FAINT)
        write_averaged(out, plot, line, columns_for(on, line));
    else if (line->style == MARK_PATH)
        write_path(out, line);
    else
        for (size_t i = 0; i < line->count; i++)
            write_point(out, on, plot, line, i);
    fputs("END\n", out);
}

/* A line through few points is mostly guesswork, so the points are shown: while markers stay well apart. */
static bool has_few_points(const canvas *on, const curve *line)
{
    return line->count <= characters_across(on) / CHARACTERS_PER_MARKER;
}

static void write_pen(FILE *out, const curve *line, mark style)
{
    pen drawn = pen_of(line->colour);
    fprintf(out, " lc rgb '#%02x%06x'", styles[style].transparency,
            style == MARK_BAR ? bar_shade(line->colour) : drawn.rgb);
    if (styles[style].marked)
        fprintf(out, " pt %d", drawn.marker);
    if (drawn.dashes && (style == MARK_LINE || style == MARK_LINKED || style == MARK_PATH))
        fprintf(out, " dt (%s)", drawn.dashes);
}

/* Text has no dashes, so a colour past the palette goes by its line's place in the chart. */
static int text_line_type(const curve *line, size_t index)
{
    return 1 + (line->colour < COLOUR_COUNT ? MAX(line->colour, -1) : (int)index);
}

static void write_clause(FILE *out, const canvas *on, const curve *line, size_t index)
{
    mark style = line->style == MARK_LINE && has_few_points(on, line) ? MARK_LINKED : line->style;
    if (on->kind == MEDIUM_TEXT) {
        fprintf(out, "$curve%zu with %s lt %d", index, styles[style].text, text_line_type(line, index));
    } else {
        fprintf(out, "$curve%zu with %s", index, styles[style].picture);
        write_pen(out, line, style);
    }
    fputs(" title ", out);
    write_text(out, on, line->label ? json_string_value(line->label) : "", legend_room(on));
}

/* The mean of the pixels in one of rows x columns cells. */
static double cell_mean(const raster *picture, size_t row, size_t rows, size_t column, size_t columns)
{
    size_t top = row * picture->height / rows, bottom = MAX((row + 1) * picture->height / rows, top + 1);
    size_t left = column * picture->width / columns,
           right = MAX((column + 1) * picture->width / columns, left + 1);
    double mean = 0;
    for (size_t i = top; i < bottom; i++)
        for (size_t j = left; j < right; j++)
            mean += picture->pixels[i * picture->width + j] / (double)((bottom - top) * (right - left));
    return mean;
}

/* Shades of characters, each of which is about twice as tall as it is wide. */
static void write_text_picture(FILE *out, const canvas *on, const chart *plot, double low, double high)
{
    static const char shades[] = " .:-=+*#%@";
    const raster *picture = &plot->picture;
    double zoom = fmin(on->height / (double)picture->height, on->width / 2.0 / (double)picture->width);
    size_t rows = (size_t)fmax(1, zoom * (double)picture->height),
           columns = (size_t)fmax(1, 2 * zoom * (double)picture->width);
    json_t *title = printable("%s [%.3g to %.3g]", json_string_value(plot->title), low, high);
    fputs("set print '-'\nprint ", out);
    write_text(out, on, json_string_value(title), characters_across(on));
    json_decref(title);
    for (size_t i = 0; i < rows; i++) {
        fputs("\nprint \"", out);
        for (size_t j = 0; j < columns; j++) {
            double level =
                fmin(fmax((cell_mean(picture, i, rows, j, columns) - low) / (high - low), 0), 0.999);
            fprintf(out, "\\%03o", shades[(size_t)(level * (sizeof shades - 1))]);
        }
        fputc('"', out);
    }
    fputc('\n', out);
}

/* In grey, and no finer than the canvas. What it sets is undone for the charts after it. */
static void write_picture(FILE *out, const canvas *on, const chart *plot)
{
    const raster *picture = &plot->picture;
    double low = INFINITY, high = -INFINITY;
    for (size_t j = 0; j < picture->height * picture->width; j++) {
        low = fmin(low, picture->pixels[j]);
        high = fmax(high, picture->pixels[j]);
    }
    high = high - low > 1e-9 * fabs(high) ? high : low + fmax(fabs(low), 1);
    if (on->kind == MEDIUM_TEXT) {
        write_text_picture(out, on, plot, low, high);
        return;
    }
    /* gnuplot draws no image that is one cell across. */
    size_t rows = MAX(MIN(picture->height, (size_t)on->height), 2),
           columns = MAX(MIN(picture->width, (size_t)on->width), 2);
    fputs("$picture << END\n", out);
    for (size_t i = 0; i < rows; i++)
        for (size_t j = 0; j < columns; j++)
            fprintf(out, "%.9g%c", cell_mean(picture, i, rows, j, columns), j + 1 < columns ? ' ' : '\n');
    fputs("END\n", out);
    write_setting(out, on, "title", json_incref(plot->title), title_font(on));
    fprintf(out,
            "unset logscale\nunset xlabel\nunset ylabel\nunset xtics\nunset ytics\nunset border\nset palette "
            "gray\n"
            "set xrange [-0.5:%zu-0.5]\nset yrange [%zu-0.5:-0.5]\nset cbrange [%.17e:%.17e]\nset size ratio "
            "%g\nset rmargin\n"
            "plot $picture matrix with image notitle\nset size noratio\nset xtics out nomirror\nset ytics "
            "out nomirror\n%s",
            columns, rows, low, high, (double)picture->height / (double)picture->width, frame_style);
}

/* Above their points, or below one that lies under its neighbours. */
static void write_captions(FILE *out, const canvas *on, const chart *plot, const curve *line)
{
    for (size_t i = 0; i < json_array_size(line->captions); i++) {
        const point *p = line->points;
        double x = axis_position(&plot->x, p[i].x), y = axis_position(&plot->y, p[i].y);
        bool dips = i > 0 && i + 1 < line->count && 2 * p[i].y < p[i - 1].y + p[i + 1].y;
        if (!(x >= 0 && x <= 1 && y >= 0 && y <= 1))
            continue;
        fputs("set label ", out);
        write_text(out, on, json_string_value(json_array_get(line->captions, i)), characters_across(on));
        fprintf(out, " at graph %.6f,%.6f center front offset 0,%s\n", x, y, dips && y > 0.1 ? "-1" : "1");
    }
}

static void write_chart(FILE *out, const canvas *on, const chart *plot)
{
    fputs("unset label\n", out);
    if (plot->picture.pixels) {
        write_picture(out, on, plot);
        return;
    }
    write_frame(out, on, plot);
    for (size_t c = 0; c < plot->count; c++) {
        write_data(out, on, plot, c);
        write_captions(out, on, plot, plot->curves[c]);
    }
    fputs("plot ", out);
    /* Behind an averaged line, a band shows the spread that the average hides. */
    for (size_t c = 0; on->kind != MEDIUM_TEXT && plot->count <= MOST_BANDS && c < plot->count; c++) {
        const curve *line = plot->curves[c];
        if (line->style == MARK_LINE && line->count > 2 * (size_t)columns_for(on, line))
            fprintf(
                out,
                "$curve%zu using 1:3:4 with filledcurves fs transparent solid 0.18 noborder lc rgb '#%06x' "
                "notitle, ",
                c, pen_of(line->colour).rgb);
    }
    for (size_t c = 0; c < plot->count; c++) {
        write_clause(out, on, plot->curves[c], c);
        fputs(c + 1 < plot->count ? ", " : "\n", out);
    }
}

static void write_terminal(FILE *out, const canvas *on, int width, int height)
{
    if (on->kind == MEDIUM_TEXT)
        fprintf(out, "set terminal dumb noenhanced nofeed size %d,%d %s\n", width, height,
                on->colour ? "ansi" : "mono");
    else if (on->kind == MEDIUM_SVG)
        fprintf(
            out,
            "set terminal svg noenhanced size %d,%d name 'plot%d' font 'sans-serif,13' background 'white'\n",
            width, height, on->serial);
    else if (on->kind == MEDIUM_PNG)
        fprintf(out, "set terminal pngcairo noenhanced size %d,%d font 'sans,10' fontscale 0.95\n", width,
                height);
    else
        fprintf(out,
                "set terminal pdfcairo noenhanced size %gin,%gin font 'sans,10' fontscale 0.68 linewidth 1\n",
                width / 96.0, height / 96.0);
}

static void write_grid(FILE *out, const canvas *on, chart *const *charts, size_t count)
{
    int columns = count > 1 ? 2 : 1, rows = ((int)count + columns - 1) / columns, height = 0;
    for (size_t i = 0; i < count; i++)
        height = MAX(height, chart_height(on, charts[i]));
    write_terminal(out, on, columns * on->width, rows * height + (on->title ? 2 * LINE_PIXELS : 0));
    fputs(frame_style, out);
    fprintf(out, "set multiplot layout %d,%d", rows, columns);
    if (on->title) {
        fputs(" title ", out);
        write_text(out, on, on->title, (size_t)columns * characters_across(on));
        fputs(on->kind == MEDIUM_SVG ? " font ',18'" : " font ',14'", out);
    }
    fputc('\n', out);
    for (size_t i = 0; i < count; i++)
        write_chart(out, on, charts[i]);
    fputs("unset multiplot\n", out);
}

void script_write(FILE *out, const canvas *on, chart *const *charts, size_t count)
{
    fputs("set encoding utf8\nset border 3\nset tics out nomirror scale 0\nset clip two\n"
          "set key below Left reverse samplen 3\n",
          out);
    if (on->kind != MEDIUM_TEXT)
        write_grid(out, on, charts, count);
    if (on->kind == MEDIUM_TEXT && on->title) {
        fputs("set print '-'\nprint ", out);
        write_text(out, on, on->title, characters_across(on));
        fputc('\n', out);
    }
    for (size_t i = 0; on->kind == MEDIUM_TEXT && i < count; i++) {
        write_terminal(out, on, on->width, chart_height(on, charts[i]));
        write_chart(out, on, charts[i]);
    }
}
