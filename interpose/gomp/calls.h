#pragma once

#include <memory>

#include "interpose/gomp/abi.h"
#include "shadow/construct.h"
#include "shadow/tasks.h"

// Takes a call of libgomp through the session, at the time when libgomp acts on it.
namespace mapsan::gomp {

using Kernel = void (*)(void* addresses);

struct Call {
  ConstructKind kind;
  std::uintptr_t pc;
  HostAddress caller_stack;
  int device;
  MapArguments arguments;
  unsigned flags;
  void** depend;
  Kernel kernel;
  void** launch;
  void (*forward)(const Call& call);
  Language language = Language::openmp;
  // libgomp has copied the private data, and is ready for the kernel to be called.
  bool is_launched = false;
  // It is a nowait kernel that a parallel region has created.
  bool is_deferred_in_team = false;
  // mapsan has made it, to map an array of a declare directive.
  bool is_for_allocation = false;
};

void check(const Call& call);
// For OpenACC's async. The construct is carried out at once, as the work of `task`.
void check_on_queue(const Call& call, std::unique_ptr<Task> task);
void begin_region(const Call& call);
void end_region(void (*forward)());

}  // namespace mapsan::gomp
