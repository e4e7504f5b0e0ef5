/* Writes the HTML report. Text enters it through write_value alone. */
#include "report/page.h"

#include "base/memory.h"
#include "report/comparison/comparison.h"
#include "report/diagnosis.h"
#include "report/gnuplot.h"
#include "report/overview.h"
#include "report/wording.h"
#include <string.h>

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
    "'unsafe-inline'\">\n"
    "<style>\n"
    "body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff; max-width: 1320px;\n"
    "  margin: 0 auto; padding: 8px min(24px, 3vw) 48px; }\n"
    "h1 { font-size: 24px; } h1, h3, td, li { overflow-wrap: anywhere; }\n"
    "h2 { font-size: 19px; border-bottom: 1px solid #ddd; margin-top: 32px; }\n"
    ".grid { display: grid; gap: 16px 32px; grid-template-columns: repeat(auto-fill, minmax(min(100%, "
    "520px), 1fr)); }\n"
    "svg { width: 100%; height: auto; } figure { margin: 0; }\n"
    ".scroll { overflow: auto; } .rows { margin-top: 8px; max-height: 320px; font-size: 14px; }\n"
    "table { border-collapse: collapse; font-variant-numeric: tabular-nums; }\n"
    "th, td { text-align: left; vertical-align: top; padding: 2px 16px 2px 0; }\n"
    "th { color: #555; font-weight: 600; } section th, .rows td { white-space: nowrap; }\n"
    ".rows th { position: sticky; top: 0; background: #fff; } tr.differs td { font-weight: 700; }\n"
    "ul { background: #fff4e0; border-left: 4px solid #e69f00; padding: 8px 12px 8px 28px; }\n"
    "svg.pen { width: 44px; height: 14px; margin-right: 8px; vertical-align: -1px; }\n"
    ".note { color: #555; font-size: 14px; margin: 6px 0; }\n"
    ".runs { font-size: 14px; } .runs th, .runs td { padding: 3px 10px; }\n"
    ".runs th { vertical-align: bottom; } .runs td { border-top: 1px solid #e6e6e6; white-space: nowrap; }\n"
    ".runs .parts th { font-weight: 400; color: #666; white-space: nowrap; }\n"
    ".runs .starts { border-left: 1px solid #bbb; } .runs .number { text-align: right; }\n"
    ".runs .chosen { color: #666; } .runs .best { font-weight: 700; background: #eef1f4; }\n"
    ".best span::after { content: '*'; position: absolute; } .best span { position: relative; }\n"
    ".runs .run { position: sticky; left: 0; z-index: 1; background: #fff; padding-left: 0; }\n"
    ".runs td span { display: inline-block; vertical-align: top; width: max-content; white-space: normal;\n"
    "  max-width: min(15em, 32vw); }\n"
    ".runs .last { position: sticky; right: 0; box-shadow: inset 1px 0 #e6e6e6; }\n"
    ".runs .last:not(.best) { background: #fff; }\n"
    "@media (max-width: 700px) { .runs .parts, .runs .chosen, .runs .secondary { display: none; }\n"
    "  .runs { font-size: 12px; } .runs th, .runs td { padding: 3px 7px 3px 4px; } }\n"
    ".options th, .options td { white-space: nowrap; }\n"
    "</style>\n";

static void write_value(FILE *out, const char *tag, json_t *value)
{
    json_t *text = value_wording(value);
    fprintf(out, "<%s>", tag);
    for (const char *c = json_string_value(text); c && *c; c++) {
        const char *entity = *c == '<' ? "&lt;" : *c == '>' ? "&gt;" : *c == '&' ? "&amp;" : NULL;
        if (entity)
            fputs(entity, out);
        else
            fputc(*c, out);
    }
    fprintf(out, "</%s>", tag);
    json_decref(text);
}

/* write_value for a string that the caller hands over. */
static void write_new(FILE *out, const char *tag, json_t *text)
{
    write_value(out, tag, text);
    json_decref(text);
}

static void write_table(FILE *out, json_t *rows)
{
    const char *key = NULL;
    json_t *cell = NULL;
    fputs("<div class=\"scroll rows\"><table>\n<tr>", out);
    json_object_foreach (json_array_get(rows, 0), key, cell)
        write_new(out, "th", key_wording(key));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        fputs("</tr>\n<tr>", out);
        json_object_foreach (json_array_get(rows, i), key, cell)
            write_value(out, "td", cell);
    }
    fputs("</tr>\n</table></div>\n", out);
}

static void write_notes(FILE *out, const json_t *notes)
{
    for (size_t i = 0; i < json_array_size(notes); i++) {
        fputs("<div class=\"note\">", out);
        write_value(out, "span", json_array_get(notes, i));
        fputs("</div>\n", out);
    }
}

static const char *part_of(const json_t *columns, size_t c)
{
    return member_text(json_array_get(columns, c), "part");
}

static bool starts_part(const json_t *columns, size_t c)
{
    return c > 0 && strcmp(part_of(columns, c), part_of(columns, c - 1)) != 0;
}

/* The first and the last column stay in view while a wide table scrolls. */
static void open_cell(FILE *out, const char *tag, const json_t *columns, size_t c, bool best)
{
    const json_t *column = json_array_get(columns, c);
    fprintf(out, "<%s class=\"%s%s%s%s%s%s\">", tag, part_of(columns, c),
            starts_part(columns, c) ? " starts" : "",
            c > 0 && c + 1 == json_array_size(columns) ? " last" : "",
            json_is_true(json_object_get(column, "numeric")) ? " number" : "",
            json_is_true(json_object_get(column, "secondary")) ? " secondary" : "", best ? " best" : "");
}

static void write_headings(FILE *out, const json_t *columns)
{
    size_t count = json_array_size(columns);
    fputs("<tr class=\"parts\"><th class=\"run\"></th>", out);
    for (size_t first = 1, end = 1; first < count; first = end) {
        while (++end < count && !starts_part(columns, end))
            continue;
        fprintf(out, "<th class=\"starts\" colspan=\"%zu\">%s</th>", end - first, part_of(columns, first));
    }
    fputs("</tr>\n<tr>", out);
    for (size_t c = 0; c < count; c++) {
        open_cell(out, "th", columns, c, false);
        write_value(out, "span", json_object_get(json_array_get(columns, c), "heading"));
        fputs("</th>", out);
    }
    fputs("</tr>\n", out);
}

/* Chosen settings must not push the results out of the window. */
static void limit_columns(json_t *columns, json_t *notes)
{
    enum { MOST_COLUMNS = 14 };
    size_t before = json_array_size(columns);
    for (size_t c = before; c-- > 0 && json_array_size(columns) > MOST_COLUMNS;)
        if (strcmp(part_of(columns, c), "chosen") == 0)
            json_array_remove(columns, c);
    if (json_array_size(columns) < before)
        json_array_append_new(notes,
                              json_string("More chosen settings differ; they are in bold under Settings."));
}

/* A single run's lines have colours of their own, so it gets no sample of one. */
static void write_comparison(FILE *out, const run_view *runs, size_t count, error *err)
{
    json_t *compared = comparison(runs, count, err), *columns = comparison_columns(compared);
    limit_columns(columns, json_object_get(compared, "notes"));
    fputs("\n<div class=\"scroll\"><table class=\"runs\">\n", out);
    write_headings(out, columns);
    for (size_t r = 0; r < count; r++) {
        fputs("<tr>", out);
        for (size_t c = 0; c < json_array_size(columns); c++) {
            const json_t *column = json_array_get(columns, c);
            open_cell(out, "td", columns, c,
                      json_is_true(json_array_get(json_object_get(column, "best"), r)));
            if (c == 0 && count > 1)
                pen_write_sample(out, (int)r);
            write_value(out, "span", json_array_get(json_object_get(column, "cells"), r));
            fputs("</td>", out);
        }
        fputs("</tr>\n", out);
    }
    fputs("</table></div>\n", out);
    write_notes(out, json_object_get(compared, "notes"));
    json_decref(columns);
    json_decref(compared);
}

static void write_diagnosis(FILE *out, const run_view *run)
{
    json_t *findings = diagnose(run), *sentences = diagnosis_sentences(findings);
    size_t count = json_array_size(sentences);
    fputs(count > 0 ? "<ul>" : "", out);
    for (size_t i = 0; i < count; i++)
        write_value(out, "li", json_array_get(sentences, i));
    fputs(count > 0 ? "</ul>\n" : "", out);
    json_decref(sentences);
    json_decref(findings);
}

static void write_summary(FILE *out, const run_view *run, bool named)
{
    json_t *figures = overview(run), *lines = overview_wording(figures, SIZE_MAX), *value = NULL;
    const char *key = NULL;
    fputs("<section>\n", out);
    if (named)
        write_new(out, "h3", printable("%s", run->label));
    fputs("<table>\n", out);
    json_object_foreach (lines, key, value) {
        if (json_is_array(value))
            continue;
        fputs("<tr>", out);
        write_new(out, "th", key_wording(key));
        write_value(out, "td", value);
        fputs("</tr>\n", out);
    }
    fputs("</table>\n", out);
    if (named)
        write_diagnosis(out, run);
    /* A single run has room for its table beside its figures. */
    fputs(named ? "" : "</section>\n<section>\n", out);
    json_object_foreach (lines, key, value)
        if (json_is_object(json_array_get(value, 0)))
            write_table(out, value);
    fputs("</section>\n", out);
    json_decref(lines);
    json_decref(figures);
}

static void write_plots(FILE *out, const figure *all, const canvas *on, error *err)
{
    for (size_t i = 0; i < all->count && !failed(err); i++) {
        canvas single = {.kind = MEDIUM_SVG, .width = on->width, .height = on->height, .serial = (int)i};
        size_t size = 0;
        char *picture = gnuplot_draw(&single, all->charts + i, 1, &size, err);
        const char *element = picture ? strstr(picture, "<svg") : NULL;
        if (element)
            fprintf(out, "<figure>%s</figure>\n", element);
        else
            fail(err, EASGD_ERR_IO, "gnuplot wrote no SVG");
        free(picture);
    }
}

/* A row for each setting and a column for each run, in bold where the runs differ. */
static void write_settings(FILE *out, const run_view *runs, size_t count)
{
    json_t *all = json_object(), *first = NULL;
    const char *key = NULL;
    fputs("<div class=\"scroll\"><table class=\"options\">\n<tr><th>option</th>", out);
    for (size_t r = 0; r < count; r++) {
        json_object_update_missing(all, runs[r].settings);
        write_new(out, "th", printable("%s", count > 1 ? runs[r].label : "value"));
    }
    json_object_foreach (all, key, first) {
        bool differs = false;
        for (size_t r = 0; r < count; r++)
            differs = differs || !json_equal(first, json_object_get(runs[r].settings, key));
        fputs(differs ? "</tr>\n<tr class=\"differs\">" : "</tr>\n<tr>", out);
        write_new(out, "th", printable("%s", key));
        for (size_t r = 0; r < count; r++)
            write_value(out, "td", json_object_get(runs[r].settings, key));
    }
    fputs("</tr>\n</table></div>\n", out);
    json_decref(all);
}

char *page_write(const run_view *runs, size_t count, const figure *all, const canvas *on, size_t *size,
                 error *err)
{
    char *page = NULL;
    FILE *out = open_memstream(&page, size);
    if (!out) {
        fail(err, EASGD_ERR_MEMORY, "out of memory for the report");
        return NULL;
    }
    json_t *title = on->title    ? printable("%s", on->title)
                    : count == 1 ? printable("easgd report: %s", runs[0].label)
                                 : printable("easgd report: %zu runs", count);
    fputs(head, out);
    write_value(out, "title", title);
    fputs("\n</head>\n<body>\n", out);
    write_new(out, "h1", title);
    write_comparison(out, runs, count, err);
    if (count == 1)
        write_diagnosis(out, runs);
    fputs("<h2>Plots</h2>\n<div class=\"grid\">\n", out);
    write_plots(out, all, on, err);
    fputs("</div>\n", out);
    write_notes(out, all->notes);
    fputs("<h2>Summary</h2>\n<div class=\"grid\">\n", out);
    for (size_t r = 0; r < count; r++)
        write_summary(out, &runs[r], count > 1);
    fputs("</div>\n<h2>Settings</h2>\n", out);
    write_settings(out, runs, count);
    fputs("</body>\n</html>\n", out);
    if (fclose(out) != 0)
        fail(err, EASGD_ERR_MEMORY, "out of memory for the report");
    if (!failed(err))
        return page;
    free(page);
    return NULL;
}
