#pragma once

#include <cstddef>
#include <cstdint>

// Compares each access of a kernel with the last ones to the same storage. See Checker.
namespace mapsan::rebuilt {

void shared_load(const void* address, const char* note, std::uint32_t* place);
void shared_store(void* address, std::uint32_t value, const char* note, std::uint32_t* place);
void shared_store8(void* address, std::uint64_t value, const char* note, std::uint32_t* place);
void shared_bytes(const void* address, std::size_t size, unsigned how, const void* values,
                  const char* note, const void* pc);

}  // namespace mapsan::rebuilt
