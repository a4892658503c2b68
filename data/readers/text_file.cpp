#include "data/readers/text_file.hpp"

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "data/readers/decoding.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {

std::string decode_text(const std::string& bytes, const std::string& source,
                        const std::string& encoding) {
  std::string text;
  text.reserve(bytes.size());
  char previous = 0;
  decode(bytes, encoding, source, [&](std::string_view piece) {
    for (const char letter : piece) {
      // A \r has ended its line already.
      if (letter != '\n' || previous != '\r') text += letter == '\r' ? '\n' : letter;
      previous = letter;
    }
  });
  return text;
}

std::string read_text_file(const std::filesystem::path& path, std::size_t most_bytes,
                           const std::string& encoding) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  std::array<char, 1U << 16U> buffer{};
  while (file && bytes.size() <= most_bytes) {
    file.read(buffer.data(), buffer.size());
    bytes.append(buffer.data(), static_cast<std::size_t>(file.gcount()));
  }
  if (bytes.size() > most_bytes) {
    throw InputError("{} is larger than {} bytes: check the path", path.string(), most_bytes);
  }
  if (!file.eof()) {
    throw InputError("cannot read {}: {}; check the path", path.string(), std::strerror(errno));
  }
  return decode_text(bytes, path.string(), encoding);
}

}  // namespace parasol
