#include "record/host/adapter.h"

#include <stddef.h>

enum {
    MAX_ADAPTERS = 8
};

const struct adapter *adapters[MAX_ADAPTERS + 1];

void adapter_add(const struct adapter *adapter)
{
    static size_t count;
    if (count < MAX_ADAPTERS)
        adapters[count++] = adapter;
}
