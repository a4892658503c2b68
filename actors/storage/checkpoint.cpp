#include "actors/storage/checkpoint.hpp"

#include "actors/storage/encoding.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {

void save_checkpoint(const std::filesystem::path& path, const Checkpoint& checkpoint) {
  write_checkpoint_file(path, encode(checkpoint));
}

Checkpoint load_checkpoint(const std::filesystem::path& path) {
  try {
    return decode<Checkpoint>(read_checkpoint_file(path));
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
