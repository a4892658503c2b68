#include "data/files/text_file.hpp"

#include <iconv.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

std::optional<std::string> decode(const std::string& bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    return to_utf8(bytes, "UTF-16");
  }
  if (auto text = to_utf8(bytes, "UTF-8")) return text;
  return to_utf8(bytes, "WINDOWS-1252");
}

std::string with_unix_line_ends(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\r') {
      result += text[i];
    } else if (i + 1 == text.size() || text[i + 1] != '\n') {
      result += '\n';
    }
  }
  return result;
}

}  // namespace

std::optional<std::string> to_utf8(std::string bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  std::string text(3 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return std::nullopt;
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left != 0) return std::nullopt;
  text.resize(text.size() - out_left);
  return text;
}

std::string decode_text(const std::string& bytes, const std::string& source) {
  const auto text = decode(bytes);
  if (!text || text->find('\0') != std::string::npos) {
    throw InputError("{} is not a text file: check the path, or save it as UTF-8", source);
  }
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  return with_unix_line_ends(std::string_view(*text).substr(text->starts_with(mark) ? 3 : 0));
}

std::string read_text_file(const std::filesystem::path& path, std::size_t most_bytes) {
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
  return decode_text(bytes, path.string());
}

}  // namespace parasol
