#include "data/readers/npy.hpp"

#include <algorithm>
#include <charconv>
#include <set>

#include <fmt/ranges.h>

#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
/// Keeps every product of a shape within 64 bits.
constexpr double most_data_bytes = 0x1p50;
constexpr std::int64_t longest_word = 1024;

std::size_t length_bytes(std::string_view prefix) { return prefix[magic.size()] == 1 ? 2 : 4; }

/// Reads the one Python literal that a header may be. Nothing in it nests.
class HeaderText {
 public:
  HeaderText(std::string_view text, const std::string& source) : rest_(text), source_(source) {}

  bool accept(std::string_view token) {
    skip_blanks();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) throw damaged();
  }

  std::string_view quoted() {
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const auto end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) throw damaged();
    const auto text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  std::vector<std::int64_t> tuple() {
    std::vector<std::int64_t> numbers;
    expect("(");
    while (!accept(")")) {
      std::int64_t number = 0;
      const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), number);
      if (error != std::errc() || number < 0) throw damaged();
      numbers.push_back(number);
      rest_ = {end, rest_.end()};
      // Python 2 marked long integers.
      accept("L");
      if (!accept(",") && !rest_.starts_with(')')) throw damaged();
    }
    return numbers;
  }

  InputError damaged() const {
    return InputError("{} has a damaged header: save it again with numpy.save", source_);
  }

 private:
  void skip_blanks() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
  }

  std::string_view rest_;
  const std::string& source_;
};

bool is_supported(char kind, std::int64_t size) {
  if (kind == 'S' || kind == 'U') return size >= 1 && size <= longest_word;
  if (kind == 'b') return size == 1;
  if (size != 1 && size != 2 && size != 4 && size != 8) return false;
  return kind == 'i' || kind == 'u' || (kind == 'f' && size > 1);
}

void set_type(NpyHeader& header, std::string_view type, const std::string& source) {
  std::string_view rest = type;
  header.big_endian = rest.starts_with('>');
  if (rest.find_first_of("<>|=") == 0) rest.remove_prefix(1);
  if (rest.starts_with('O')) {
    throw InputError(
        "{} holds pickled Python objects, which are never loaded: save one array of numbers, as "
        "from np.stack(rows), or labels.astype(str)",
        source);
  }
  std::int64_t size = 0;
  if (rest.empty() || std::from_chars(rest.begin() + 1, rest.end(), size).ptr != rest.end() ||
      !is_supported(rest.front(), size)) {
    throw InputError("{} has the type '{}': convert it, as with .astype(np.float32)", source,
                     type.substr(0, 20));
  }
  header.kind = rest.front();
  header.item_bytes = header.kind == 'U' ? 4 * size : size;
}

void check_shape(const NpyHeader& header, const std::string& source) {
  if (header.shape.size() > most_dimensions) {
    throw InputError("{} has {} dimensions: reshape it to at most {}", source, header.shape.size(),
                     most_dimensions);
  }
  auto bytes = static_cast<double>(header.item_bytes);
  for (const auto extent : header.shape) bytes *= std::max(1.0, static_cast<double>(extent));
  if (bytes > most_data_bytes) {
    throw InputError("{} claims the impossible shape ({}): save it again with numpy.save", source,
                     fmt::join(header.shape, ", "));
  }
}

}  // namespace

std::int64_t NpyHeader::data_bytes() const {
  std::int64_t bytes = item_bytes;
  for (const std::int64_t extent : shape) bytes *= extent;
  return bytes;
}

std::size_t npy_header_size(std::string_view prefix, const std::string& source) {
  if (!magic.starts_with(prefix.substr(0, magic.size()))) {
    throw InputError("{} is not in NumPy's .npy format: save it with numpy.save", source);
  }
  if (prefix.size() < NpyHeader::prefix_bytes) {
    throw InputError("{} is cut short inside its header: save or copy it again", source);
  }
  if (const int version = static_cast<std::uint8_t>(prefix[magic.size()]);
      version < 1 || version > 3) {
    throw InputError("{} has .npy version {}, not 1 to 3: save it again", source, version);
  }
  const std::size_t first = magic.size() + 2;
  std::size_t length = 0;
  for (std::size_t i = length_bytes(prefix); i-- > 0;) {
    length = length * 256 + static_cast<std::uint8_t>(prefix[first + i]);
  }
  if (length > NpyHeader::most_bytes) {
    throw InputError("{} has a header of {} bytes, and the limit is {}: save a plain array", source,
                     length, NpyHeader::most_bytes);
  }
  return std::max(first + length_bytes(prefix) + length, NpyHeader::prefix_bytes);
}

NpyHeader parse_npy_header(std::string_view bytes, const std::string& source) {
  const std::size_t size = npy_header_size(bytes, source);
  if (bytes.size() < size) {
    throw InputError("{} is cut short inside its header: save or copy it again", source);
  }
  HeaderText text(bytes.substr(0, size).substr(magic.size() + 2 + length_bytes(bytes)), source);
  NpyHeader header;
  std::set<std::string_view> keys;
  text.expect("{");
  while (!text.accept("}")) {
    const std::string_view key = text.quoted();
    text.expect(":");
    if (key == "descr") {
      if (text.accept("[")) {
        throw InputError("{} has named fields: save each as an array of its own, or use a CSV",
                         source);
      }
      set_type(header, text.quoted(), source);
    } else if (key == "fortran_order") {
      header.fortran_order = text.accept("True");
      if (!header.fortran_order) text.expect("False");
    } else if (key == "shape") {
      header.shape = text.tuple();
    } else {
      throw text.damaged();
    }
    keys.insert(key);
    text.accept(",");
  }
  if (keys.size() != 3) throw text.damaged();
  check_shape(header, source);
  return header;
}

std::string write_npy_header(const NpyHeader& header) {
  constexpr std::size_t alignment = 64;
  constexpr std::size_t text_begins = magic.size() + 4;
  std::string text = fmt::format(
      "{{'descr': '{}{}{}', 'fortran_order': {}, 'shape': ({}{}), }}",
      header.big_endian ? '>' : '<', header.kind, header.item_bytes / (header.kind == 'U' ? 4 : 1),
      header.fortran_order ? "True" : "False", fmt::join(header.shape, ", "),
      header.shape.size() == 1 ? "," : "");
  text.append(alignment - 1 - (text_begins + text.size()) % alignment, ' ').push_back('\n');
  return std::string(magic) + '\1' + '\0' + static_cast<char>(text.size() % 256) +
         static_cast<char>(text.size() / 256) + text;
}

}  // namespace parasol
