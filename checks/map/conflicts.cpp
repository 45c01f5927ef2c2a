#include "checks/map/conflicts.h"

namespace mapsan {
namespace {

using Found = std::optional<Conflict>;

constexpr Conflict kProvenPresence{Conflict::Kind::presence, Severity::error};
constexpr Conflict kLikelyPresence{Conflict::Kind::presence, Severity::warning};
constexpr Conflict kProvenContents{Conflict::Kind::contents, Severity::error};
constexpr Conflict kLikelyContents{Conflict::Kind::contents, Severity::warning};
constexpr Conflict kBetweenKernels{Conflict::Kind::kernels, Severity::warning};

const ByteMarks* own_changes(const StorageUse& use) {
  return use.changes_are_mixed ? nullptr : use.changed.get();
}

bool has_changed(const StorageUse& use, HostRange range) {
  return own_changes(use) && use.changed->any_in(range);
}

bool is_noted(const StorageUse& use) { return use.is_noted && !use.changes_are_mixed; }

// A kernel that maps the storage for itself works in either order, if it is only read.
Found with_unmapping(const StorageUse& unmap, const StorageUse& other, bool unmap_was_first) {
  if (other.kind == Use::unmap) return {};
  if (other.kind == Use::map && !unmap.released) return kProvenPresence;
  const bool loses_reference = unmap_was_first ? unmap.released && !other.is_kept_present()
                                               : unmap.takes_last_reference_of(other);
  if (!loses_reference) return {};
  if (other.needs_presence()) return kProvenPresence;
  if (other.kind == Use::kernel && !other.item.to && unmap.item.from) return kProvenPresence;
  const bool only_read =
      other.item.to && !unmap.item.from && (other.kind == Use::map || !other.item.from);
  return only_read ? Found() : kLikelyPresence;
}

Found with_mapping(const StorageUse& map, const StorageUse& other) {
  if (other.is_kept_present() || map.is_kept_present() || other.kind == Use::map) return {};
  if (other.needs_presence() || (map.item.to && !other.item.to && !other.item.from))
    return kProvenPresence;
  // Whether the kernel copies for itself depends on the order.
  return other.item.from || !map.item.to ? kLikelyPresence : Found();
}

// Whichever comes second finds a mapping that it does not fit in.
bool extents_clash(const StorageUse& one, const StorageUse& other) {
  const auto makes_mapping = [](const StorageUse& use) {
    return (use.kind == Use::kernel || use.kind == Use::map) && !use.is_kept_present() &&
           !use.needs_presence() && !use.item.implicit && !use.item.member && !use.item.sibling &&
           use.item.list == 0;
  };
  return makes_mapping(one) && makes_mapping(other) && one.range != other.range;
}

// A kernel may use only a part of what it maps, or none of it. So a copy is sure to matter only if it
// covers bytes that the kernel has changed, and likely to if it covers all that the kernel maps.
Found update_with_kernel(const StorageUse& update, const StorageUse& kernel) {
  if (is_noted(kernel)) {
    const KernelUses* uses = kernel.noted.get();
    const bool meets =
        uses && (uses->written.any_in(update.range) || uses->updated.any_in(update.range) ||
                 (update.kind == Use::update_to && uses->read.any_in(update.range)));
    return meets ? kProvenContents : Found();
  }
  if (has_changed(kernel, update.range))
    return kernel.changes_are_assumed ? kLikelyContents : kProvenContents;
  const bool covers =
      update.kind == Use::update_to && kernel.serial != 0 && update.range.contains(kernel.range);
  return covers ? kLikelyContents : Found();
}

// A kernel that computes a large result from an array is taken to read much of that array. One that packs
// a halo may read only what the other has left alone.
bool is_likely_read(const ByteMarks& changed, const StorageUse& reader) {
  const std::size_t left_alone = changed.unmarked_bytes(reader.range, (reader.range.size / 4) + 1);
  if (left_alone == 0) return true;
  return own_changes(reader) && !reader.changed->any() && left_alone <= reader.range.size / 4 &&
         reader.output_of_kernel >= reader.range.size / 2;
}

// Two kernels that only store to a byte may well store the same value.
Found noted_writer_with(const KernelUses& writer, const KernelUses& other) {
  if (writer.written.first_shared_with(other.read) ||
      writer.updated.first_shared_with(other.read) ||
      writer.written.first_shared_with(other.updated))
    return Conflict{Conflict::Kind::kernels, Severity::error};
  return writer.written.first_shared_with(other.written) ? kBetweenKernels : Found();
}

Found writer_with_kernel(const StorageUse& writer, const StorageUse& other) {
  if (is_noted(writer) && is_noted(other))
    return writer.noted && other.noted ? noted_writer_with(*writer.noted, *other.noted) : Found();
  const ByteMarks* changed = own_changes(writer);
  if (changed && own_changes(other) && changed->first_shared_with(*other.changed))
    return kBetweenKernels;
  if (changed) return is_likely_read(*changed, other) ? kBetweenKernels : Found();
  // A copy back without a copy in says that the kernel writes all of the section.
  return writer.copies_to_host() && !writer.item.to && other.copies() ? kLikelyContents : Found();
}

Found worse(const Found& one, const Found& other) {
  return !one || (other && other->severity > one->severity) ? other : one;
}

Found host_writer_with(const StorageUse& writer, const StorageUse& other) {
  if (!writer.copies_to_host() || !other.copies()) return {};
  if (!has_changed(writer, other.range)) return {};
  // A kernel may be sent more than it reads.
  return writer.changes_are_assumed || (other.kind == Use::kernel && !other.copies_to_host())
             ? kLikelyContents
             : kProvenContents;
}

// For two uses of one device copy, of which one maps or unmaps it in OpenACC's way.
Found with_settled_counts(const StorageUse& earlier, const StorageUse& later) {
  const bool touches_copy =
      earlier.kind == Use::map ? earlier.copies_to_device() : earlier.kind != Use::unmap;
  const bool needs_copy = later.kind == Use::unmap ? later.removes : later.kind != Use::map;
  return touches_copy && needs_copy ? kProvenContents : Found();
}

bool maps_or_unmaps(const StorageUse& use) {
  return use.kind == Use::map || use.kind == Use::unmap;
}

}  // namespace

Found conflict_on_device(const StorageUse& earlier, const StorageUse& later) {
  if (earlier.counts_are_settled) {
    if (earlier.serial != later.serial || earlier.serial == 0)
      return conflict_on_host(earlier, later);
    if (maps_or_unmaps(earlier) || maps_or_unmaps(later))
      return with_settled_counts(earlier, later);
  }
  if (earlier.kind == Use::unmap) return with_unmapping(earlier, later, true);
  if (later.kind == Use::unmap) return with_unmapping(later, earlier, false);
  if (extents_clash(earlier, later)) return Conflict{Conflict::Kind::extents, Severity::error};
  if (earlier.kind == Use::map) return with_mapping(earlier, later);
  if (later.kind == Use::map) return with_mapping(later, earlier);
  if (earlier.kind == Use::kernel && later.kind == Use::kernel)
    return worse(writer_with_kernel(earlier, later), writer_with_kernel(later, earlier));
  if (earlier.kind == Use::kernel) return update_with_kernel(later, earlier);
  if (later.kind == Use::kernel) return update_with_kernel(earlier, later);
  return earlier.kind != later.kind && earlier.is_kept_present() ? kProvenContents : Found();
}

Found conflict_on_host(const StorageUse& one, const StorageUse& other) {
  return worse(host_writer_with(one, other), host_writer_with(other, one));
}

bool can_undo(const StorageUse& copier, const StorageUse& writer, bool same_device) {
  if (copier.kind == Use::update_to)
    return same_device && writer.kind == Use::kernel && has_changed(writer, copier.range);
  if (!copier.copies_to_host() || !writer.copies()) return false;
  // A thread sends what it has stored on the host.
  if (writer.kind == Use::update_to) return writer.range != copier.range;
  return writer.copies_to_host() && writer.changed && writer.changed->any_in(copier.range) &&
         (!same_device || (writer.kind == Use::kernel && copier.kind == Use::kernel));
}

}  // namespace mapsan
