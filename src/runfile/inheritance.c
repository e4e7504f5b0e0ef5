/* Merging the saved settings with those given now. */
#include "runfile/inheritance.h"

#include "base/memory.h"
#include "options/compare.h"
#include <string.h>

bool inheritance_given(const inheritance *from, const char *option)
{
    for (size_t i = 0; i < json_array_size(from->given); i++) {
        const char *text = json_string_value(json_array_get(from->given, i));
        if (text && strcmp(text, option) == 0)
            return true;
    }
    return false;
}

/* Whether a finished run is given a greater length. One that is given in the other unit takes the place of
 * the saved one, which would otherwise still hold as the shorter. */
static bool extend(const settings *s, json_t *stored)
{
    json_t *epochs = json_object_get(stored, "epochs"), *steps = json_object_get(stored, "steps");
    bool longer = (s->given.epochs && s->epochs > json_number_value(epochs)) ||
                  (s->given.steps && s->steps > json_integer_value(steps));
    if (s->given.epochs && !epochs)
        json_object_del(stored, "steps");
    else if (s->given.steps && !steps)
        json_object_del(stored, "epochs");
    return longer;
}

/* The saved settings, less those that the engine chose for the ranks and hosts that it had then. A search
 * chooses none, and cannot be extended. */
static json_t *saved_settings(const saved_run *saved, const settings *s, inheritance *out, error *err)
{
    const char *choices[] = {"method", "center", "alpha", "tau", "transport", "eval_every"};
    json_t *stored = archive_get_attributes(saved->content, "/settings", err);
    json_t *resume = archive_get_attributes(saved->content, "/resume", err);
    json_array_extend(out->given, json_object_get(resume, "given"));
    json_decref(resume);
    if (s->command == FOR_SEARCH)
        return stored;
    if (saved->finished) {
        settings_check_unchanged(s, stored, s->out, &out->change);
        out->extended = extend(s, stored);
    }
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (!inheritance_given(out, choices[i]))
            json_object_del(stored, choices[i]);
    return stored;
}

/* A finished run takes no step, so its method need not suit the ranks and hosts of this job. */
static void forget_method(settings *s)
{
    s->has.method = s->has.alpha = s->has.rho = s->has.transport = false;
    s->given.method = s->given.alpha = s->given.rho = s->given.transport = false;
}

static void note_given(inheritance *out, const settings *s)
{
    const char *name;
    json_t *given = settings_to_json(s, true), *value;
    json_object_foreach (given, name, value)
        if (!inheritance_given(out, name))
            json_array_append_new(out->given, json_string(name));
    json_decref(given);
}

easgd_status inheritance_apply(const comm *world, const saved_run *saved, settings *s, inheritance *out,
                               error *err)
{
    out->given = json_array();
    if (world->rank == 0 && saved->kind != SAVED_NOTHING)
        out->stored = saved_settings(saved, s, out, err);
    if (comm_agree(world, err) == EASGD_OK && comm_broadcast_json(world, 0, &out->stored, err) == EASGD_OK &&
        comm_broadcast_json(world, 0, &out->given, err) == EASGD_OK) {
        note_given(out, s);
        comm_broadcast(world, 0, &out->extended, sizeof out->extended);
        if (out->stored)
            settings_inherit(s, out->stored, err);
        if (saved->finished && !out->extended && s->command != FOR_SEARCH)
            forget_method(s);
    }
    return comm_agree(world, err);
}
