#pragma once

#include "observe/rebuilt/observer.h"
#include "observe/rebuilt/thread.h"

namespace mapsan::rebuilt {

// One call from rebuilt code. The thread is Busy while it exists.
class Check {
 public:
  // See Checker.
  static std::uint32_t access(const void* address, std::size_t size, unsigned how, const void* pc);
  static void carry(const void* address, std::size_t size, std::uint32_t token);
  static void copy(const void* to, const void* from, std::size_t size, unsigned how,
                   const void* pc);

  Check(Observer& observer, std::uintptr_t pc)
      : observer_(observer),
        words_(observer.words),
        pc_(pc),
        accesses_(words_, this_thread.cache, pc) {}

  // `how` is as rebuilt code gives it. Returns the token of a copy.
  std::uint32_t check(AnyRange range, unsigned how);
  void copy_between(AnyAddress to, bool to_device, AnyRange from, bool from_device);
  // For a load of unset bytes whose value may be thrown away. It is told as a copy that is not followed.
  void tell_of_unsure_load(AnyRange bytes, WordState state);

 private:
  // Which bytes of a load are bad, and the number of their first copy.
  struct Token {
    Cause first_copy;
    std::uint16_t harmless;
  };

  [[nodiscard]] Access describe(AnyRange range, unsigned how, AnyRange bytes,
                                WordState state) const;
  void tell_of_concurrent_loop(AnyRange range, unsigned how);
  void note_use(AnyRange range, unsigned how);
  void other_sides_memory(AnyRange range, unsigned how, AnyRange run, WordState state);
  void left_in_block(AnyRange range, unsigned how, AnyRange run);
  void store(AnyRange range, unsigned how, AnyRange run, WordState state);
  void load(AnyRange range, unsigned how, AnyRange run, WordState state, Token& token);
  void carry_to(AnyRange range, Token token, const std::byte* values);

  Observer& observer_;
  Words& words_;
  std::uintptr_t pc_;
  WordAccesses accesses_;
};

}  // namespace mapsan::rebuilt
