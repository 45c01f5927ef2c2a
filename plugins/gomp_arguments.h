#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "shadow/address.h"

// The list items of a construct as GCC passes them to libgomp, and so to the virtual devices.
namespace mapsan::gomp {

// The low byte of a kind; the high one is an alignment.
enum class Kind : std::uint8_t {
  alloc = 0x00,
  to = 0x01,
  from = 0x02,
  tofrom = 0x03,
  pointer = 0x04,
  descriptor = 0x05,
  present = 0x06,
  deletes = 0x07,
  device_pointer = 0x08,
  device_resident = 0x09,
  no_create = 0x0b,
  firstprivate = 0x0c,
  by_value = 0x0d,
  use_device_ptr = 0x0e,
  empty_section = 0x0f,
  use_device_ptr_if_present = 0x10,
  always_to = 0x11,
  always_from = 0x12,
  always_tofrom = 0x13,
  release = 0x17,
  members = 0x1c,
  always_pointer = 0x1d,
  pointer_to_empty_section = 0x1e,
  delete_empty_section = 0x1f,
  attach = 0x50,
  detach = 0x51,
  attach_empty_section = 0x52,
  unordered_members = 0x5c,
  forced_to = 0x81,
  forced_from = 0x82,
  present_to = 0x95,
  present_from = 0x96,
  present_tofrom = 0x97,
  forced_detach = 0xd1,
};

// Added to the first four kinds.
constexpr unsigned kImplicit = 0x60;

// For the kinds that concern a pointer, the size is the distance from its value to the section.
struct MapArguments {
  std::size_t count = 0;
  void** addresses = nullptr;
  std::size_t* sizes = nullptr;
  std::uint16_t* kinds = nullptr;
};

// The arguments of a call, with its firstprivate data, kept for later.
class Kept {
 public:
  // With `first`, there is one more item before the others, which passes that by value.
  Kept(const MapArguments& given, void* first) {
    if (first) add(first, 0, static_cast<std::uint16_t>(Kind::by_value));
    for (std::size_t index = 0; index < given.count; ++index)
      add(given.addresses[index], given.sizes[index], given.kinds[index]);
    // From GCC 13 on, the `attach` after a firstprivate array points into the list itself.
    const HostRange list{HostAddress(static_cast<void*>(given.addresses)),
                         given.count * sizeof(void*)};
    for (void*& address : addresses_) {
      if (!list.contains(HostAddress(address))) continue;
      const std::size_t index = (HostAddress(address) - list.begin) / sizeof(void*);
      address = static_cast<void*>(&addresses_[index + (first ? 1 : 0)]);
    }
  }

  // From GCC 16 on, an item with an iterator is the address of a count, and of as many pairs of an
  // address and a size. The pairs go to the end, so that the other items keep their places.
  void expand_iterators() {
    for (std::size_t index = 0, given = kinds_.size(); index < given; ++index) {
      if (sizes_[index] != SIZE_MAX) continue;
      const auto* list = static_cast<const std::size_t*>(std::exchange(addresses_[index], nullptr));
      const std::uint16_t kind =
          std::exchange(kinds_[index], static_cast<std::uint16_t>(Kind::by_value));
      sizes_[index] = 0;
      for (std::size_t pair = 0; pair < list[0]; ++pair)
        add(HostAddress(list[(2 * pair) + 1]).pointer(), list[(2 * pair) + 2], kind);
    }
  }

  void copy_private_data() {
    for (std::size_t index = 0; index < kinds_.size(); ++index) {
      if (static_cast<Kind>(kinds_[index]) == Kind::firstprivate && addresses_[index])
        make_private(index);
    }
  }
  void make_private(std::size_t index) {
    const auto* bytes = static_cast<const std::byte*>(addresses_[index]);
    addresses_[index] = private_data_.emplace_back(bytes, bytes + sizes_[index]).data();
  }

  MapArguments arguments() {
    return {kinds_.size(), addresses_.data(), sizes_.data(), kinds_.data()};
  }

 private:
  void add(void* address, std::size_t size, std::uint16_t kind) {
    addresses_.push_back(address);
    sizes_.push_back(size);
    kinds_.push_back(kind);
  }

  std::vector<void*> addresses_;
  std::vector<std::size_t> sizes_;
  std::vector<std::uint16_t> kinds_;
  std::vector<std::vector<std::byte>> private_data_;
};

}  // namespace mapsan::gomp
