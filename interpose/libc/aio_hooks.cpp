// POSIX's asynchronous input and output. A buffer is lent until the program learns of the end.
#include <aio.h>

#include "interpose/libc/hidden.h"
#include "interpose/pending.h"

namespace {

using mapsan::HostAddress;
using mapsan::HostRange;
namespace pending = mapsan::pending;

pending::Key key_of(const void* block) {
  return {pending::Key::Kind::aio, HostAddress(block).value()};
}

// `Block` is aiocb or aiocb64.
template <typename Block>
void begins(const Block* block, int operation, std::string_view routine, std::uintptr_t pc) {
  if (!mapsan::follows_buffers() || (operation != LIO_READ && operation != LIO_WRITE)) return;
  const HostRange range{HostAddress(const_cast<void*>(block->aio_buf)), block->aio_nbytes};
  if (!mapsan::may_concern(range) && !mapsan::pages::are_in_use()) return;
  const mapsan::HookScope scope;
  mapsan::CallBuffers buffers{routine, mapsan::Buffer::Use::written_to_file};
  (operation == LIO_READ ? buffers.incoming : buffers.outgoing) = {range};
  // The program need not have asked how the block's last operation ended.
  pending::take(key_of(block));
  pending::add(key_of(block), {std::make_shared<mapsan::Transfer>(std::move(buffers), pc)});
}

void ended(const void* block, ssize_t bytes, std::uintptr_t pc) {
  if (mapsan::inside_hook || !pending::any(pending::Key::Kind::aio)) return;
  const mapsan::HookScope scope;
  const std::optional<pending::Entry> entry = pending::take(key_of(block));
  if (entry && bytes > 0) entry->transfer->arrived(bytes, pc);
}

template <typename Block>
int start(int (*real)(Block*), Block* block, int operation, std::uintptr_t pc) {
  begins(block, operation, operation == LIO_READ ? "aio_read" : "aio_write", pc);
  const int result = real(block);
  if (result != 0) ended(block, 0, pc);
  return result;
}

// The GNU C library keeps the outcome in the block, and aio_return only reads it from there.
template <typename Block>
void look_at(const Block* block, std::uintptr_t pc) {
  if (block && block->__error_code != EINPROGRESS) ended(block, block->__return_value, pc);
}

template <typename Block, typename Real>
int start_list(Real real, int mode, Block* const* list, int count, sigevent* event,
               std::uintptr_t pc) {
  const std::span blocks(list, std::max(count, 0));
  for (const Block* block : blocks) {
    if (block) begins(block, block->aio_lio_opcode, "lio_listio", pc);
  }
  const int result = real(mode, list, count, event);
  if (mode == LIO_WAIT) {
    for (const Block* block : blocks) look_at(block, pc);
  }
  return result;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)
#define MAPSAN_AIO(Block, read, write, list_io, error, finish)                                  \
  MAPSAN_HOOK int read(Block* block) noexcept {                                                 \
    return start(MAPSAN_HIDDEN(read), block, LIO_READ, MAPSAN_CALLER);                          \
  }                                                                                             \
  MAPSAN_HOOK int write(Block* block) noexcept {                                                \
    return start(MAPSAN_HIDDEN(write), block, LIO_WRITE, MAPSAN_CALLER);                        \
  }                                                                                             \
  MAPSAN_HOOK int list_io(int mode, Block* const list[], int count, sigevent* event) noexcept { \
    return start_list(MAPSAN_HIDDEN(list_io), mode, list, count, event, MAPSAN_CALLER);         \
  }                                                                                             \
  MAPSAN_HOOK int error(const Block* block) noexcept {                                          \
    const int result = MAPSAN_HIDDEN(error)(block);                                             \
    if (result != EINPROGRESS) look_at(block, MAPSAN_CALLER);                                   \
    return result;                                                                              \
  }                                                                                             \
  MAPSAN_HOOK ssize_t finish(Block* block) noexcept {                                           \
    look_at(block, MAPSAN_CALLER);                                                              \
    return MAPSAN_HIDDEN(finish)(block);                                                        \
  }

MAPSAN_AIO(aiocb, aio_read, aio_write, lio_listio, aio_error, aio_return)
MAPSAN_AIO(aiocb64, aio_read64, aio_write64, lio_listio64, aio_error64, aio_return64)
// NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)
