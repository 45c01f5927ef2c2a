#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "checks/finding.h"

// Recognises offloading that mapsan cannot check, and says what it is.
namespace mapsan {

// This process's offloading, which is not checked for the reason `why`.
Unchecked own_offloading(std::string why);
// The loaded libraries that are the offload runtimes of NVIDIA's and Cray's compilers.
std::vector<Unchecked> unsupported_libraries();
// If this process's executable has kernels, and its runtime is linked into it.
std::optional<Unchecked> own_static_runtime();
// If the program's call of this entry point goes to `definition`, in a library that mapsan does not know.
std::optional<Unchecked> unknown_runtime(std::string_view entry_point, const void* definition);

// For a program that is about to be started, and is looked for on PATH if `search` is set. This
// allocates only if it finds something: a fully static executable that has kernels.
std::optional<Unchecked> static_program(const char* command, bool search);
// For a command of whose run nothing has been seen: any static linking that could be the reason.
std::optional<Unchecked> reason_for_silence(const char* command);

}  // namespace mapsan
