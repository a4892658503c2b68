#include "data/readers/idx_header.hpp"

#include <map>
#include <utility>

#include "data/readers/npy.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

const std::map<char, std::pair<char, int>> element_types{{0x08, {'u', 1}}, {0x09, {'i', 1}},
                                                         {0x0B, {'i', 2}}, {0x0C, {'i', 4}},
                                                         {0x0D, {'f', 4}}, {0x0E, {'f', 8}}};

void require(std::string_view bytes, std::size_t count, const std::string& source) {
  if (bytes.size() < count) {
    throw InputError("{} is cut short inside its header: fetch it again", source);
  }
}

}  // namespace

double IdxHeader::data_bytes() const {
  auto bytes = static_cast<double>(item_bytes);
  for (const std::int64_t extent : shape) bytes *= static_cast<double>(extent);
  return bytes;
}

std::size_t idx_header_size(std::string_view prefix, const std::string& source) {
  require(prefix, IdxHeader::prefix_bytes, source);
  const std::size_t dimensions = static_cast<std::uint8_t>(prefix[3]);
  if (prefix[0] != 0 || prefix[1] != 0 || !element_types.contains(prefix[2]) || dimensions == 0 ||
      dimensions > most_dimensions) {
    throw InputError("{} is not an IDX file (wrong magic number): fetch it again", source);
  }
  return IdxHeader::prefix_bytes + 4 * dimensions;
}

IdxHeader parse_idx_header(std::string_view bytes, const std::string& source) {
  const std::size_t size = idx_header_size(bytes, source);
  require(bytes, size, source);
  const auto [kind, item_bytes] = element_types.at(bytes[2]);
  IdxHeader header{.kind = kind, .item_bytes = item_bytes};
  for (std::size_t at = IdxHeader::prefix_bytes; at < size; at += 4) {
    std::int64_t& extent = header.shape.emplace_back();
    for (const char digit : bytes.substr(at, 4)) {
      extent = extent * 256 + static_cast<std::uint8_t>(digit);
    }
  }
  if (header.data_bytes() == 0) throw InputError("{} holds no examples: use another file", source);
  return header;
}

}  // namespace parasol
