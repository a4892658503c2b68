// The layout is described in docs/run-file.md.

#include "data/files/checkpoint_file.hpp"

#include <algorithm>
#include <memory>
#include <span>

#include <ATen/ops/empty.h>
#include <xxhash.h>

#include "data/files/atomic_file.hpp"
#include "data/files/checkpoint_layout.hpp"
#include "data/files/mapped_file.hpp"
#include "data/files/spill_file.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

/// "PARASOLC" on a little-endian machine.
constexpr std::int64_t magic = 0x434c4f5341524150;
constexpr std::int64_t format = 1;
constexpr std::size_t buffer_bytes = std::size_t{1} << 20U;

/// Gathers small pieces, since ten thousand workers have tens of thousands of tiny tensors.
class Writer {
 public:
  /// A first checkpoint is as private as its run file.
  explicit Writer(const fs::path& path) : file_(path, fs::path(path).replace_extension()) {
    XXH3_64bits_reset(checksum_.get());
  }

  void bytes(const void* data, std::size_t count) {
    XXH3_64bits_update(checksum_.get(), data, count);
    if (pending_.size() + count > buffer_bytes) flush();
    if (count > buffer_bytes) {
      file_.write(data, count);
    } else {
      pending_.append(static_cast<const char*>(data), count);
    }
  }

  /// In pieces, so that what lies on disk is never in memory as a whole.
  void elements(const Tensor& tensor) {
    constexpr std::size_t most = 16 * buffer_bytes;
    std::span rest(static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes());
    while (!rest.empty()) {
      const auto piece = rest.first(std::min(most, rest.size()));
      bytes(piece.data(), piece.size());
      if (SpillFile::holds(tensor)) SpillFile::page_out(piece);
      rest = rest.subspan(piece.size());
    }
  }

  void number(std::int64_t value) { bytes(&value, sizeof value); }

  void finish() {
    number(static_cast<std::int64_t>(XXH3_64bits_digest(checksum_.get())));
    flush();
    file_.commit();
  }

 private:
  void flush() {
    file_.write(pending_.data(), pending_.size());
    pending_.clear();
  }

  AtomicFile file_;
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> checksum_{XXH3_createState(),
                                                                     &XXH3_freeState};
  std::string pending_;
};

std::size_t element_bytes(std::int64_t type) {
  const bool is_plain =
      type <= static_cast<int>(at::kBool) || type == static_cast<int>(at::kBFloat16);
  return is_plain ? c10::elementSize(static_cast<at::ScalarType>(type)) : 0;
}

std::int64_t number_at(std::string_view bytes, std::size_t offset) {
  std::int64_t value = 0;
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value, offset);
  return value;
}

}  // namespace

fs::path checkpoint_path(const fs::path& run) { return beside(run, ".checkpoint"); }

void write_checkpoint_file(const fs::path& path, const CheckpointContents& contents) {
  Writer out(path);
  out.number(magic);
  out.number(format);
  out.number(std::ssize(contents.state));
  out.bytes(contents.state.data(), contents.state.size());
  out.number(std::ssize(contents.tensors));
  for (const Tensor& tensor : contents.tensors) {
    out.number(static_cast<std::int64_t>(tensor.scalar_type()));
    out.number(tensor.dim());
    for (const std::int64_t extent : tensor.sizes()) out.number(extent);
    out.elements(tensor.cpu().contiguous());
  }
  out.finish();
}

CheckpointContents read_checkpoint_file(const fs::path& path, double memory) {
  constexpr std::size_t word = sizeof(std::int64_t);
  const auto damaged = [&] {
    return InputError("the checkpoint {} is damaged: restore a copy, or delete it to start over",
                      path.string());
  };
  if (std::error_code ignored; fs::file_size(path, ignored) < 3 * word) throw damaged();
  const MappedFile file(path);
  const std::string_view bytes = file.bytes();

  if (number_at(bytes, 0) != magic) throw damaged();
  // Before the checksum, which a later format may compute in another way.
  if (const std::int64_t found = number_at(bytes, word); found > format) {
    throw InputError(
        "{} has format {}, and this Parasol reads up to {}: use a newer one (if there is none, the "
        "file is damaged)",
        path.string(), found, format);
  }
  const std::size_t end = bytes.size() - word;
  const auto checksum = static_cast<std::int64_t>(XXH3_64bits(bytes.data(), end));
  if (number_at(bytes, end) != checksum) throw damaged();
  const auto layout =
      parse_checkpoint_layout(bytes.substr(2 * word, end - 2 * word), element_bytes);
  if (!layout) throw damaged();

  CheckpointContents contents{.state = {layout->state.begin(), layout->state.end()}, .tensors = {}};
  const SpillFile spill(path);
  for (const auto& [type, shape, elements] : layout->tensors) {
    memory -= static_cast<double>(elements.size());
    if (memory < 0) {
      contents.tensors.push_back(
          spill.write(elements.data(), shape, static_cast<at::ScalarType>(type)));
      continue;
    }
    const Tensor& tensor =
        contents.tensors.emplace_back(at::empty(shape, static_cast<at::ScalarType>(type)));
    elements.copy(static_cast<char*>(tensor.data_ptr()), elements.size());
  }
  return contents;
}

void remove_checkpoint(const fs::path& run) {
  fs::remove(checkpoint_path(run));
  AtomicFile::remove_leftover(checkpoint_path(run));
}

}  // namespace parasol
