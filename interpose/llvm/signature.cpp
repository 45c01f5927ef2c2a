#include "interpose/llvm/signature.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>

namespace mapsan::llvm {

std::uint64_t signature_of(std::span<const std::uintptr_t, 4> place,
                           const MapArguments& arguments) {
  constexpr std::int32_t kMostItems = 64;
  constexpr std::size_t kWordsPerItem = 4;
  if (arguments.count > kMostItems) return 0;
  std::array<std::uintptr_t, (kMostItems + 1) * kWordsPerItem> words;
  std::uintptr_t* word = std::ranges::copy(place, words.data()).out;
  for (std::int32_t index = 0; index < arguments.count; ++index) {
    const auto type = static_cast<std::uint64_t>(arguments.types[index]);
    const auto size = static_cast<std::uint64_t>(arguments.sizes[index]);
    if ((type & map_type::kPointerAndObject) != 0 ||
        (arguments.mappers && arguments.mappers[index]))
      return 0;
    *word++ = type;
    *word++ = size;
    const bool may_point =
        size == 0 || (size == sizeof(void*) && (type & map_type::kImplicit) == 0);
    if ((type & map_type::kLiteral) != 0 && !may_point) continue;
    *word++ = reinterpret_cast<std::uintptr_t>(arguments.bases[index]);
    *word++ = reinterpret_cast<std::uintptr_t>(arguments.begins[index]);
  }
  return XXH3_64bits(words.data(), static_cast<std::size_t>(word - words.data()) * sizeof *word);
}

}  // namespace mapsan::llvm
