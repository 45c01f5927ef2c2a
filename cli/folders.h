#pragma once

#include <filesystem>

// The folders that the flags for a compiler name.
namespace mapsan {

// Where mapsan keeps what it has built. Empty if the environment names none.
std::filesystem::path cache_folder();

// A shell splits the flags at spaces, and a compiler at commas. For a folder with such a character in its path, this
// makes a link whose path has none. Throws UsageError if there is no place for the link.
std::filesystem::path with_plain_path(const std::filesystem::path& folder);

}  // namespace mapsan
