#include "cli/progress.h"

#include "report/common/style.h"
#include "support/compiler.h"

#include "support/clock.h"

#include <stdio.h>

#define FIRST_DRAW_NS (500 * NS_PER_MS)
#define REDRAW_NS (100 * NS_PER_MS)

void progress_bar_init(struct progress_bar *bar)
{
    *bar = (struct progress_bar){
        .enabled = style_is_terminal(stderr),
        .next_ns = clock_read(CLOCK_MONOTONIC_COARSE) + FIRST_DRAW_NS,
    };
}

void progress_bar_update(struct progress_bar *bar, double share)
{
    static const char full[] = "##############################";
    const int width = sizeof(full) - 1;
    if (!bar->enabled || clock_read(CLOCK_MONOTONIC_COARSE) < bar->next_ns)
        return;
    bar->next_ns = clock_read(CLOCK_MONOTONIC_COARSE) + REDRAW_NS;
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
