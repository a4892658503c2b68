#include "data/readers/numpy.hpp"

#include <memory>

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include "data/files/mapped_file.hpp"
#include "data/readers/decoding.hpp"
#include "data/readers/npy.hpp"
#include "data/readers/zip_archive.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

bool holds_words(const NpyHeader& header) { return header.kind == 'S' || header.kind == 'U'; }

void check_size(const NpyHeader& header, std::uint64_t bytes, const std::string& origin) {
  const auto promised = static_cast<std::uint64_t>(header.data_bytes());
  if (bytes < promised) {
    throw InputError(
        "{} is cut short: its shape {} needs {} bytes, and it has {}; save or copy it again",
        origin, shape_text(header.shape), promised, bytes);
  }
  if (bytes > promised) {
    throw InputError("{} has {} bytes more than its header says: save one array to a file", origin,
                     bytes - promised);
  }
  if (header.shape.empty() || promised == 0) {
    throw InputError("{} has the shape {}: give it a row for each example", origin,
                     shape_text(header.shape));
  }
}

Array decode_words(const NpyHeader& header, const Tensor& bytes, const std::string& origin) {
  const std::int64_t rows = header.shape.front();
  if (header.data_bytes() != rows * header.item_bytes) {
    throw InputError("{} holds several words in a row: give one label for each example", origin);
  }
  const std::string_view all(static_cast<const char*>(bytes.const_data_ptr()), bytes.nbytes());
  const auto size = static_cast<std::size_t>(header.item_bytes);
  std::vector<std::string> stored;
  for (std::size_t at = 0; at < all.size(); at += size) stored.emplace_back(all.substr(at, size));
  Array array = array_of_words(stored);
  for (std::string& word : array.words) {
    if (header.kind == 'U') {
      word = to_utf8(word, header.big_endian ? "UTF-32BE" : "UTF-32LE").value_or("");
    }
    word.resize(word.find_last_not_of('\0') + 1);
  }
  array.origin = origin;
  return array;
}

/// `bytes` may be changed only if they are big-endian numbers.
Array array_of(const NpyHeader& header, const Tensor& bytes, const std::string& origin) {
  if (holds_words(header)) return decode_words(header, bytes, origin);
  Tensor values = bytes.view(scalar_type_of(header.kind, header.item_bytes));
  if (header.big_endian) from_big_endian(values);
  Shape strides(header.shape.size());
  std::int64_t stride = 1;
  for (std::size_t i = 0; i < strides.size(); ++i) {
    const std::size_t axis = header.fortran_order ? i : strides.size() - 1 - i;
    strides[axis] = stride;
    stride *= header.shape[axis];
  }
  return {.name = "", .origin = origin, .values = values.as_strided(header.shape, strides)};
}

Array read_member(ZipArchive::Member member, const std::string& origin, Allowance& allowance) {
  std::string start(NpyHeader::prefix_bytes, '\0');
  member.read(start.data(), start.size());
  start.resize(npy_header_size(start, origin));
  member.read(&start[NpyHeader::prefix_bytes], start.size() - NpyHeader::prefix_bytes);
  const NpyHeader header = parse_npy_header(start, origin);
  check_size(header, member.size() - start.size(), origin);
  allowance.spend(static_cast<double>(header.data_bytes()), origin);
  const Tensor bytes = at::empty({header.data_bytes()}, at::kByte);
  member.read(bytes.data_ptr(), bytes.nbytes());
  member.finish();
  return array_of(header, bytes, origin);
}

}  // namespace

Array read_npy(const std::filesystem::path& path, Allowance& allowance) {
  const std::string origin = path.string();
  const auto file = std::make_shared<MappedFile>(path);
  const NpyHeader header = parse_npy_header(file->bytes(), origin);
  const std::size_t offset = npy_header_size(file->bytes(), origin);
  const std::string_view stored = file->bytes().substr(offset);
  check_size(header, stored.size(), origin);
  Tensor bytes = at::from_blob(
      const_cast<char*>(stored.data()), {header.data_bytes()}, [file](void*) {}, at::kByte);
  const bool mapped = !holds_words(header) && !header.big_endian &&
                      offset % static_cast<std::size_t>(header.item_bytes) == 0;
  if (!mapped) {
    allowance.spend(static_cast<double>(stored.size()), origin);
    bytes = bytes.clone();
  }
  Array array = array_of(header, bytes, origin);
  array.mapped = mapped;
  return array;
}

Dataset read_npz(const std::filesystem::path& path, const std::string& client_id,
                 Allowance& allowance) {
  constexpr std::string_view suffix = ".npy";
  const ZipArchive archive(path);
  std::vector<std::string> names;
  for (const std::string& name : archive.names()) {
    if (name.ends_with(suffix)) names.push_back(name.substr(0, name.size() - suffix.size()));
  }
  return collect_arrays(names, path, client_id, [&](const std::string& name) {
    return read_member(archive.open(name + std::string(suffix)),
                       fmt::format("{} in {}", name, path.string()), allowance);
  });
}

}  // namespace parasol
