// Instantiates fmt once for all of mapsan. Its shared library would become a dependency of every
// checked program, and its header-only mode costs seconds for each file that includes it.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace mapsan {

using Format = std::string (*)(fmt::string_view, fmt::format_args);
[[gnu::used]] extern const Format kFormatFunction = &fmt::vformat;

}  // namespace mapsan
