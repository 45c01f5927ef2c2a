#pragma once

#include <string>
#include <string_view>

// Writes what shadow/directive_notes.h reads. A change here is a change of the interface in interface.h.
namespace mapsan::rebuilt {

enum NoteKind : char {
  kSectionNote = 's',
  kImplicitNote = 'i',
  kUpdatesDeviceNote = 'd',
  kUpdatesHostNote = 'h',
  kAssumedShapeNote = 'a',
  kUnifiedMemoryNote = 'u',
  kLostScalarNote = 'l',
};

inline std::string directive_note(NoteKind kind, std::string_view text = {}) {
  return static_cast<char>(kind) + std::string(text) + '\n';
}

struct LostScalarNote {
  enum How : char { kStored = 's', kReduced = 'r', kPassed = 'p' };

  How how = kStored;
  int written_line = 0;
  std::string_view update;

  [[nodiscard]] std::string text(const std::string& name, int read_line) const {
    return directive_note(kLostScalarNote,
                          name + ' ' + static_cast<char>(how) + ' ' + std::to_string(written_line) +
                              ' ' + std::to_string(read_line) + ' ' + std::string(update));
  }
};

}  // namespace mapsan::rebuilt
