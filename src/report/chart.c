/* Builds and releases charts. */
#include "report/chart.h"

#include "base/element.h"
#include "base/memory.h"
#include "report/wording.h"
#include <math.h>

chart *figure_add(figure *all, json_t *title, json_t *x_label, json_t *y_label, error *err)
{
    bool room = reserve(&all->charts, &all->capacity, all->count + 1, sizeof(chart *), err);
    chart *plot = room ? allocate(1, sizeof *plot, err) : NULL;
    if (!plot) {
        json_decref(title);
        json_decref(x_label);
        json_decref(y_label);
        return NULL;
    }
    plot->title = title;
    plot->x = (axis){.label = x_label, .low = NAN, .high = NAN};
    plot->y = (axis){.label = y_label, .low = NAN, .high = NAN};
    all->charts[all->count++] = plot;
    return plot;
}

curve *chart_add(chart *plot, mark style, int colour, json_t *label, error *err)
{
    bool room = plot && reserve(&plot->curves, &plot->capacity, plot->count + 1, sizeof(curve *), err);
    curve *line = room ? allocate(1, sizeof *line, err) : NULL;
    if (!line) {
        json_decref(label);
        return NULL;
    }
    *line = (curve){.label = label, .style = style, .colour = colour};
    plot->curves[plot->count++] = line;
    return line;
}

void figure_note(figure *all, json_t *sentence)
{
    if (!all->notes)
        all->notes = json_array();
    if (!list_holds(all->notes, json_string_value(sentence)))
        json_array_append(all->notes, sentence);
    json_decref(sentence);
}

void curve_add(curve *line, double x, double y, error *err)
{
    /* The bounds leave room for sums of points and for the margins of a range. */
    if (line && fabs(x) < 1e250 && fabs(y) < 1e250 &&
        reserve(&line->points, &line->capacity, line->count + 1, sizeof(point), err))
        line->points[line->count++] = (point){fabs(x) < 1e-250 ? 0 : x, fabs(y) < 1e-250 ? 0 : y};
}

void curve_sort(curve *line)
{
    if (line->count > 1)
        qsort(line->points, line->count, sizeof(point), compare_doubles);
}

void curve_average(curve *line, size_t groups)
{
    for (size_t g = 0; g < groups; g++) {
        size_t first = g * line->count / groups, end = (g + 1) * line->count / groups;
        point mean = {0};
        for (size_t i = first; i < end; i++) {
            mean.x += line->points[i].x / (double)(end - first);
            mean.y += line->points[i].y / (double)(end - first);
        }
        line->points[g] = mean;
    }
    line->count = groups;
}

static void curve_free(curve *line)
{
    json_decref(line->label);
    json_decref(line->captions);
    free(line->points);
    free(line);
}

static void chart_free(chart *plot)
{
    for (size_t i = 0; i < plot->count; i++)
        curve_free(plot->curves[i]);
    json_decref(plot->title);
    json_decref(plot->x.label);
    json_decref(plot->y.label);
    json_decref(plot->bar_names);
    free(plot->picture.pixels);
    free(plot->curves);
    free(plot);
}

static void chart_prune(chart *plot)
{
    size_t kept = 0;
    for (size_t i = 0; i < plot->count; i++) {
        if (plot->curves[i]->count > 0)
            plot->curves[kept++] = plot->curves[i];
        else
            curve_free(plot->curves[i]);
    }
    plot->count = kept;
}

void figure_prune(figure *all)
{
    size_t kept = 0;
    for (size_t i = 0; i < all->count; i++) {
        chart_prune(all->charts[i]);
        if (all->charts[i]->count > 0 || all->charts[i]->picture.pixels)
            all->charts[kept++] = all->charts[i];
        else
            chart_free(all->charts[i]);
    }
    all->count = kept;
}

void figure_free(figure *all)
{
    for (size_t i = 0; i < all->count; i++)
        chart_free(all->charts[i]);
    json_decref(all->notes);
    free(all->charts);
    *all = (figure){0};
}
