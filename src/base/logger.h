/* How code that must not print tells the user what it decided and how far it has come. */
#pragma once

/* Either function may be NULL, and so may the logger. The program logs on rank 0 alone. */
typedef struct logger {
    void *self;
    void (*note)(void *self, const char *line);
    /* `line` describes the moment, such as "epoch 1.5  loss 0.41"; fraction runs from 0 to 1. */
    void (*progress)(void *self, const char *line, double fraction);
} logger;

void log_note(const logger *to, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* May be called often: the logger decides what to show, and adds the time left. */
void log_progress(const logger *to, double fraction, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
