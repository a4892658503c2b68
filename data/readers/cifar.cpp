#include "data/readers/cifar.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/tensor.h>

#include "data/files/mapped_file.hpp"
#include "data/readers/cifar_records.hpp"
#include "data/readers/token_shard.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

Split read_cifar_split(const std::vector<fs::path>& paths, CifarLayout layout) {
  std::vector<Tensor> images;
  std::vector<std::int64_t> labels;
  for (const fs::path& path : paths) {
    const auto file = std::make_shared<MappedFile>(path);
    const auto own = cifar_labels(file->bytes(), layout, path.string());
    labels.insert(labels.end(), own.begin(), own.end());
    const Tensor records = at::from_blob(
        const_cast<char*>(file->bytes().data()), {std::ssize(own), layout.record_bytes()},
        [file](void*) {}, at::kByte);
    images.push_back(records.slice(1, layout.label_bytes));
  }
  const std::string origin = paths.front().string();
  const Tensor all = at::cat(images).view({-1, 3, CifarLayout::side, CifarLayout::side});
  return {.inputs = {{.name = "x", .origin = origin, .values = all}},
          .targets = {{.name = "y", .origin = origin, .values = at::tensor(labels)}}};
}

Dataset read_files(std::vector<fs::path> train, const fs::path& test, CifarLayout layout) {
  Dataset data{.train = read_cifar_split(train, layout),
               .test = read_cifar_split({test}, layout),
               .holds_images = true};
  data.files = std::move(train);
  data.files.push_back(test);
  return data;
}

}  // namespace

std::optional<Dataset> read_cifar_folder(const fs::path& folder) {
  constexpr int batches = 5;
  std::error_code ignored;
  const auto has = [&](const char* name) { return fs::exists(folder / name, ignored); };
  if (has("data_batch_1.bin") || has("test_batch.bin")) {
    std::vector<fs::path> train;
    for (int number = 1; number <= batches; ++number) {
      train.push_back(folder / fmt::format("data_batch_{}.bin", number));
    }
    return read_files(train, folder / "test_batch.bin", cifar10);
  }
  if (has("data_batch_1") || (has("meta") && has("train"))) {
    throw InputError(
        "{} holds the Python version of CIFAR, whose pickles are never loaded: use the binary "
        "version, or convert it with parasol.save_data",
        folder.string());
  }
  // Token files have these names too.
  const auto whole_records = [&](const char* name) {
    return has(name) && fs::file_size(folder / name, ignored) % cifar100.record_bytes() == 0;
  };
  if (!has("test.bin") || !(whole_records("train.bin") || whole_records("test.bin"))) return {};
  if (has_shard_header(MappedFile(folder / "test.bin").bytes())) return {};
  return read_files({folder / "train.bin"}, folder / "test.bin", cifar100);
}

}  // namespace parasol
