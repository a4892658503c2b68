// The layout is described in docs/run-file.md.

#include "data/files/checkpoint_file.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <memory>

#include <ATen/ops/empty.h>
#include <xxhash.h>

#include "data/files/atomic_file.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

/// "PARASOLC" on a little-endian machine.
constexpr std::int64_t magic = 0x434c4f5341524150;
constexpr std::int64_t format = 1;
constexpr std::size_t buffer_bytes = std::size_t{1} << 20U;

class Checksum {
 public:
  Checksum() { XXH3_64bits_reset(state_.get()); }
  void add(const void* bytes, std::size_t count) { XXH3_64bits_update(state_.get(), bytes, count); }
  std::int64_t value() const { return static_cast<std::int64_t>(XXH3_64bits_digest(state_.get())); }

 private:
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state_{XXH3_createState(),
                                                                  &XXH3_freeState};
};

/// Gathers small pieces, since ten thousand workers have tens of thousands of tiny tensors.
class Writer {
 public:
  explicit Writer(const fs::path& path) : file_(path) {}

  void bytes(const void* data, std::size_t count) {
    checksum_.add(data, count);
    if (pending_.size() + count > buffer_bytes) flush();
    if (count > buffer_bytes) {
      file_.write(data, count);
    } else {
      pending_.append(static_cast<const char*>(data), count);
    }
  }

  void number(std::int64_t value) { bytes(&value, sizeof value); }

  void finish() {
    number(checksum_.value());
    flush();
    file_.commit();
  }

 private:
  void flush() {
    file_.write(pending_.data(), pending_.size());
    pending_.clear();
  }

  AtomicFile file_;
  Checksum checksum_;
  std::string pending_;
};

class Reader {
 public:
  explicit Reader(const fs::path& path) : path_(path), file_(path, std::ios::binary) {
    if (!file_) throw InputError("cannot read {}: check its permissions", path.string());
  }

  void bytes(void* data, std::size_t count) {
    require(file_.read(static_cast<char*>(data), static_cast<std::streamsize>(count)).good());
  }

  std::int64_t number() {
    std::int64_t value = 0;
    bytes(&value, sizeof value);
    return value;
  }

  void verify() {
    const std::size_t size = fs::file_size(path_);
    require(size > sizeof(std::int64_t));
    Checksum checksum;
    std::vector<char> buffer(buffer_bytes);
    for (std::size_t left = size - sizeof(std::int64_t); left > 0;) {
      const std::size_t count = std::min(left, buffer.size());
      bytes(buffer.data(), count);
      checksum.add(buffer.data(), count);
      left -= count;
    }
    require(number() == checksum.value());
    file_.seekg(0);
  }

  void require(bool sound) const {
    if (!sound) {
      throw InputError("the checkpoint {} is damaged: restore a copy, or delete it to start over",
                       path_.string());
    }
  }

 private:
  fs::path path_;
  std::ifstream file_;
};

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
    out.bytes(tensor.contiguous().const_data_ptr(), tensor.nbytes());
  }
  out.finish();
}

CheckpointContents read_checkpoint_file(const fs::path& path) {
  Reader in(path);
  in.verify();
  in.require(in.number() == magic);
  if (const std::int64_t found = in.number(); found > format) {
    throw InputError("{} has format {}, and this Parasol reads up to {}: use a newer one",
                     path.string(), found, format);
  }
  CheckpointContents contents;
  contents.state.resize(static_cast<std::size_t>(in.number()));
  in.bytes(contents.state.data(), contents.state.size());
  contents.tensors.resize(static_cast<std::size_t>(in.number()));
  for (Tensor& tensor : contents.tensors) {
    const auto type = static_cast<at::ScalarType>(in.number());
    std::vector<std::int64_t> shape(static_cast<std::size_t>(in.number()));
    for (auto& extent : shape) extent = in.number();
    tensor = at::empty(shape, type);
    in.bytes(tensor.data_ptr(), tensor.nbytes());
  }
  return contents;
}

void remove_checkpoint(const fs::path& run) {
  fs::remove(checkpoint_path(run));
  AtomicFile::remove_leftover(checkpoint_path(run));
}

}  // namespace parasol
