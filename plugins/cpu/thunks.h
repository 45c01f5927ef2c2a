#pragma once

#include <cstdarg>
#include <cstddef>

// Calls of a kernel whose parameters are counted only at run time. They depend on the processor.
namespace mapsan::cpu {

// All of a kernel's parameters are integers, so its thunk can pass the kernel itself in a
// floating-point register without moving any of them.
using EnterKernel = void (*)(double code_bits, ...);

// Code that calls `enter` with `code` and its own arguments. Null if executable memory is refused. Not thread-safe.
void* make_thunk(void* code, EnterKernel enter);
void call_kernel(void* code, std::va_list arguments, std::size_t count);

}  // namespace mapsan::cpu
