#include "actors/checkpoint/checkpoint.hpp"

#include "actors/checkpoint/encoding.hpp"
#include "actors/checkpoint/migration.hpp"
#include "actors/runtime/cores.hpp"
#include "data/files/checkpoint_file.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {

void save_checkpoint(const std::filesystem::path& path, const Checkpoint& checkpoint) {
  const auto forget_tensors = c10::make_scope_exit([] { encoding::table = {}; });
  auto state = nlohmann::json::to_cbor(nlohmann::json(checkpoint));
  write_checkpoint_file(path,
                        {.state = std::move(state), .tensors = std::move(encoding::table.tensors)});
}

Checkpoint load_checkpoint(const std::filesystem::path& path) {
  const auto forget_tensors = c10::make_scope_exit([] { encoding::table = {}; });
  try {
    // Clients' state may be more than memory holds.
    CheckpointContents contents = read_checkpoint_file(path, available_memory() / 2);
    encoding::table.tensors = std::move(contents.tensors);
    auto state = nlohmann::json::from_cbor(contents.state);
    migrate_checkpoint(state);
    return state.get<Checkpoint>();
  } catch (const nlohmann::json::exception& error) {
    throw InputError("the checkpoint {} cannot be understood ({}): delete it to start over",
                     path.string(), error.what());
  } catch (const std::out_of_range& error) {
    // Its checksum is right, so it is what some version of Parasol meant to write.
    throw InputError("the checkpoint {} holds more than this Parasol knows ({}): use a newer one",
                     path.string(), error.what());
  }
}

}  // namespace parasol
