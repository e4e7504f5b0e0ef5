/* Reads Open MPI's parameter files. Asking through MPI_T would load every component, which is the very cost
 * that the callers want to avoid. */
#include "comm/mca_parameters.h"

#include "base/memory.h"
#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { LINE_SIZE = 1024 };

/* What the packages of Debian, Ubuntu and conda-forge put in the site's file. */
static const char *const stock_lines[] = {"btl=^uct,openib,ofi", "btl=^uct,openib", "mtl=^ofi", "pml=^ucx",
                                          "osc=^ucx,pt2pt",      "osc=^ucx"};

/* Any of these makes Open MPI read other files, or read them from another place. */
static const char *const redirections[] = {"OMPI_MCA_mca_base_param_files",
                                           "OMPI_MCA_mca_param_files",
                                           "OMPI_MCA_mca_base_param_file_prefix",
                                           "OMPI_MCA_mca_base_envar_file_prefix",
                                           "OPAL_PREFIX",
                                           "OPAL_DESTDIR"};

static void remove_spacing(char *line)
{
    char *end = line;
    for (const char *c = line; *c && *c != '#'; c++)
        if (!strchr(" \t\r\n\"'", *c))
            *end++ = *c;
    *end = '\0';
}

static bool is_stock_line(const char *line)
{
    for (size_t i = 0; i < COUNT_OF(stock_lines); i++)
        if (strcmp(line, stock_lines[i]) == 0)
            return true;
    return false;
}

static bool file_chooses(const char *folder, const char *file, const char *name, bool packaged)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, file);
    FILE *stream = fopen(path, "re");
    if (!stream)
        return packaged;
    bool chooses = false;
    size_t length = strlen(name);
    for (char line[LINE_SIZE]; !chooses && fgets(line, sizeof line, stream);) {
        remove_spacing(line);
        chooses =
            strncmp(line, name, length) == 0 && line[length] == '=' && !(packaged && is_stock_line(line));
    }
    fclose(stream);
    return chooses;
}

bool mca_parameter_is_stock(const char *name)
{
    char variable[64];
    const char *home = getenv("HOME"), *site = getenv("OPAL_SYSCONFDIR");
    snprintf(variable, sizeof variable, "OMPI_MCA_%s", name);
    for (size_t i = 0; i < COUNT_OF(redirections); i++)
        if (getenv(redirections[i]))
            return false;
    return !getenv(variable) && !(home && file_chooses(home, ".openmpi/mca-params.conf", name, false)) &&
           !file_chooses(site ? site : OPEN_MPI_SYSCONFDIR, "openmpi-mca-params.conf", name, true);
}
