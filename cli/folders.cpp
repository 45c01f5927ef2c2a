#include "cli/folders.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "options/options.h"

namespace mapsan {
namespace {

bool is_plain_path(const std::filesystem::path& path) {
  return path.is_absolute() &&
         path.string().find_first_of(" \t\n,;:=\"'`\\$&|<>()[]{}*?#") == std::string::npos;
}

// Whoever could change a link there would choose the code that the compiler loads.
bool make_private_folder(const std::filesystem::path& folder) {
  std::error_code failure;
  std::filesystem::create_directories(folder.parent_path(), failure);
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status{};
  return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

}  // namespace

std::filesystem::path cache_folder() {
  namespace fs = std::filesystem;
  const char* caches = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  if (caches && *caches == '/') return fs::path(caches) / "mapsan";
  return home && *home == '/' ? fs::path(home) / ".cache" / "mapsan" : fs::path();
}

std::filesystem::path with_plain_path(const std::filesystem::path& folder) {
  namespace fs = std::filesystem;
  if (is_plain_path(folder)) return folder;
  for (const fs::path& links :
       {cache_folder() / "links", fs::path(fmt::format("/tmp/mapsan-links-{}", geteuid()))}) {
    if (!is_plain_path(links) || !make_private_folder(links)) continue;
    const fs::path link = links / fmt::format("{:016x}", std::hash<std::string>()(folder));
    // Another job of the same build may have made it.
    std::error_code failure;
    fs::create_directory_symlink(folder, link, failure);
    if (fs::read_symlink(link, failure) == folder) return link;
  }
  throw UsageError(fmt::format(
      "a compiler's flags cannot name '{}', and there is no place for a link to it; set "
      "XDG_CACHE_HOME to a folder of yours whose path has only letters, digits and slashes",
      folder.string()));
}

}  // namespace mapsan
