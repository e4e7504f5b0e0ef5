/* Recording a failure. */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

easgd_status fail(error *err, easgd_status status, const char *format, ...)
{
    if (failed(err))
        return err->status;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    for (char *c = err->message; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            *c = '?';
    return err->status = status;
}
