/* Chooses scales, ranges and ticks. */
#include "report/axis.h"

#include "base/memory.h"
#include <math.h>

typedef struct axis_range {
    double low, high, lowest_positive;
} axis_range;

static void include(axis_range *seen, const axis *along, double value)
{
    if (along->ceiling > 0)
        value = fmin(value, along->ceiling);
    seen->low = fmin(seen->low, value);
    seen->high = fmax(seen->high, value);
    if (value > 0)
        seen->lowest_positive = fmin(seen->lowest_positive, value);
}

static axis_range horizontal_range(const chart *plot)
{
    axis_range seen = {INFINITY, -INFINITY, INFINITY};
    for (size_t c = 0; c < plot->count; c++) {
        const curve *line = plot->curves[c];
        for (size_t i = 0; line->style != MARK_CONTOUR && i < line->count; i++) {
            include(&seen, &plot->x, line->points[i].x);
            if (line->style == MARK_BAR)
                include(&seen, &plot->x, line->points[i].y);
        }
    }
    return seen;
}

/* Single noisy values come arbitrarily close to zero, which would stretch a log axis for nothing. This is a
 * tenth of the lowest mean over a stretch of the line; or 0 for a short one. */
static double noise_floor(const curve *line)
{
    size_t stretch = MAX(line->count / 200, 4);
    double lowest = line->count >= 10 * stretch && line->style <= MARK_FAINT ? INFINITY : 0;
    for (size_t end = line->count; lowest > 0 && end >= stretch; end -= stretch) {
        double sum = 0;
        for (size_t i = end - stretch; i < end; i++)
            sum += line->points[i].y;
        lowest = fmin(lowest, sum / (double)stretch / 10);
    }
    return lowest > 0 ? fmin(lowest, line->points[line->count - 1].y) : 0;
}

/* Of the points within the horizontal axis, which is fitted already. */
static axis_range vertical_range(const chart *plot)
{
    axis_range seen = {INFINITY, -INFINITY, INFINITY};
    for (size_t c = 0; c < plot->count; c++) {
        const curve *line = plot->curves[c];
        if (line->style == MARK_CONTOUR || line->style == MARK_ABOVE || line->count == 0)
            continue;
        double start = plot->x.low, least = plot->y.scale == SCALE_LINEAR ? 0 : noise_floor(line);
        if (plot->y.past_start && line->count >= 8)
            start = fmax(start, 0.03 * line->points[line->count - 1].x);
        for (const point *p = line->points; p < line->points + line->count; p++)
            if (p->x >= start && p->x <= plot->x.high)
                include(&seen, &plot->y, least > 0 ? fmax(p->y, least) : p->y);
    }
    return seen;
}

static double to_scale(const axis *along, double value)
{
    return along->scale == SCALE_LOG ? log10(value) : value;
}

static double from_scale(const axis *along, double value)
{
    return along->scale == SCALE_LOG ? pow(10, fmax(value, -300)) : value;
}

/* `margin` is the share of the range to add at an end that was left open. */
static void fit(axis *along, axis_range seen, double margin)
{
    bool allows_log = !(along->low <= 0) && !(along->high <= 0);
    if (along->scale == SCALE_BY_VALUES)
        along->scale =
            allows_log && seen.low >= 0 && seen.high > 5 * seen.lowest_positive ? SCALE_LOG : SCALE_LINEAR;
    if (along->scale == SCALE_LOG && (!allows_log || seen.high <= 0))
        along->scale = SCALE_LINEAR;
    if (!(seen.low <= seen.high))
        seen = (axis_range){0, 1, 0.1};

    double low = to_scale(along, fmax(along->scale == SCALE_LOG ? seen.lowest_positive : seen.low, -1e250));
    double high = to_scale(along, seen.high);
    if (!isnan(along->low))
        high = fmax(high, low = to_scale(along, along->low));
    if (!isnan(along->high))
        low = fmin(low, high = to_scale(along, along->high));
    double room = margin * (high - low);
    if (high - low <= 1e-12 * fmax(fabs(low), fabs(high)) + 1e-290)
        room = along->scale == SCALE_LOG || fabs(high) < 1e-280 ? 0.5 : 0.05 * fabs(high);
    if (isnan(along->low))
        along->low =
            room > 0 || along->scale == SCALE_LINEAR ? from_scale(along, low - room) : seen.lowest_positive;
    if (isnan(along->high))
        along->high = room > 0 ? from_scale(along, high + room) : seen.high;
    if (along->percent && along->low < 100 && seen.high <= 100)
        along->high = fmin(along->high, 100 + margin * (100 - along->low));
}

void chart_fit_axes(chart *plot)
{
    bool lines_alone = true;
    for (size_t c = 0; c < plot->count; c++)
        lines_alone = lines_alone && plot->curves[c]->style <= MARK_DASHED;
    bool bars = plot->count > 0 && plot->curves[0]->style == MARK_BAR;
    fit(&plot->x, horizontal_range(plot), lines_alone || bars ? 0 : 0.05);
    fit(&plot->y, vertical_range(plot), 0.05);
}

double axis_position(const axis *along, double value)
{
    double low = to_scale(along, along->low);
    return (to_scale(along, value) - low) / (to_scale(along, along->high) - low);
}

double axis_value(const axis *along, double position)
{
    double low = to_scale(along, along->low);
    return from_scale(along, low + position * (to_scale(along, along->high) - low));
}

/* Large round values read best as 200k or 1.5M. */
static tick tick_at(double value, double largest)
{
    tick result = {.value = value};
    int group =
        largest >= 1e4 && fabs(value) < 1e15 && fabs(value) >= 1000 ? (int)(log10(fabs(value)) / 3) : 0;
    static const char *const suffixes[] = {"", "k", "M", "G", "T"};
    snprintf(result.text, sizeof result.text, "%.13g%s", value / pow(1000, group), suffixes[group]);
    return result;
}

/* The nearest of 1, 2 and 5 times a power of ten. */
static double round_step(double rough)
{
    double decade = pow(10, floor(log10(rough)));
    return decade * (rough > 7 * decade ? 10 : rough > 3.2 * decade ? 5 : rough > 1.4 * decade ? 2 : 1);
}

static size_t linear_ticks(const axis *along, int wanted, tick out[MOST_TICKS])
{
    double step = round_step((along->high - along->low) / wanted);
    double first = ceil(along->low / step - 1e-9), largest = fmax(fabs(along->low), fabs(along->high));
    size_t count = 0;
    /* Adding the count also turns a first of -0 into 0. */
    for (; count < MOST_TICKS && first + (double)count <= along->high / step + 1e-9; count++)
        out[count] = tick_at((first + (double)count) * step, largest);
    return count;
}

static size_t log_ticks(const axis *along, int wanted, tick out[MOST_TICKS])
{
    static const double tick_patterns[][8] = {{1}, {1, 3}, {1, 2, 5}, {1, 1.5, 2, 3, 5, 7}};
    double decades = log10(along->high) - log10(along->low), per_decade = wanted / decades;
    const double *pattern = tick_patterns[per_decade >= 5 ? 3 : per_decade >= 2.4 ? 2 : per_decade >= 1.7];
    int stride = (int)round_step(fmax(ceil(decades / (wanted + 2)), 1));
    size_t count = 0;
    for (int power = stride * (int)floor(log10(along->low) / stride); power <= log10(along->high) + 1e-9;
         power += stride) {
        for (const double *mantissa = pattern; *mantissa > 0 && count < MOST_TICKS; mantissa++) {
            double value = *mantissa * pow(10, power);
            if (value >= along->low * (1 - 1e-9) && value <= along->high * (1 + 1e-9))
                out[count++] = tick_at(value, along->high);
        }
    }
    return count;
}

size_t axis_ticks(const axis *along, int wanted, tick out[MOST_TICKS])
{
    wanted = MAX(2, MIN(wanted, MOST_TICKS / 2));
    bool wide = along->scale == SCALE_LOG && along->high > 4 * along->low;
    return wide ? log_ticks(along, wanted, out) : linear_ticks(along, wanted, out);
}
