/* Giving a finished archive its name. */
#include "runfile/sealed_archive.h"

#include "runfile/checksum.h"
#include <stdlib.h>

easgd_status sealed_archive_commit(sealed_archive *sealed, const char *path, bool checkpoint, bool retry,
                                   error *err)
{
    if (!failed(err) && sealed->image)
        checksum_append(&sealed->image, &sealed->size, !checkpoint, err);
    else if (!failed(err))
        checksum_append_to_file(&sealed->on_disk, !checkpoint, err);
    if (sealed->image && !failed(err))
        (retry ? file_replace : file_replace_once)(path, sealed->image, sealed->size, err);
    temporary_file_close(&sealed->on_disk, err);
    free(sealed->image);
    *sealed = (sealed_archive){0};
    return err->status;
}
