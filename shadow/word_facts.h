#pragma once

#include <memory>
#include <optional>
#include <string>

#include "shadow/access.h"
#include "shadow/memory.h"
#include "shadow/stale_host_data.h"
#include "shadow/word_transfers.h"

namespace mapsan {

struct FirstCopy;

// What an array is called in the code where an update belongs, which may not be where it was mapped.
struct LocalName {
  // False if the statement there does not have the name that it was mapped under.
  bool is_same = true;
  // As a list item, if it is another and known.
  std::string item;
};

// What the model knows of the memory that an access has touched, besides its state.
struct WordFacts {
  enum class Place : std::uint8_t {
    // In the storage of the side that its state gives.
    inside,
    // Near a device copy or a device block, but not in it.
    outside,
    unmapped,
    freed,
    // The side that has made the access may use it, whatever its state says.
    own,
  };

  Place place = Place::inside;
  // Nothing if the memory belongs to no mapping and no device block, present or past.
  std::optional<Mapped> mapped;
  // The host's bytes that correspond to those of the access.
  HostRange range;
  // The block or the variable, where one side has touched the other's memory or a block is concerned.
  Memory memory;
  // What has made the bytes stale.
  Store store;
  // Set if the value is the host's, and lacks what a kernel has written.
  std::optional<MissingCopy> missing;
  // The call that has stored the host's newer value.
  std::optional<Receipt> received;
  LocalName local_name;
  // Where the mapping is a Fortran object: the component that has the bytes.
  std::optional<Layout> component;
  // That is a descriptor, and its array has a device copy.
  bool array_is_present = false;
  // For unset bytes: the host has stored theirs since they were mapped, at `store`.
  bool host_has_stored = false;
  // Where that is not so: whether it has stored any others since. Nothing if its stores are not seen.
  std::optional<bool> host_has_stored_others;
  // And this update has then copied the unset bytes over the host's.
  const Site* fetched_unset = nullptr;
  // For an update that overwrites the device's changes: the host has changed nothing that it sends.
  bool sends_no_change = false;
  // The device has newer values in other parts of the array.
  bool device_has_changes = false;
  // A copy of these bytes to the device that was skipped.
  std::optional<Skip> skipped_to;
  // The latest copy that could have brought the bytes, if it was of a single element after them.
  std::optional<Skip> single_element;
  // Where the mapping was removed, if the access came after that.
  const Site* unmapped = nullptr;
  // The nowait construct that copies the bytes back, if nothing has waited for it.
  const Site* not_awaited = nullptr;
  // Set if the bytes are a copy.
  std::shared_ptr<const FirstCopy> first_copy;
};

// The first step by which a value that must not be used has been copied.
struct FirstCopy {
  Copied how = Copied::by_program;
  // Null if the program has copied it with loads and stores.
  const Site* transfer = nullptr;
  // Of the source.
  Access access;
  WordFacts facts;
};

}  // namespace mapsan
