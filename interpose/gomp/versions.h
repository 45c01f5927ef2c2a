#pragma once

#include <optional>
#include <string>

#include "process/modules.h"

// Tells which GCC a libgomp and a program come from, and whether mapsan understands them. The two often differ, since
// Red Hat's newer compilers use the system's libgomp and conda's older ones use the newest.
namespace mapsan::gomp {

// Whether it calls libgomp for any directive of offloading.
bool has_constructs(const LoadedModule& module);
// The GCC that has compiled it, or 0 if its file does not say.
int compiler_version(const LoadedModule& module);

// `handle` is from dlopen. It is 0 for one that is too old.
int libgomp_version(void* handle);

// Each of these says why mapsan cannot check a program and what to do, or nothing if it can.
std::optional<std::string> objection_to_libgomp(const LoadedModule& libgomp, int version);
std::optional<std::string> objection_to_real_devices(int version);
std::optional<std::string> objection_to_code(const LoadedModule& module);

}  // namespace mapsan::gomp
