#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>

#include "process/symbols/symbols.h"

namespace mapsan {

// An allocator maps the storage of many containers with one directive, under one name. This finds what the
// program calls each, by following the storage out through the calls that are under way. Not thread-safe.
class Owners {
 public:
  explicit Owners(Symbols& symbols) : symbols_(symbols) {}

  // These are called on the thread that is calling from the site. They return null unless its function only
  // passes the storage on.

  // For a directive that maps this item and no other.
  const Name* of_item(const Site& site, const Name& item);
  // For a routine that returns a device block, and for one that associates its first argument.
  const Name* of_block(const Site& site) { return look_up(site, nullptr, {.is_pointer = true}); }
  const Name* of_association(const Site& site) { return look_up(site, nullptr, {.argument = 0}); }

  // Baselines and suppressions may know the owner's storage by this name too.
  void add_other_name(const Name& owner, const std::string& other);
  [[nodiscard]] std::vector<std::string> other_names(const std::string& owner) const;

  // How the storage leaves a function: as its result, as an argument that it was given, or in its object.
  struct Way {
    bool is_pointer = false;
    std::optional<std::size_t> argument;
    bool is_in_container = false;
    // The members that lead from that object to the storage, where it has several alike.
    std::string members;
    // It has its name as a member, which only lacks that of the object.
    bool is_named = false;
  };

 private:
  const Name* look_up(const Site& site, const Name* item, const Way& way);

  Symbols& symbols_;
  std::set<const Site*> ordinary_sites_;
  // By the hash of the calls, and the item.
  boost::unordered_flat_map<std::pair<std::size_t, const Name*>, const Name*> known_;
  std::map<std::tuple<std::string, bool, const Name*>, Name> names_;
  std::map<std::string, std::set<std::string>> other_names_;
};

}  // namespace mapsan
