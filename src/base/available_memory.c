/* What the host, the control group and the address-space limit leave for this process. */
#include "base/memory.h"

#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* The number after `key` on the first line of a file that starts with it, or SIZE_MAX. */
static size_t number_in_file(const char *path, const char *key)
{
    FILE *stream = fopen(path, "re");
    size_t number = SIZE_MAX, length = strlen(key);
    for (char line[256], *end; stream && number == SIZE_MAX && fgets(line, sizeof line, stream);)
        if (!strncmp(line, key, length)) {
            size_t found = strtoull(line + length, &end, 10);
            number = end > line + length ? found : number;
        }
    if (stream)
        fclose(stream);
    return number;
}

/* The smallest limit from a control group up to the root. Version 2 has a line "0::PATH" in
 * /proc/self/cgroup, and version 1 a line "N:memory:PATH". */
static size_t control_group_limit(void)
{
    FILE *stream = fopen("/proc/self/cgroup", "re");
    size_t limit = SIZE_MAX;
    for (char line[PATH_MAX], path[PATH_MAX + 64]; stream && fgets(line, sizeof line, stream);) {
        bool unified = !strncmp(line, "0::", 3);
        char *group = unified || strstr(line, ":memory:") ? strchr(line, '/') : NULL;
        for (char *end = group ? group + strcspn(group, "\n") : NULL; end; end = strrchr(group, '/')) {
            *end = '\0';
            snprintf(path, sizeof path,
                     unified ? "/sys/fs/cgroup%s/memory.max"
                             : "/sys/fs/cgroup/memory%s/memory.limit_in_bytes",
                     group);
            size_t found = number_in_file(path, "");
            limit = MIN(limit, found);
        }
    }
    if (stream)
        fclose(stream);
    return limit;
}

size_t available_memory(void)
{
    size_t kibibytes = number_in_file("/proc/meminfo", "MemAvailable:"), limit = control_group_limit();
    size_t bytes = kibibytes == SIZE_MAX ? (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE)
                                         : kibibytes << 10;
    struct rlimit address_space;
    if (!getrlimit(RLIMIT_AS, &address_space))
        limit = MIN(limit, address_space.rlim_cur / 2);
    return MIN(bytes, limit);
}
