/*
 * The queue through which every other thread asks the incident thread for something.
 *
 * A request may come from a signal handler, or from a thread that is then stopped or killed halfway
 * through making it. So the queue takes no lock and no memory: it has one place for each kind of
 * request, and a place that is half filled holds up no other. A request of a kind that is already
 * queued is dropped, and its thread waits for the earlier one instead.
 */
#ifndef GTRACE_RECORD_INCIDENT_REQUESTS_H
#define GTRACE_RECORD_INCIDENT_REQUESTS_H

#include "record/stack/capture.h"
#include "record/state/context.h"
#include "record/state/operation.h"

/* The first two are taken only once in a run. */
enum request_kind {
    REQUEST_FAULT,     /* a sticky error was seen, by gtrace or by the program */
    REQUEST_REPORT,    /* a call of the program returns it */
    REQUEST_CANCEL,    /* it is about to abort a communicator */
    REQUEST_EXCEPTION, /* Python is exiting with one that nothing caught */
    REQUEST_SIGNAL,    /* the process may be about to die of a signal */
    REQUEST_SURVIVAL,  /* it did not */
    REQUEST_STOP,      /* it is exiting */
    REQUEST_KINDS,
};

struct signal_report {
    int number;
    uint64_t address;
    bool fatal; /* the application has no handler that could recover */
    struct operation_shape thread;
    struct signal_stack stack;
};

struct exception_report {
    char type[96];
    char message[320];
    struct site *site; /* with a reference; may be NULL */
    uint64_t time_ns;
};

union request {
    struct {
        CUresult error;
        const struct context *context; /* may be NULL */
        uint64_t time_ns;
    } fault;
    struct {
        struct operation error; /* with a reference to its signature */
        uint64_t id;
        uint64_t launches;
    } report;
    struct signal_report signal;
    struct exception_report exception;
};

bool requests_open(void);

/* For any thread. Async-signal-safe. */

/* The place to fill in and then submit. NULL if it is taken, or the queue is closed. */
union request *request_claim(enum request_kind kind);
void request_submit(enum request_kind kind);

/* Returns once no request of this kind is waiting to be served, or at the deadline. */
void request_await(enum request_kind kind, uint64_t deadline_ns);

bool request_was_made(enum request_kind kind);

/* Ends requests_wait() with no request. */
void requests_wake(void);

/* For the incident thread. */

void requests_wait(uint64_t deadline_ns);

/* NULL if none was submitted. It stays in the queue until it is finished. */
const union request *request_find(enum request_kind kind);
void request_finish(enum request_kind kind);

/* Refuses later requests, and lets go of all who wait. */
void requests_close(void);

#endif
