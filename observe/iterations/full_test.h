#pragma once

#include <cstddef>

namespace mapsan::rebuilt {

// Holds an access of the calling thread against the records and the constructs around it, and records it. The
// arguments are those of Checker::shared_bytes. With `as_one`, the bytes count as their first word.
void test_fully(const void* address, std::size_t size, unsigned how, const void* values,
                const char* note, const void* pc, bool as_one);

}  // namespace mapsan::rebuilt
