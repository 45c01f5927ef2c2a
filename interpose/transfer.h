#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "interpose/hook.h"
#include "observe/pages/closed_pages.h"
#include "shadow/buffer.h"

// What the hooks on MPI and on input and output share: they tell the engine of buffers, and hold their pages open.
namespace mapsan {

// Set while a call is forwarded whose buffers have been announced. The library passes them on to
// other hooked routines, and they are not to be reported again there.
[[gnu::tls_model("initial-exec")]] inline thread_local bool inside_transfer = false;

// Whether the process offloads at a level that follows data, and the caller is not mapsan itself.
// These three are safe in a signal handler.
bool buffers_matter();
// The same, and the engine can be told at once: see interruptions.h.
bool follows_buffers();
// Only if `buffers_matter`.
bool may_concern(HostRange range, bool is_only_read = false);

// The memory of one call.
struct CallBuffers {
  std::string_view routine;
  // What becomes of `outgoing`.
  Buffer::Use use = Buffer::Use::sent;
  std::vector<HostRange> outgoing;
  // In the order in which it is filled.
  std::vector<HostRange> incoming;
  // It only has to stay accessible.
  std::vector<HostRange> other;
  // Set if some bytes that are sent or received could not be listed.
  bool has_unknown_layout = false;

  [[nodiscard]] bool empty() const { return outgoing.empty() && incoming.empty() && other.empty(); }
  bool operator==(const CallBuffers&) const = default;
};

// The buffers' pages are open for as long as this exists. No lock may be held around any of its functions.
class Transfer {
 public:
  static constexpr std::size_t kAllBytes = SIZE_MAX;

  Transfer(CallBuffers of_call, std::uintptr_t pc);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  // So many bytes have been stored, as the call at `pc` has found out.
  void arrived(std::size_t bytes, std::uintptr_t pc) const;
  // For a transfer that began before the process offloaded.
  void lend_late();

  const CallBuffers buffers;

 private:
  void hold_pages();

  std::uintptr_t pc_;
  std::vector<pages::Held> held_;
  bool began_unseen_;
};

// Forwards to a library that may wait, call the program back, throw or be cancelled.
template <typename Call>
auto forward_transfer(HookScope& scope, const Call& call) {
  struct Inside {
    bool outer = std::exchange(inside_transfer, true);
    ~Inside() { inside_transfer = outer; }
  } const inside;
  decltype(call()) result{};
  scope.run_program([&] { result = call(); });
  return result;
}

}  // namespace mapsan
