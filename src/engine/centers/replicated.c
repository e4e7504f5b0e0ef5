/* The center of a synchronous method, or of a lone worker. */
#include "base/memory.h"
#include "engine/centers/center.h"
#include <string.h>

static bool exchange(center *self, exchange_state *state, int64_t tau)
{
    (void)tau;
    self->config->method->synchronise(state);
    return true;
}

static void gather(center *self, const comm *world, exchange_state *state, void *out)
{
    const void *replica = !state ? NULL : self->config->method->synchronise ? state->anchor : state->x;
    if (world->size == 1 && replica)
        memcpy(out, replica, self->config->bytes);
    else if (world->rank == 1)
        comm_send(world, 0, replica, self->config->bytes);
    else if (world->rank == 0)
        comm_receive(world, 1, out, self->config->bytes);
}

static const center_operations operations = {exchange, .gather = gather};

center *replicated_center_create(const comm *world, const session_config *config, error *err)
{
    center *self = allocate(1, sizeof *self, err);
    if (self)
        *self = (center){&operations, config, world, -1};
    return self;
}
