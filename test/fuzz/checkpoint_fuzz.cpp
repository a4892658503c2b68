#include "data/files/checkpoint_layout.hpp"
#include "test/fuzz/fuzzing.hpp"

void parasol::fuzzing::parse(std::string_view bytes) {
  const auto layout = parse_checkpoint_layout(
      bytes, [](std::int64_t type) { return static_cast<std::size_t>(type % 9); });
  if (!layout) return;
  std::size_t numbers = 2;
  std::size_t contents = layout->state.size();
  for (const auto& tensor : layout->tensors) {
    numbers += 2 + tensor.shape.size();
    contents += tensor.elements.size();
  }
  require(8 * numbers + contents == bytes.size());
}
