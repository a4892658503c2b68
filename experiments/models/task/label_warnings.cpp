#include "experiments/models/task/label_warnings.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

std::string twins_among(const std::vector<std::string>& words) {
  std::map<std::string, std::string> by_bare_form;
  for (const std::string& word : words) {
    std::string bare = lowercase(word);
    std::erase_if(bare, [](char letter) {
      return std::string_view(" ._").find(letter) != std::string::npos;
    });
    // In a set of letters, a and A are meant to differ.
    if (bare.size() < 2) continue;
    const auto [first, is_new] = by_bare_form.try_emplace(bare, word);
    if (!is_new) return fmt::format("both '{}' and '{}'", first->second, word);
  }
  return "";
}

std::string loner_among(Dataset& data, std::size_t target) {
  const auto& words = data.train.targets[target].words;
  std::vector<int> counts(words.size());
  for (const Split* split : data.splits()) {
    const auto* labels = split->targets[target].values.const_data_ptr<std::int64_t>();
    for (const std::int64_t row : split->rows_of(consecutive(0, split->size()))) {
      ++counts[static_cast<std::size_t>(labels[row])];
    }
  }
  const auto loner = std::ranges::find(counts, 1);
  if (loner == counts.end()) return "";
  return fmt::format("'{}' only once", words[static_cast<std::size_t>(loner - counts.begin())]);
}

/// As when the files spell one class in two ways.
std::string untrained_among(Dataset& data, std::size_t target) {
  const Array& labels = data.train.targets[target];
  std::vector<bool> trained(labels.words.size());
  for (const std::int64_t row : data.train.rows_of(consecutive(0, data.train.size()))) {
    trained[static_cast<std::size_t>(labels.values.const_data_ptr<std::int64_t>()[row])] = true;
  }
  const auto missing = std::find(trained.begin(), trained.end(), false);
  if (missing == trained.end()) return "";
  return fmt::format("no '{}' to train on, which a held-out set has",
                     labels.words[static_cast<std::size_t>(missing - trained.begin())]);
}

}  // namespace

std::vector<std::string> warn_of_stray_labels(Dataset& data) {
  std::vector<std::string> warnings;
  for (std::size_t i = 0; i < data.train.targets.size(); ++i) {
    const Array& target = data.train.targets[i];
    if (target.words.empty()) continue;
    std::string finding = twins_among(target.words);
    if (finding.empty()) finding = loner_among(data, i);
    if (finding.empty()) finding = untrained_among(data, i);
    if (finding.empty()) continue;
    warnings.push_back(fmt::format("{} has {}, and each spelling is a class of its own: check it",
                                   target.origin, finding));
  }
  return warnings;
}

}  // namespace parasol
