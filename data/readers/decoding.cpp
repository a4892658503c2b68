#include "data/readers/decoding.hpp"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <memory>

#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

/// False if the encoding is unknown, or after handing over what precedes an invalid byte.
bool convert(std::string_view bytes, const std::string& encoding,
             const std::function<void(std::string_view)>& take) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) == -1) return false;
  const std::unique_ptr<void, decltype(&iconv_close)> converter(opened, &iconv_close);
  std::string piece(std::min<std::size_t>(4 * bytes.size() + 16, 1U << 16U), '\0');
  char* in = const_cast<char*>(bytes.data());
  std::size_t in_left = bytes.size();
  for (bool ended = false; !ended;) {
    ended = in_left == 0;
    char* out = piece.data();
    std::size_t out_left = piece.size();
    // A last call without input yields a letter that was held back for a following accent.
    const std::size_t result = iconv(opened, ended ? nullptr : &in, &in_left, &out, &out_left);
    const bool invalid = result == static_cast<std::size_t>(-1) && errno != E2BIG;
    take({piece.data(), piece.size() - out_left});
    if (invalid) return false;
  }
  return true;
}

}  // namespace

std::optional<std::string> to_utf8(std::string_view bytes, const std::string& encoding) {
  std::string text;
  if (!convert(bytes, encoding, [&](std::string_view piece) { text += piece; })) return {};
  return text;
}

std::optional<std::string> encoding_called(std::string_view name) {
  std::string lower = lowercase(trimmed(name));
  std::string bare = lower;
  std::erase_if(bare, [](char letter) { return letter == '-' || letter == '_'; });
  if (bare == "utf8" || bare == "utf8sig") return "utf-8";
  // To iconv, no name is the locale's encoding, and //IGNORE skips what is invalid.
  if (bare.empty() || bare.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789") < bare.size())
    return {};
  if (to_utf8("", lower)) return lower;
  if (to_utf8("", bare)) return bare;
  return {};
}

void decode(std::string_view bytes, const std::string& encoding, const std::string& source,
            const std::function<void(std::string_view)>& take) {
  const std::string name = encoding.empty() ? "utf-8" : encoding;
  std::ptrdiff_t feeds = 0;
  std::ptrdiff_t returns = 0;
  const auto refusal = [&] {
    return InputError("{} line {} is not text in {}: correct it, or save the file as UTF-8{}",
                      source, 1 + std::max(feeds, returns), name == "utf-8" ? "UTF-8" : name,
                      encoding.empty()
                          ? ""
                          : ", or name its encoding, as in --data.encoding windows-1252 or utf-16");
  };
  bool first = true;
  const bool valid = convert(bytes, name, [&](std::string_view piece) {
    if (first && piece.starts_with(byte_order_mark)) piece.remove_prefix(byte_order_mark.size());
    first = false;
    // UTF-16 is often valid in other encodings too, but no text holds zeros.
    const std::string_view text = piece.substr(0, piece.find('\0'));
    feeds += std::ranges::count(text, '\n');
    returns += std::ranges::count(text, '\r');
    if (text.size() < piece.size()) throw refusal();
    take(text);
  });
  if (!valid) throw refusal();
}

}  // namespace parasol
