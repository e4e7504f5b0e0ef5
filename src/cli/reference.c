/* The man page, bash completion and the Markdown reference, from the command and option tables. */
#include "cli/help.h"

#include "base/memory.h"
#include <stdio.h>
#include <string.h>

static const char EXIT_STATUSES[] =
    "0: done, or --max-time spent on training. 2: bad options or input. 3: diverged or not converged. "
    "75: stopped by a signal; go on with --resume, or for solve with --start. 1: anything else.";

static const char CONFIGS[] =
    "A config is a YAML file of 'option: value' lines, at most 16 MiB, with no nesting but for a plain list. "
    "Flags override it, and its paths are relative to it. The value auto asks for an automatic default.";

static void print_takers(const option_row *row)
{
    const char *separator = "";
    for (const command *const *each = commands; *each; each++)
        if (row->commands & (*each)->id) {
            printf("%s%s", separator, (*each)->name);
            separator = ", ";
        }
    if (row->commands & FOR_LIBRARY)
        printf("%slibrary", separator);
}

/* Prints the text with a backslash before each of the special characters. */
static void print_escaped(const char *text, const char *special)
{
    for (; *text; text++)
        printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
}

static void print_roff(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    print_escaped(text, "-\\");
    fputs(after, stdout);
}

static void print_man(void)
{
    puts(".TH EASGD 1 \"\" \"easgd " EASGD_VERSION
         "\"\n.SH NAME\neasgd \\- train models and solve least squares "
         "over MPI\n.SH SYNOPSIS\n[mpirun \\-np N]\n.B easgd\nCOMMAND [options]\n.SH COMMANDS");
    for (const command *const *each = commands; *each; each++) {
        printf(".TP\n\\fB%s\\fR", (*each)->name);
        print_roff(" ", (*each)->operands, "\n");
        print_roff("\\&", (*each)->summary, "\n.br\n");
        print_roff("Example: ", (*each)->example, "\n");
    }
    print_roff(".SH OPTIONS\n", CONFIGS, "\n");
    for (const option_row *row = option_rows; row < option_rows + option_row_count; row++) {
        char usage[USAGE_SIZE];
        print_roff(".TP\n\\fB", option_usage(row, usage), "\\fR\n");
        print_roff("\\&", row->help, ".\n");
        if (option_default(row))
            print_roff("Default: ", option_default(row), ".\n");
        fputs("For: ", stdout);
        print_takers(row);
        puts(".");
    }
    print_roff(".SH EXIT STATUS\n", EXIT_STATUSES, "\n.SH SEE ALSO\n.BR mpirun (1),\n.BR h5dump (1)\n");
}

static void print_markdown(void)
{
    printf("# Options\n\nThis page is the output of `easgd reference markdown`. A flag, a config key and a "
           "key of "
           "`easgd_set` share one name.\n\n%s\n\nExit status. %s\n\n## Commands\n\n| Command | Job "
           "|\n|---|---|\n",
           CONFIGS, EXIT_STATUSES);
    for (const command *const *each = commands; *each; each++) {
        printf("| `easgd %s ", (*each)->name);
        print_escaped((*each)->operands, "|");
        printf("` | %s |\n", (*each)->summary);
    }
    puts("\n## Options\n\n| Option | Meaning | Default | For |\n|---|---|---|---|");
    for (const option_row *row = option_rows; row < option_rows + option_row_count; row++) {
        char usage[USAGE_SIZE];
        fputs("| `", stdout);
        print_escaped(option_usage(row, usage), "|");
        fputs("` | ", stdout);
        print_escaped(row->help, "|*<");
        if (row->range)
            printf("; in `%s`", row->range);
        fputs(" | ", stdout);
        print_escaped(option_default(row) ? option_default(row) : "", "|*<");
        fputs(" | ", stdout);
        print_takers(row);
        puts(" |");
    }
}

static void print_bash_cases(const command *which)
{
    char name[OPTION_CHOICE_SIZE];
    for (const option_row *row = option_rows; row < option_rows + option_row_count; row++)
        if (row->commands & which->id && row->kind == OPTION_CHOICE)
            printf("    %s:--%s:*) words='%s' ;;\n", which->name, option_name(row, name), row->value);
    printf("    %s:*:-*) words='--help|--help-all", which->name);
    for (const option_row *row = option_rows; row < option_rows + option_row_count; row++)
        if (row->commands & which->id)
            printf("|--%s", option_name(row, name));
    puts("' ;;");
}

static void print_bash(void)
{
    puts("# shellcheck shell=bash\n_easgd() {\n  local word=${COMP_WORDS[COMP_CWORD]} words=\n"
         "  case ${COMP_WORDS[1]}:${COMP_WORDS[COMP_CWORD - 1]}:$word in");
    for (const command *const *each = commands; *each; each++)
        print_bash_cases(*each);
    fputs("  esac\n  ((COMP_CWORD > 1)) || words='--help|--version", stdout);
    for (const command *const *each = commands; *each; each++)
        printf("|%s", (*each)->name);
    puts("'\n  mapfile -t COMPREPLY < <(compgen -W \"${words//|/ }\" -- \"$word\")\n}\n"
         "complete -o default -F _easgd easgd");
}

easgd_status help_reference(const char *form, error *err)
{
    static const struct {
        const char *name;
        void (*print)(void);
    } forms[] = {{"man", print_man}, {"bash", print_bash}, {"markdown", print_markdown}};
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (strcmp(form, forms[i].name) == 0) {
            forms[i].print();
            return EASGD_OK;
        }
    return fail(err, EASGD_ERR_INPUT, "reference needs one of man, bash and markdown");
}
