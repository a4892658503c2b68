#include "data/readers/token_stream.hpp"

#include <memory>

#include <ATen/ops/from_blob.h>

#include "data/files/mapped_file.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {

Array map_tokens(const std::filesystem::path& path, const std::string& type) {
  const std::int64_t size = std::stoi(type.substr(type.find("int") + 3)) / 8;
  const auto file = std::make_shared<MappedFile>(path);
  const std::int64_t bytes = std::ssize(file->bytes());
  if (bytes % size != 0) {
    throw InputError("{} is cut short inside token {}: copy it again, or check data.token-type",
                     path.string(), bytes / size);
  }
  const Tensor values = at::from_blob(
      const_cast<char*>(file->bytes().data()), {bytes / size}, [file](void*) {},
      scalar_type_of(type.front(), size));
  return {.name = "x", .origin = path.string(), .values = values, .mapped = true};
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
