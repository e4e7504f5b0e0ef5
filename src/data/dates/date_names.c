/* Finding a word among lists of names, each name with a blank before it. */
#include "data/dates/date_names.h"
#include "base/memory.h"
#include <pthread.h>
#include <stdint.h>
#include <string.h>

/* English, German, French, Spanish, Italian, Portuguese and Dutch. */
static const char *const month_names[] = {
    " january januar janvier enero gennaio janeiro januari j\u00e4nner",
    " february februar f\u00e9vrier febrero febbraio fevereiro februari",
    " march m\u00e4rz mrz mars marzo mar\u00e7o maart mrt",
    " april avril abril aprile",
    " may mai mayo maggio maio mei",
    " june juni juin junio giugno junho",
    " july juli juillet julio luglio julho",
    " august ao\u00fbt agosto augustus",
    " september septembre septiembre settembre setembro",
    " october oktober octobre octubre ottobre outubro",
    " november novembre noviembre novembro",
    " december dezember d\u00e9cembre diciembre dicembre dezembro"};
static const char *const weekday_names[] = {" monday", " tuesday",  " wednesday", " thursday",
                                            " friday", " saturday", " sunday"};

/* A bit for the first three letters of each name, by which most other words are turned away at once. */
static uint64_t name_starts[(1 << 15) / 64];

static unsigned start_of(const char *word)
{
    return (unsigned)((word[0] & 31) << 10 | (word[1] & 31) << 5 | (word[2] & 31));
}

static void index_names(void)
{
    for (size_t i = 0; i < COUNT_OF(month_names) + COUNT_OF(weekday_names); i++) {
        const char *list =
            i < COUNT_OF(month_names) ? month_names[i] : weekday_names[i - COUNT_OF(month_names)];
        for (; list; list = strchr(list + 1, ' '))
            name_starts[start_of(list + 1) / 64] |= 1ULL << start_of(list + 1) % 64;
    }
}

static int find_list(const char *word, size_t length, const char *const *lists, int count)
{
    static pthread_once_t indexed = PTHREAD_ONCE_INIT;
    pthread_once(&indexed, index_names);
    char wanted[16] = " ";
    if (length < 3 || length + 2 > sizeof wanted ||
        !(name_starts[start_of(word) / 64] >> start_of(word) % 64 & 1))
        return 0;
    for (size_t i = 0; i < length; i++)
        wanted[i + 1] = (char)(word[i] == '\xc3' ? word[i] : word[i] | 0x20);
    /* No start of an English name is that of another month in any of these languages. */
    for (int i = 0; i < count; i++)
        if (lists[i][1] == wanted[1] && !strncmp(lists[i], wanted, length + 1))
            return i + 1;
    int found = 0, matches = 0;
    for (int i = 0; i < count; i++)
        if (strstr(lists[i], wanted)) {
            found = i + 1;
            matches++;
        }
    return matches == 1 ? found : 0;
}

int month_named(const char *word, size_t length)
{
    return find_list(word, length, month_names, COUNT_OF(month_names));
}

int weekday_named(const char *word, size_t length)
{
    return find_list(word, length, weekday_names, COUNT_OF(weekday_names));
}
