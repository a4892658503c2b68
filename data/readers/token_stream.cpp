#include "data/readers/token_stream.hpp"

#include <memory>

#include <ATen/ops/from_blob.h>

#include "data/files/mapped_file.hpp"
#include "data/readers/decoding.hpp"
#include "data/readers/token_shard.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

/// `owner` keeps the bytes alive.
Array tokens_in(std::string_view bytes, const std::shared_ptr<void>& owner, const std::string& type,
                const std::string& origin) {
  const std::int64_t size = std::stoi(type.substr(type.find("int") + 3)) / 8;
  const std::int64_t count = std::ssize(bytes) / size;
  if (count == 0) throw InputError("{} has no tokens: save or copy it again", origin);
  if (std::ssize(bytes) % size != 0) {
    throw InputError("{} is cut short inside token {}: copy it again, or check data.token-type",
                     origin, count);
  }
  const Tensor values = at::from_blob(
      const_cast<char*>(bytes.data()), {count}, [owner](void*) {},
      scalar_type_of(type.front(), size));
  return {.name = "x", .origin = origin, .values = values, .mapped = true};
}

}  // namespace

Array map_tokens(const std::filesystem::path& path, const std::string& type,
                 std::optional<bool> header) {
  const std::string origin = path.string();
  const auto file = std::make_shared<MappedFile>(path);
  const std::string_view bytes = file->bytes();
  const bool may_have_header = header.value_or(true);
  if (const auto own = may_have_header ? shard_token_type(bytes, origin) : std::nullopt) {
    if (!type.empty() && type != *own) {
      throw InputError("the header of {} says {}, and data.token-type {}: remove that setting",
                       origin, *own, type);
    }
    return tokens_in(bytes.substr(shard_header_bytes), file, *own, origin);
  }
  if (header.value_or(false)) {
    throw InputError("{} does not begin with llm.c's header: remove data.header", origin);
  }
  if (may_have_header && bytes.starts_with("\x93NUMPY")) {
    throw InputError("{} begins with NumPy's header: end its name in .npy", origin);
  }
  if (type.empty()) {
    throw InputError(
        "{} does not say how its tokens are stored: add --data.token-type, such as uint16", origin);
  }
  return tokens_in(bytes, file, type, origin);
}

Array read_text(const std::filesystem::path& path, const std::string& encoding,
                Allowance& allowance) {
  const std::string origin = path.string();
  const auto file = std::make_shared<MappedFile>(path);
  const std::string_view bytes = file->bytes();
  if (encoding == "bytes") return tokens_in(bytes, file, "uint8", origin);
  if (encoding == "utf-8") {
    decode(bytes, encoding, origin, [](std::string_view) {});
    const std::size_t skipped = bytes.starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
    return tokens_in(bytes.substr(skipped), file, "uint8", origin);
  }
  const auto text = std::make_shared<std::string>();
  decode(bytes, encoding, origin, [&](std::string_view piece) {
    allowance.spend(static_cast<double>(piece.size()), origin);
    *text += piece;
  });
  Array tokens = tokens_in(*text, text, "uint8", origin);
  tokens.mapped = false;
  return tokens;
}

Split sequences_of(const Array& tokens, std::int64_t length) {
  const std::int64_t count = (tokens.rows() - 1) / length;
  if (count == 0) {
    throw InputError("{} has {} tokens, too few for a sequence of {}: lower data.sequence-length",
                     tokens.origin, tokens.rows(), length);
  }
  const auto starting_at = [&](std::int64_t first, const char* name) {
    Array array = tokens;
    array.name = name;
    array.values = tokens.values.narrow(0, first, count * length).view({count, length});
    return array;
  };
  return {.inputs = {starting_at(0, "x")}, .targets = {starting_at(1, "y")}};
}

}  // namespace parasol
