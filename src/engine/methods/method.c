/* The method table, and the method that has no exchange. */
#include "engine/methods/method.h"

#include "base/memory.h"
#include <string.h>

const method method_sgd = {.name = "sgd"};

#define LIST_METHOD(id, name) &method_##id,
static const method *const methods[] = {EACH_METHOD(LIST_METHOD)};

const method *method_for(const settings *s, int workers)
{
    const method *found = workers > 1 ? &method_easgd : &method_sgd;
    for (size_t i = 0; s->has.method && i < COUNT_OF(methods); i++)
        if (strcmp(methods[i]->name, s->method) == 0)
            found = methods[i];
    /* Whoever sets alpha or rho expects the published exchange, and that is the one that solve offers. */
    bool published = s->has.alpha || s->has.rho || s->command == FOR_SOLVE;
    if (found->published && s->has.center)
        published = strcmp(found->published->center, s->center) == 0;
    return found->published && published ? found->published : found;
}

double method_gain(const method *how, int workers)
{
    return (how->sums_workers ? workers : 1) *
           (how->outer_rate > 0 ? how->outer_rate / (1 - how->outer_momentum) : 1);
}
