#include "cli/progress.h"

#include "report/common/style.h"
#include "support/compiler.h"

#include <stdio.h>
#include <time.h>

#define FIRST_DRAW_NS (500 * NS_PER_MS)
#define REDRAW_NS (100 * NS_PER_MS)

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

void progress_bar_init(struct progress_bar *bar)
{
    *bar = (struct progress_bar){
        .enabled = style_is_terminal(stderr),
        .next_ns = now_ns() + FIRST_DRAW_NS,
    };
}

void progress_bar_update(struct progress_bar *bar, double share)
{
    static const char full[] = "##############################";
    const int width = sizeof(full) - 1;
    if (!bar->enabled || now_ns() < bar->next_ns)
        return;
    bar->next_ns = now_ns() + REDRAW_NS;
    bar->drawn = true;
    fprintf(stderr, "\rReading [%-*.*s] %3.0f%%\033[K", width, (int)(share * width), full,
            share * 100);
}

void progress_bar_deinit(struct progress_bar *bar)
{
    if (bar->drawn)
        fputs("\r\033[K", stderr);
    *bar = (struct progress_bar){0};
}
