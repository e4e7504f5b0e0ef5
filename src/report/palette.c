/* The colours, dashes and markers. */
#include "report/palette.h"

#include "base/memory.h"

/* The palette of Okabe and Ito, which colour-blind readers can tell apart, less its yellow, which is faint on
 * white. */
static const unsigned hues[COLOUR_COUNT] = {0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7,
                                            0xe69f00, 0x56b4e9, 0x000000};

static const char *const dashes[] = {NULL, "5,4", "1.5,3", "9,3,1.5,3"};

/* Five shapes against seven hues, so that a hue comes back with another shape. */
static const struct {
    int type;
    const char *outline; /* an SVG path around the origin */
} markers[] = {
    {7, "M-4,0a4,4 0 1,0 8,0a4,4 0 1,0 -8,0"},
    {5, "M-4,-4h8v8h-8z"},
    {9, "M0,-5l5,8h-10z"},
    {13, "M0,-5l5,5l-5,5l-5,-5z"},
    {11, "M0,5l5,-8h-10z"},
};

pen pen_of(int colour)
{
    if (colour < 0)
        return (pen){colour == COLOUR_GREY ? 0x888888 : 0x000000, NULL, markers[0].type};
    size_t index = (size_t)colour;
    return (pen){hues[index % COLOUR_COUNT], dashes[index / COLOUR_COUNT % COUNT_OF(dashes)],
                 markers[index % COUNT_OF(markers)].type};
}

unsigned bar_shade(int piece)
{
    static const unsigned shades[] = {0x40306b, 0x8577b5, 0xc2b9e0, 0xe0ddd5};
    return shades[(size_t)piece % COUNT_OF(shades)];
}

void pen_write_sample(FILE *out, int colour)
{
    pen drawn = pen_of(colour);
    fprintf(
        out,
        "<svg class=\"pen\" viewBox=\"-22 -7 44 14\" aria-hidden=\"true\"><path d=\"M-22,0h44\" "
        "stroke=\"#%06x\" stroke-width=\"2\" stroke-dasharray=\"%s\"/><path d=\"%s\" fill=\"#%06x\"/></svg>",
        drawn.rgb, drawn.dashes ? drawn.dashes : "none", markers[(size_t)colour % COUNT_OF(markers)].outline,
        drawn.rgb);
}
