/* The text of --help. */
#include "cli/help.h"

#include <stdio.h>
#include <string.h>

enum { HELP_COLUMN = 22, LINE_WIDTH = 100 };

const char *option_usage(const option_row *row, char out[USAGE_SIZE])
{
    char name[OPTION_CHOICE_SIZE];
    snprintf(out, USAGE_SIZE, "--%s%s%s", option_name(row, name), row->value ? " " : "",
             row->value ? row->value : "");
    return out;
}

void help_overview(void)
{
    printf("Example: %s\n\nUsage: easgd COMMAND [options]\n\n", commands[0]->example);
    for (const command *const *each = commands; *each; each++)
        printf("  %-10s%s\n", (*each)->name, (*each)->summary);
    puts("\nEvery command works with and without mpirun. See easgd COMMAND --help, or man easgd.");
}

static void print_wrapped(const char *text, int column)
{
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column > HELP_COLUMN && column + 1 + length > LINE_WIDTH)
            column = printf("\n%*s", HELP_COLUMN, "") - 1;
        column += printf(" %.*s", length, text);
        text += length + (text[length] == ' ');
    }
    putchar('\n');
}

static void print_option(const option_row *row)
{
    char usage[USAGE_SIZE], name[OPTION_CHOICE_SIZE], text[1024];
    const char *preset = option_default(row);
    bool choices_apart = row->kind == OPTION_CHOICE && strlen(option_usage(row, usage)) > HELP_COLUMN - 2;
    if (choices_apart)
        snprintf(usage, sizeof usage, "--%s NAME", option_name(row, name));
    snprintf(text, sizeof text, "%s%s%s%s%s%s", row->help, choices_apart ? ": " : "",
             choices_apart ? row->value : "", preset ? " [" : "", preset ? preset : "", preset ? "]" : "");
    print_wrapped(text, printf("  %-*s", HELP_COLUMN - 2, choices_apart ? usage : option_usage(row, usage)));
}

void help_command(const command *which, bool all)
{
    printf("Example: %s\nUsage:   easgd %s %s [options]\n%s\n", which->example, which->name, which->operands,
           which->summary);
    if (which->details)
        printf("%s%s", which->details, text_ends_with(which->details, "\n") ? "" : "\n");
    putchar('\n');
    int hidden = 0;
    for (const option_row *row = option_rows; row < option_rows + option_row_count; row++)
        if (row->commands & which->id && (all || row->common))
            print_option(row);
        else if (row->commands & which->id)
            hidden++;
    if (hidden)
        printf("  %-*s list %d more; defaults are in brackets\n", HELP_COLUMN - 2, "--help-all", hidden);
}
