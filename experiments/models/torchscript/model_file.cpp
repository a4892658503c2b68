#include "experiments/models/torchscript/model_file.hpp"

#include <algorithm>

#include "data/datasets/hashing.hpp"
#include "data/files/mapped_file.hpp"
#include "data/readers/zip_archive.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

void check_is_torchscript(const std::filesystem::path& path, std::string_view bytes) {
  const std::string name = path.string();
  const auto members =
      bytes.starts_with("PK") ? ZipArchive(path).names() : std::vector<std::string>{};
  const auto has = [&](std::string_view end) {
    return std::ranges::any_of(members, [&](const auto& member) { return member.ends_with(end); });
  };
  if (has("archive_format") || has("serialized_exported_program.json")) {
    throw InputError(
        "{} is from torch.export, which fixes one mode: in Python, give the module itself to "
        "`parasol.save_model(module, \"scripted.pt\")`",
        name);
  }
  if (has("/constants.pkl")) return;
  if (has("/data.pkl") || bytes.starts_with("\x80\x02")) {
    // An attribute of every module, which a state_dict() leaves out.
    if (bytes.find("_forward_hooks") != std::string::npos) {
      throw InputError(
          "{} is a whole module from torch.save, and holds no code: if you trust the file, "
          "in Python, import its class and run "
          "`parasol.save_model(torch.load({:?}, weights_only=False), \"scripted.pt\")`",
          name, name);
    }
    // Later versions of PyTorch read the format from before 1.6 only as a full pickle.
    const bool old = members.empty();
    throw InputError(
        "{} is from torch.save, and holds no code: {}in Python, build the module and run "
        "`module.load_state_dict(torch.load({:?}{})); parasol.save_model(module, \"scripted.pt\")`",
        name, old ? "if you trust the file, " : "", name, old ? ", weights_only=False" : "");
  }
  throw InputError(
      "{} is not a TorchScript file: in Python, write one with "
      "`parasol.save_model(module, \"scripted.pt\")`",
      name);
}

void check_tensors(const Network& network, const std::string& name) {
  if (!network.has_method("forward")) throw InputError("{} has no forward(): add one", name);
  if (network.weights().empty()) {
    throw InputError("{} has no weights to train: set requires_grad on some, and do not freeze it",
                     name);
  }
  for (const auto& [key, tensor] : network.weights()) {
    if (tensor.scalar_type() != at::kFloat) {
      throw InputError("{} in {} is not float32: save module.float()", key, name);
    }
    if (!tensor.isfinite().all().item<bool>()) {
      throw InputError("{} in {} holds NaN or infinity: initialise it", key, name);
    }
  }
}

}  // namespace

ModelFile read_model_file(const std::filesystem::path& path) {
  const MappedFile file(path);
  check_is_torchscript(path, file.bytes());
  try {
    auto network = std::make_shared<Network>(file.bytes());
    check_tensors(*network, path.string());
    return {.network = std::move(network), .hash = hash_bytes(file.bytes())};
  } catch (const ModelError& error) {
    throw InputError("{}: {}", path.string(), error.what());
  }
}

}  // namespace parasol
