#pragma once

#include <string>

// Reports offloading that mapsan cannot check. A process that offloads in such a way has no session,
// and is looked at when it starts and when it ends.
namespace mapsan {

// The hooks will only pass this process's calls on, for the reason `why`.
void refuse_offloading(std::string why);
// The hook on `entry_point` has found the function that it forwards to.
void name_unknown_runtime(const char* entry_point, const void* definition);
// Before exec or posix_spawn, also in the child of a vfork. `search` is set if PATH is used.
void name_static_program(const char* command, bool search);

}  // namespace mapsan
