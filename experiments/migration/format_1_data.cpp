#include <algorithm>
#include <vector>

#include <fmt/ranges.h>

#include "data/files/mapped_file.hpp"
#include "data/readers/decoding.hpp"
#include "data/readers/token_shard.hpp"
#include "experiments/migration/format_1.hpp"
#include "experiments/models/builtin/built_in.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol::format_1 {
namespace {

namespace fs = std::filesystem;

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && fs::file_size(path, ignored) > 0;
}

bool holds_arrays(const fs::path& folder) {
  std::error_code ignored;
  return std::ranges::any_of(fs::directory_iterator(folder, ignored), [](const auto& entry) {
    const std::string name = lowercase(entry.path().filename().string());
    const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
    return (has("idx") && has("images")) || (name.starts_with('x') && name.ends_with(".npy")) ||
           name == "data_batch_1.bin";
  });
}

/// The file itself, or a folder's training, test and validation files. None for a folder of arrays.
std::vector<fs::path> files_of(const fs::path& data) {
  if (std::error_code ignored; !fs::is_directory(data, ignored)) return {data};
  std::vector<fs::path> files;
  if (holds_arrays(data)) return files;
  for (const std::string suffix : {".csv", ".tsv", ".txt", ".bin", ".npy"}) {
    if (!is_file(data / ("train" + suffix))) continue;
    for (const std::string stem : {"train", "test", "val", "valid", "validation"}) {
      if (is_file(data / (stem + suffix))) files.push_back(data / (stem + suffix));
    }
  }
  return files;
}

std::string detected_encoding(const fs::path& path) {
  if (!is_file(path)) return "utf-8";
  const MappedFile file(path);
  if (file.bytes().starts_with("\xFF\xFE") || file.bytes().starts_with("\xFE\xFF")) return "utf-16";
  return to_utf8(file.bytes(), "utf-8") ? "utf-8" : "windows-1252";
}

void migrate_table(const std::vector<fs::path>& files, RawConfig& config) {
  std::vector<std::string> encodings(files.size());
  std::ranges::transform(files, encodings.begin(), detected_encoding);
  if (std::ranges::count(encodings, encodings.front()) == std::ssize(encodings)) {
    encodings.resize(1);
  }
  config["data.encoding"] = fmt::format("{}", fmt::join(encodings, ","));
  // Any row that had the label's name was the header, and identifiers were features.
  config["data.header"] = "true";
  if (!config.contains("data.features")) config["data.keep-ids"] = "true";
}

void migrate_text(const std::vector<fs::path>& files, const std::string& suffix,
                  RawConfig& config) {
  const auto has_header = [](const fs::path& path) {
    return is_file(path) && has_shard_header(MappedFile(path).bytes());
  };
  if (config.contains("data.token-type")) {
    if (std::ranges::any_of(files, has_header)) config["data.header"] = "false";
  } else if (suffix != ".npy") {
    config["data.encoding"] = "bytes";
  }
}

}  // namespace

void migrate_data(const RunReader& /*run*/, RawConfig& config) {
  const auto model = config.find("model.name");
  // Problems have no data, and a plug-in's model reads its own.
  if (model == config.end() || !(is_built_in(model->second) || model->second.starts_with('/'))) {
    return;
  }
  // Both were off unless they were given.
  config.try_emplace("data.standardize", "false");
  config.try_emplace("data.encode-labels", "false");
  if (config.contains("init")) {
    config["init-unchecked"] = "true";
    config.try_emplace("data.validation", "0");
  }
  const std::string data = config["data.name"];
  // The named sets are images, then as now.
  if (data == "fashion-mnist" || data == "mnist" || data == "cifar10") return;
  const auto files = files_of(data);
  const std::string suffix = files.empty() ? "" : lowercase(files.front().extension().string());
  if (config.contains("data.sequence-length")) {
    migrate_text(files, suffix, config);
  } else if (suffix == ".csv" || suffix == ".tsv" || suffix == ".txt") {
    migrate_table(files, config);
  } else {
    config["data.pixels"] = "true";
  }
}

}  // namespace parasol::format_1
