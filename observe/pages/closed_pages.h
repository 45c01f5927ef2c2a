#pragma once

#include "observe/pages/page_table.h"
#include "shadow/words.h"

// Opens and closes pages. All of it is thread-safe and safe in a signal handler, but for `start`. The rest is
// called only if `are_in_use`, unless it says otherwise.
namespace mapsan::pages {

// Returns why the system refuses it, or null.
const char* start(Words& words, AnyRange device_memory);

// Keeps other threads from moving pages, and signals from this thread. A thread may hold several.
class Exclusive {
 public:
  Exclusive() { begin(); }
  ~Exclusive() { end(); }
  Exclusive(const Exclusive&) = delete;
  Exclusive& operator=(const Exclusive&) = delete;

  static void begin();
  static void end();
};

// Lets those pages of some host storage be closed for which that is safe.
void allow(AnyRange storage);
// Whether all accesses to the stale and unset words in the range are seen.
bool are_guarded(AnyRange range);
// The beginning of a range, as far as the answer to that is the same.
AnyRange alike_in_guard(AnyRange range);
bool any_is_closed(AnyRange range);

// Opens and closes the pages whose words have changed their states.
void follow_record();
// Opens the run of pages around this address that have no stale or unset word left.
void open_if_fine(AnyAddress address);
// Changes whenever a page is opened.
std::uint64_t openings();
// Whether some page has stayed open for want of memory mappings, since the last call.
bool take_shortage();

// The pages stay open until `release`, and unless that is `for_good` only until `guard_again`.
void keep_open(AnyRange range, bool for_good = false);
void guard_again(bool device_memory);
// The storage is about to go. These three may be called at any time.
void release(AnyRange range);
// The pages stay open in between, as for a system call. The first returns false if the second is not needed.
bool hold(AnyRange range);
void let_go(AnyRange range);

// Closes the pages until a byte in them is loaded that has not been stored to. The second ends that, and
// returns whether it has not happened.
void await_read(AnyRange range);
bool end_awaiting_read(AnyRange range);
// Something may read this address now.
void note_read(AnyAddress address);

// For device memory that has been freed.
void give_back_aside(AnyRange range);

// Where the bytes are now. If only some of them are aside, this is the address of the range. May be called at any time.
// Another thread may open the page meanwhile, which only a thread that is Busy or inside a hook survives.
std::byte* place_of(AnyRange range);
// As memmove, for bytes that may be in closed pages. May be called at any time.
void move_bytes(AnyAddress to, AnyRange from);

// Holds pages open for as long as it exists.
class Held {
 public:
  explicit Held(AnyRange range) : range_(hold(range) ? range : AnyRange()) {}
  ~Held() {
    if (!range_.empty()) let_go(range_);
  }
  Held(Held&& other) noexcept : range_(std::exchange(other.range_, {})) {}
  Held& operator=(Held&&) = delete;

 private:
  AnyRange range_;
};

// Calls `visit` with the part of the range in each page.
template <typename Visit>
void for_each_page(AnyRange range, const Visit& visit) {
  while (!range.empty()) {
    const AnyRange part = first_piece(range, kPageSize);
    visit(part);
    range = after(part, range);
  }
}

}  // namespace mapsan::pages
