#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "shadow/address.h"

namespace mapsan {

// A scalar that a kernel gets by value and only stores or accumulates into, and that the program reads afterwards.
struct LostScalar {
  enum class How : char {
    stored = 's',
    reduced = 'r',
    // The kernel only passes its address to a function, and must see that change it.
    passed = 'p',
  };

  std::string_view name;
  How how = How::stored;
  int written_line = 0;
  // 0 if it outlives the function.
  int read_line = 0;
  // The operator, if the kernel accumulates.
  std::string_view update;
};

// What mapsan's plugin has told of a construct's directive: a line for each fact, which begins with its kind.
class DirectiveNotes {
 public:
  enum Kind : char {
    // A variable of which it maps a section that may be empty.
    kSection = 's',
    // A variable that the compiler has added to an OpenACC construct.
    kImplicit = 'i',
    // These three have a size, and take the next of the addresses. The first two are for a whole variable with
    // static storage in an OpenACC update, and the third for the descriptor of an assumed-shape argument.
    kUpdatesDevice = 'd',
    kUpdatesHost = 'h',
    kAssumedShape = 'a',
    // The file requires unified shared memory.
    kUnifiedMemory = 'u',
    // The fields of a LostScalar, with spaces between them.
    kLostScalar = 'l',
  };

  DirectiveNotes() = default;
  // Null if the construct was not built with a plugin. The text must stay. The addresses last until the
  // construct's call returns.
  explicit DirectiveNotes(const char* text, const void* const* addresses = nullptr)
      : text_(text), addresses_(addresses) {}

  [[nodiscard]] bool are_known() const { return text_ != nullptr; }
  [[nodiscard]] std::vector<std::string_view> all(Kind kind) const;
  [[nodiscard]] bool has(Kind kind, std::string_view text = {}) const;
  [[nodiscard]] std::vector<HostRange> variables(Kind kind) const;
  [[nodiscard]] std::vector<LostScalar> lost_scalars() const;

 private:
  const char* text_ = nullptr;
  const void* const* addresses_ = nullptr;
};

}  // namespace mapsan
