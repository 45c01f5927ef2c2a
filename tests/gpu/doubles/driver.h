// What the files of the CUDA double share.
#pragma once

#include <cuda.h>
#include <stdbool.h>

#include "cuda_trace.h"
#include "memory.h"

#pragma GCC visibility push(hidden)

#define TRY(call)                \
  do {                           \
    CUresult failure = (call);   \
    if (failure) return failure; \
  } while (0)

struct CUctx_st {
  bool alive;
  CUdevice ordinal;
  int gpu;
  unsigned uid;
  // Bit N: this context may access the memory of the context with uid N.
  uint64_t peers;
  unsigned reachable_gpus;
};

// Every entry point starts with one of these, each of which includes the one before.
CUresult need_init(void);
CUresult need_context(void);
CUresult need_working_context(void);
CUresult need_stream(CUstream stream);

CUcontext current_context(void);

// Finishes pending copies, and turns a kernel's fault into the sticky error.
CUresult drain(void);
void note_kernel_fault(void);

#pragma GCC visibility pop
