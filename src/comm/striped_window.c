/* The center's stripes: in one shared window under atomic flags, or a window each under MPI's locks. */
#include "comm/striped_window.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/silence.h"
#include "comm/mpi_window.h"
#include "comm/wait.h"
#include <stdatomic.h>
#include <string.h>

/* A stripe must be long enough to hide the cost of its lock: a cache miss, or two round trips. */
enum { MOST_STRIPES = 32, SHARED_STRIPE_BYTES = 32 << 10, REMOTE_STRIPE_BYTES = 256 << 10, LINE = 64 };

static const double TAKEOVER_SECONDS = 1;

/* The cache line ahead of each stripe's values. */
typedef struct heading {
    int64_t version;
    atomic_int holder; /* of a direct stripe: one more than its name, or 0 */
} heading;

struct striped_window {
    size_t n, size, stripes, stripe_length;
    size_t first_stripe; /* differs by rank, to spread the workers out */
    bool direct;
    int name, last_victim;
    /* An MPI lock covers a whole window, so remote stripes have one each. A direct center uses the first. */
    mpi_window windows[MOST_STRIPES];
    char *buffer; /* one remote stripe */
};

static size_t length_of(const striped_window *vector, size_t s)
{
    return MIN(vector->stripe_length, vector->n - s * vector->stripe_length);
}

/* With the heading. */
static size_t bytes_of(const striped_window *vector, size_t s)
{
    return LINE + length_of(vector, s) * vector->size;
}

static char *place_of(const striped_window *vector, size_t s)
{
    if (!vector->direct)
        return vector->windows[s].bytes;
    return (char *)vector->windows[0].bytes + s * bytes_of(vector, 0);
}

static void visit_stripe(const striped_window *vector, size_t s, void *place, stripe_fn *visit, void *context)
{
    heading *top = place;
    visit(context,
          &(stripe){s * vector->stripe_length, length_of(vector, s), (char *)place + LINE, &top->version});
}

size_t striped_window_length(size_t size, size_t stripes)
{
    stripes = MIN(MAX(stripes, 1), MOST_STRIPES);
    return (size + stripes * LINE - 1) / (stripes * LINE) * LINE;
}

static void cut_stripes(striped_window *vector, const comm *world)
{
    size_t workers = (size_t)world->size - 1, bytes = vector->n * vector->size;
    size_t wanted = vector->direct ? MIN(4 * workers, bytes / SHARED_STRIPE_BYTES)
                                   : MIN(workers / 2, bytes / REMOTE_STRIPE_BYTES);
    if (vector->stripe_length == 0)
        vector->stripe_length = striped_window_length(vector->n, wanted);
    vector->stripes = (vector->n + vector->stripe_length - 1) / vector->stripe_length;
    vector->first_stripe = (size_t)world->rank * vector->stripes / MAX(workers, 1) % vector->stripes;
}

striped_window *striped_window_create(const comm *world, const striped_config *config, error *err)
{
    striped_window *vector = allocate(1, sizeof *vector, err);
    if (vector) {
        *vector = (striped_window){.n = config->size,
                                   .size = element_size(config->type),
                                   .stripe_length = config->stripe_length,
                                   .direct = config->shared || is_solo(world),
                                   .name = config->name,
                                   .last_victim = -1};
        cut_stripes(vector, world);
        vector->buffer = allocate(vector->direct ? 0 : bytes_of(vector, 0), 1, err);
    }
    if (comm_agree(world, err) == EASGD_OK && vector->direct)
        mpi_window_create(world, vector->stripes * LINE + vector->n * vector->size, true, &vector->windows[0],
                          err);
    for (size_t s = 0; !failed(err) && !vector->direct && s < vector->stripes; s++)
        mpi_window_create(world, bytes_of(vector, s), false, &vector->windows[s], err);
    if (failed(err))
        striped_window_free(vector);
    return failed(err) ? NULL : vector;
}

/* Visits a shared stripe if its lock is free, or is held by `stalled`. Otherwise returns who holds it. A
 * holder that wakes after a takeover finishes its visit unguarded, which costs at worst one update of that
 * stripe. */
static int try_stripe(striped_window *vector, size_t s, int stalled, stripe_fn *visit, void *context)
{
    heading *top = (heading *)place_of(vector, s);
    int found = 0, mine = vector->name + 1;
    if (!atomic_compare_exchange_strong(&top->holder, &found, mine)) {
        if (found != stalled || !atomic_compare_exchange_strong(&top->holder, &found, mine))
            return found ? found : -1;
        vector->last_victim = stalled - 1;
    }
    visit_stripe(vector, s, top, visit, context);
    atomic_compare_exchange_strong(&top->holder, &mine, 0);
    return 0;
}

/* A busy stripe is left for later, so a worker waits only when all that it still needs are held. */
static void visit_shared(striped_window *vector, size_t first, size_t count, stripe_fn *visit, void *context)
{
    bool visited[MOST_STRIPES] = {false};
    int blocker = 0;
    silence blocked = {0};
    for (size_t left = count; left > 0;) {
        size_t left_before = left;
        int stalled = blocked.seconds > TAKEOVER_SECONDS ? blocker : 0, holder = 0;
        for (size_t turn = 0; turn < count; turn++) {
            int found = visited[turn]
                            ? 0
                            : try_stripe(vector, (first + turn) % vector->stripes, stalled, visit, context);
            left -= !visited[turn] && !found;
            visited[turn] = !found;
            holder = holder ? holder : found;
        }
        if (left < left_before || holder != blocker)
            blocked = (silence){0};
        else
            clock_back_off(clock_seconds() - silence_grow(&blocked));
        blocker = holder;
    }
}

static void transfer(char *buffer, size_t bytes, bool putting, MPI_Win handle)
{
    for (size_t done = 0; done < bytes; done += PIECE_BYTES) {
        int piece = (int)MIN(bytes - done, PIECE_BYTES);
        if (putting)
            MPI_Put(buffer + done, piece, MPI_BYTE, 0, (MPI_Aint)done, piece, MPI_BYTE, handle);
        else
            MPI_Get(buffer + done, piece, MPI_BYTE, 0, (MPI_Aint)done, piece, MPI_BYTE, handle);
    }
}

static void visit_remote(striped_window *vector, stripe_fn *visit, void *context, bool writes)
{
    for (size_t turn = 0; turn < vector->stripes; turn++) {
        size_t s = (vector->first_stripe + turn) % vector->stripes, bytes = bytes_of(vector, s);
        MPI_Win handle = vector->windows[s].handle;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, handle);
        transfer(vector->buffer, bytes, false, handle);
        MPI_Win_flush(0, handle);
        visit_stripe(vector, s, vector->buffer, visit, context);
        if (writes)
            transfer(vector->buffer, bytes, true, handle);
        MPI_Win_unlock(0, handle);
    }
}

void striped_window_change(striped_window *vector, stripe_fn *change, void *context)
{
    if (vector->direct)
        visit_shared(vector, vector->first_stripe, vector->stripes, change, context);
    else
        visit_remote(vector, change, context, true);
}

void striped_window_change_one(striped_window *vector, size_t index, stripe_fn *change, void *context)
{
    visit_shared(vector, index, 1, change, context);
}

int striped_window_last_victim(const striped_window *vector) { return vector->last_victim; }

typedef struct copy {
    char *out;
    size_t size;
} copy;

static void copy_stripe(void *context, const stripe *part)
{
    const copy *to = context;
    memcpy(to->out + part->first * to->size, part->values, part->count * to->size);
}

static void overwrite_stripe(void *context, const stripe *part)
{
    const copy *from = context;
    memcpy(part->values, from->out + part->first * from->size, part->count * from->size);
    *part->version = 0;
}

void striped_window_write(striped_window *vector, const void *values)
{
    striped_window_change(vector, overwrite_stripe, &(copy){(char *)values, vector->size});
}

void striped_window_read(striped_window *vector, void *out)
{
    copy to = {.out = out, .size = vector->size};
    if (vector->direct)
        visit_shared(vector, vector->first_stripe, vector->stripes, copy_stripe, &to);
    else
        visit_remote(vector, copy_stripe, &to, false);
}

void striped_window_free(striped_window *vector)
{
    if (!vector)
        return;
    for (size_t s = 0; s < vector->stripes; s++)
        mpi_window_free(&vector->windows[s]);
    free(vector->buffer);
    free(vector);
}
