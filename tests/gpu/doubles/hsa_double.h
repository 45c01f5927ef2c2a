// What the HSA double offers in place of queues and code objects.
#pragma once

#include <hsa.h>

// Runs host code with the GPUs' memory open. A fault kills the process, as it does under ROCr.
void hsa_double_run(void (*kernel)(void*), void* arguments);
