#include "data/files/checkpoint_layout.hpp"

namespace parasol {
namespace {

/// Takes from the front of the bytes. After any overrun it stays unsound, and gives nothing.
struct Remainder {
  std::string_view bytes;
  bool sound = true;

  std::string_view take(std::size_t count) {
    sound = sound && count <= bytes.size();
    const std::string_view taken = bytes.substr(0, sound ? count : 0);
    bytes.remove_prefix(taken.size());
    return taken;
  }

  std::size_t count() {
    std::int64_t number = 0;
    take(sizeof number).copy(reinterpret_cast<char*>(&number), sizeof number);
    sound = sound && number >= 0;
    return sound ? static_cast<std::size_t>(number) : 0;
  }
};

}  // namespace

std::optional<CheckpointLayout> parse_checkpoint_layout(
    std::string_view body, std::size_t (*element_bytes)(std::int64_t)) {
  Remainder left{.bytes = body};
  CheckpointLayout layout;
  layout.state = left.take(left.count());
  for (std::size_t tensors = left.count(); left.sound && tensors > 0; --tensors) {
    auto& tensor = layout.tensors.emplace_back();
    tensor.type = static_cast<std::int64_t>(left.count());
    std::size_t size = element_bytes(tensor.type);
    if (size == 0) return std::nullopt;
    for (std::size_t rank = left.count(); left.sound && rank > 0; --rank) {
      const std::size_t extent = left.count();
      if (__builtin_mul_overflow(size, extent, &size)) return std::nullopt;
      tensor.shape.push_back(static_cast<std::int64_t>(extent));
    }
    tensor.elements = left.take(size);
  }
  if (!left.sound || !left.bytes.empty()) return std::nullopt;
  return layout;
}

}  // namespace parasol
