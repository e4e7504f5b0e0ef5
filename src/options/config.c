/* Reading and writing YAML configs. */
#include "options/config.h"

#include "base/json_text.h"
#include "base/memory.h"
#include "options/value.h"
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <yaml.h>

enum { CONFIG_MOST_BYTES = 16 << 20 };

/* The parser is read event by event, so that nesting is refused at its first bracket. */
typedef struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *path;
    size_t line;
    settings *target;
    settings from_file; /* checks the values that flags override, and finds keys given twice */
} reader;

static void refuse_form(error *err)
{
    fail(err, EASGD_ERR_INPUT,
         "expected lines of the form 'option: value', with an ordinary space after the colon");
}

static yaml_event_type_t advance(reader *in, error *err)
{
    yaml_event_delete(&in->event);
    if (failed(err))
        return YAML_NO_EVENT;
    if (yaml_parser_parse(&in->parser, &in->event)) {
        in->line = in->event.start_mark.line + 1;
        return in->event.type;
    }
    /* A line that is no entry is noticed only on the next. */
    bool keyless = in->parser.context && strstr(in->parser.context, "simple key");
    in->line = (keyless ? in->parser.context_mark : in->parser.problem_mark).line + 1;
    if (keyless)
        refuse_form(err);
    fail(err, EASGD_ERR_INPUT, "%s: %s",
         in->parser.error == YAML_READER_ERROR ? "not UTF-8 text" : "not valid YAML",
         in->parser.problem ? in->parser.problem : "it cannot be read");
    return YAML_NO_EVENT;
}

static const char *scalar(const reader *in) { return (const char *)in->event.data.scalar.value; }

static bool is_null(const reader *in)
{
    return in->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!*scalar(in) || strcmp(scalar(in), "~") == 0 || strcasecmp(scalar(in), "null") == 0);
}

static void set(reader *in, const option_row *row, bool overridden, const char *text, error *err)
{
    char name[OPTION_CHOICE_SIZE];
    const char *slash = strrchr(in->path, '/');
    bool relative = (row->kind == OPTION_PATH || row->kind == OPTION_PATHS) && slash && *text && *text != '/';
    char *value = text_format(err, "%.*s%s", relative ? (int)(slash + 1 - in->path) : 0, in->path, text);
    if (value && settings_set(&in->from_file, option_name(row, name), value, err) == EASGD_OK && !overridden)
        settings_set(in->target, name, value, err);
    free(value);
}

static void refuse_nesting(const option_row *row, error *err)
{
    char name[OPTION_CHOICE_SIZE];
    fail(err, EASGD_ERR_INPUT, "%s takes %s; a config has no nesting and no aliases", option_name(row, name),
         option_repeats(row) || row->kind == OPTION_COUNTS ? "a value or a list of values" : "one value");
}

static void read_list(reader *in, const option_row *row, bool overridden, error *err)
{
    char joined[OPTION_TEXT_SIZE] = "";
    while (advance(in, err) == YAML_SCALAR_EVENT) {
        size_t length = strlen(joined);
        if (option_repeats(row))
            set(in, row, overridden, scalar(in), err);
        else
            snprintf(joined + length, sizeof joined - length, "%s%s", length ? "," : "", scalar(in));
    }
    if (in->event.type != YAML_SEQUENCE_END_EVENT)
        refuse_nesting(row, err);
    else if (!option_repeats(row))
        set(in, row, overridden, joined, err);
}

/* Appends the list that has just begun, with commas. A member that is a list, or has commas, gets brackets.
 */
static void join_list(reader *in, bool inner, FILE *text, error *err)
{
    const char *comma = "";
    for (yaml_event_type_t type; (type = advance(in, err)) != YAML_SEQUENCE_END_EVENT && !failed(err);
         comma = ",") {
        if (type == YAML_SCALAR_EVENT) {
            bool groups = !inner && strchr(scalar(in), ',');
            fprintf(text, "%s%s%s%s", comma, groups ? "[" : "", scalar(in), groups ? "]" : "");
        } else if (type == YAML_SEQUENCE_START_EVENT && !inner) {
            fprintf(text, "%s[", comma);
            join_list(in, true, text, err);
            fputc(']', text);
        } else {
            fail(err, EASGD_ERR_INPUT, "expected a value, or a list of values such as [128, 64]");
        }
    }
}

/* Each entry becomes a text NAME=VALUES. */
static void read_mapping(reader *in, const option_row *row, bool overridden, error *err)
{
    while (advance(in, err) == YAML_SCALAR_EVENT) {
        char joined[OPTION_TEXT_SIZE + 2] = ""; /* what is cut short is still too long for a value */
        FILE *text = fmemopen(joined, sizeof joined - 1, "w");
        if (!text) {
            fail(err, EASGD_ERR_MEMORY, "out of memory");
            return;
        }
        fprintf(text, "%s=", scalar(in));
        yaml_event_type_t type = advance(in, err);
        if (type == YAML_SEQUENCE_START_EVENT)
            join_list(in, false, text, err);
        else if (type == YAML_SCALAR_EVENT)
            fputs(scalar(in), text);
        else
            fail(err, EASGD_ERR_INPUT, "each entry of %s takes a range or a list of values", row->field);
        fclose(text);
        set(in, row, overridden, joined, err);
    }
    if (in->event.type != YAML_MAPPING_END_EVENT)
        refuse_form(err);
}

static void read_entry(reader *in, error *err)
{
    const option_row *row = option_find(in->target->command, scalar(in), err);
    if (!row)
        return;
    if (settings_given(&in->from_file, row))
        fail(err, EASGD_ERR_INPUT, "%s is given twice", scalar(in));
    bool overridden = settings_mentioned(in->target, row);
    yaml_event_type_t type = advance(in, err);
    if (type == YAML_SEQUENCE_START_EVENT && (option_repeats(row) || row->kind == OPTION_COUNTS))
        read_list(in, row, overridden, err);
    else if (type == YAML_MAPPING_START_EVENT && row->keyed)
        read_mapping(in, row, overridden, err);
    else if (type != YAML_SCALAR_EVENT)
        refuse_nesting(row, err);
    else if (!*scalar(in))
        fail(err, EASGD_ERR_INPUT, "%s has no value; give one, or remove the line", row->field);
    else if (!is_null(in))
        set(in, row, overridden, scalar(in), err);
}

static void read_document(reader *in, error *err)
{
    yaml_event_type_t type = advance(in, err);
    if (type == YAML_MAPPING_START_EVENT)
        while ((type = advance(in, err)) == YAML_SCALAR_EVENT)
            read_entry(in, err);
    if (type != YAML_MAPPING_END_EVENT && !(type == YAML_SCALAR_EVENT && is_null(in)))
        refuse_form(err);
}

easgd_status config_read(settings *s, const char *path, error *err)
{
    struct stat found;
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return fail(err, EASGD_ERR_INPUT, "cannot read %s: %s", path, strerror(errno));
    if (fstat(fileno(stream), &found) == 0 && (S_ISDIR(found.st_mode) || found.st_size > CONFIG_MOST_BYTES)) {
        fclose(stream);
        return fail(err, EASGD_ERR_INPUT, "%s: a config is a file of at most 16 MiB", path);
    }
    reader in = {.path = path, .target = s};
    error cause = {0};
    settings_start(&in.from_file, s->command);
    yaml_parser_initialize(&in.parser);
    yaml_parser_set_input_file(&in.parser, stream);
    for (yaml_event_type_t type; (type = advance(&in, &cause)) != YAML_NO_EVENT;)
        if (type == YAML_DOCUMENT_START_EVENT)
            read_document(&in, &cause);
    if (failed(&cause) && in.parser.error == YAML_READER_ERROR)
        fail(err, cause.status, "%s: byte %zu: %s", path, in.parser.problem_offset, cause.message);
    else if (failed(&cause))
        fail(err, cause.status, "%s:%zu: %s", path, in.line, cause.message);
    yaml_parser_delete(&in.parser);
    settings_free(&in.from_file);
    fclose(stream);
    return err->status;
}

/* JSON values are YAML values too. */
easgd_status config_write(json_t *values, FILE *stream, error *err)
{
    const char *key;
    json_t *value;
    json_object_foreach (values, key, value) {
        fprintf(stream, "%s: ", key);
        json_print(value, stream);
        fputc('\n', stream);
    }
    return ferror(stream) ? fail(err, EASGD_ERR_IO, "cannot write the config: %s", strerror(errno))
                          : EASGD_OK;
}
