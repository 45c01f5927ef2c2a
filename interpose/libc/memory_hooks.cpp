// The C library's routines on ranges of bytes. Their instructions load around a range and out of order, so where
// they would meet a closed page the whole range is judged instead.
#include <array>
#include <cstring>

#include "interpose/hook.h"
#include "interpose/redirect_table.h"
#include "observe/pages/judging.h"
#include "observe/rebuilt/thread.h"

namespace mapsan {
namespace {

AnyRange bytes_at(const void* first, std::size_t size) { return {AnyAddress(first), size}; }

template <SymbolName kName, typename... Room>
void* copy_bytes(void* to, const void* from, std::size_t size, Room... room) {
  if (((room < size) || ...) ||
      (!pages::any_is_closed(bytes_at(to, size)) && !pages::needs_judging(bytes_at(from, size))))
    return call_redirected<kName, void*>(to, from, size, room...);
  pages::carry_out_copy(AnyAddress(to), bytes_at(from, size), MAPSAN_CALLER);
  return to;
}

template <SymbolName kName, typename... Room>
void* fill_bytes(void* to, int value, std::size_t size, Room... room) {
  if (((room < size) || ...) || !pages::any_is_closed(bytes_at(to, size)))
    return call_redirected<kName, void*>(to, value, size, room...);
  pages::judge_fill(bytes_at(to, size), MAPSAN_CALLER);
  const rebuilt::Busy busy;
  pages::for_each_page(bytes_at(to, size), [&](AnyRange part) {
    std::memset(pages::place_of(part), value, part.size);
  });
  return to;
}

// It reads only as far as the first difference.
template <SymbolName kName>
int compare_bytes(const void* one, const void* other, std::size_t size) {
  if (!pages::needs_judging(bytes_at(one, size)) && !pages::needs_judging(bytes_at(other, size)))
    return call_redirected<kName, int>(one, other, size);
  int result = 0;
  std::size_t done = 0;
  while (result == 0 && done < size) {
    const rebuilt::Busy busy;
    const AnyAddress twin = AnyAddress(other) + done;
    const AnyRange part = first_in_pages({AnyAddress(one) + done, size - done}, twin);
    const std::byte* first = pages::place_of(part);
    const std::byte* second = pages::place_of({twin, part.size});
    result = std::memcmp(first, second, part.size);
    done +=
        result == 0 ? part.size : std::mismatch(first, first + part.size, second).first - first + 1;
  }
  for (const void* each : {one, other}) {
    pages::judge_read(bytes_at(each, done), MAPSAN_CALLER);
    if (result != 0)
      pages::judge_difference({AnyAddress(each) + (done - 1), size - done + 1}, MAPSAN_CALLER);
  }
  return result;
}

}  // namespace

Redirect memory_redirect(std::string_view name) {
  using std::size_t;
  static const std::array kTable = {
      MAPSAN_REDIRECT("memcpy", copy_bytes<"memcpy">),
      MAPSAN_REDIRECT("memmove", copy_bytes<"memmove">),
      MAPSAN_REDIRECT("memset", fill_bytes<"memset">),
      MAPSAN_REDIRECT("memcmp", compare_bytes<"memcmp">),
      MAPSAN_REDIRECT("bcmp", compare_bytes<"bcmp">),
      MAPSAN_REDIRECT("__memcpy_chk", copy_bytes<"__memcpy_chk", size_t>),
      MAPSAN_REDIRECT("__memmove_chk", copy_bytes<"__memmove_chk", size_t>),
      MAPSAN_REDIRECT("__memset_chk", fill_bytes<"__memset_chk", size_t>)};
  return find_redirect(kTable, name);
}

}  // namespace mapsan
