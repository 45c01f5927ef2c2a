#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "checks/finding.h"
#include "shadow/memory.h"
#include "shadow/plan.h"

// The phrases that findings share.
namespace mapsan {

// "1 byte", "2 bytes".
std::string counted(std::uint64_t count, std::string_view noun);
inline std::string bytes(std::uint64_t count) { return counted(count, "byte"); }

template <typename Range>
std::string joined(const Range& values, std::string_view separator) {
  std::string text;
  for (const auto& value : values)
    text += fmt::format("{}{}", text.empty() ? "" : separator, value);
  return text;
}

// Advice is given in the language of the directive that it is about.
inline std::string in_language(const Site* site, std::string_view openmp,
                               std::string_view openacc) {
  return std::string(is_openacc(site) ? openacc : openmp);
}
// "target update to(...)" and "update self(...)".
std::string update_device(const Site* site);
std::string update_host(const Site* site);
// The same with the array's name, if it has one. `site` stands in for that of a declare-target variable.
std::string update_device(const Mapped& mapped, const Site* site = nullptr);
std::string update_host(const Mapped& mapped, const Site* site = nullptr);
// What to write in a clause. For a container that is a stand-in, which the second function explains.
std::string list_item(const Name& name);
void explain_pointer_to_elements(Finding& finding);
// The fix for a[n] where a[:n] was meant. Empty for any other list item.
std::string add_colon(const Name* name);
// For an update to the device that may have been meant to go the other way.
std::string reverse_update(const Site* site);
std::string exit_data(const Site* site);
// For a member of a struct that is missing from the directive at `site`.
std::string map_member(const StructMember& member, const Site* site);
// For unset data that a copy back has brought to the host.
std::string copy_in_first(const Site* site);

// The expression, or a stand-in where the compiler passed none.
std::string subject(const Item& item);
std::string subject(const Mapped& mapped);
inline std::string subject(const Mapping& mapping) { return subject(Mapped(mapping)); }

// A finding about an item, located at its construct, still without its message.
Finding about(const Plan& plan, const Item& item, Rule rule, Severity severity);
ListItem item_of(const Mapped& mapped);

Related mapped_here(const Mapping& mapping);
Related mapped_here(const Mapped& mapped);
// Says which of the finding's places is the kernel whose code it is placed in, and adds that place if need be.
void mark_kernel(Finding& finding, const Site* kernel);
Related stored_here(std::uintptr_t pc, bool on_device);
Related mapped_elsewhere(const Mapping& mapping);
Related died_here(const StorageRelease& release);

// "a heap block of 400 bytes", and the places where it was made and freed.
std::string describe(const Memory& memory);
std::vector<Related> history(const Memory& memory);
// "runs 8 bytes past the end of a heap block of 400 bytes".
std::string overrun(HostRange range, const Memory& memory);

struct LabelledRange {
  std::string label;
  HostRange range;
  std::string caption;
};
LabelledRange present_range(const Step& step, const Mapping& mapping, int device);
LabelledRange requested_range(const Item& item);
std::vector<Bar> picture(std::initializer_list<LabelledRange> ranges);

}  // namespace mapsan
