// How the CUDA double reaches the CUPTI double, where CUPTI's headers are installed.
#pragma once

#ifdef WITH_CUPTI
#include <cupti.h>

void refuse_in_callback(void);

struct call {
  CUpti_CallbackId id;
  CUpti_CallbackData data;
  uint64_t correlation;
};
void trace_enter(struct call* call);
CUresult trace_exit(struct call* call, CUresult result);

#define TRACED_CALL(function, parameters, symbol, work)                                         \
  struct call call = {                                                                          \
      .id = CUPTI_DRIVER_TRACE_CBID_##function,                                                 \
      .data = {.functionName = #function, .functionParams = parameters, .symbolName = symbol}}; \
  trace_enter(&call);                                                                           \
  return trace_exit(&call, work)

// The body of an entry point that CUPTI sees; the trailing arguments are the call's own.
#define TRACED(function, work, ...)             \
  function##_params parameters = {__VA_ARGS__}; \
  TRACED_CALL(function, &parameters, NULL, work)

// Set by the CUPTI double.
extern void (*_Atomic cuda_double_tracer)(CUpti_CallbackId id, const CUpti_CallbackData* data);
#else
#define refuse_in_callback() (void)0
#define TRACED_CALL(function, parameters, symbol, work) return work
#define TRACED(function, work, ...) return work
#endif
