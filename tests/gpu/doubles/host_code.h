// The host versions of a GCC executable's kernels, which stand in for its device code.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef void (*host_kernel)(void*);

// NULL past the last one.
host_kernel find_host_kernel(size_t index);

// The size of a `declare target` variable, or 0 past the last one.
size_t host_variable_size(size_t index);

// False if the kernel faulted. One call at a time.
bool run_host_kernel(host_kernel kernel, void* argument);
