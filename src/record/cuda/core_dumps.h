/* Beside gtrace the driver drops GPU core dumps without a word, so gtrace says so. Thread-safe. */
#ifndef GTRACE_RECORD_CUDA_CORE_DUMPS_H
#define GTRACE_RECORD_CUDA_CORE_DUMPS_H

void core_dumps_warn(const char *asker);
void core_dumps_check_environment(void);

#endif
