#include "experiments/runs/replacement.hpp"

#include <fmt/format.h>

#include "actors/protocol/stop_reason.hpp"
#include "data/files/atomic_file.hpp"
#include "data/files/checkpoint_file.hpp"
#include "data/runfile/run_reader.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

/// Empty for a file that is no run.
std::string attribute_of(const fs::path& run, const std::string& name) {
  try {
    return RunReader(run).text(name);
  } catch (const InputError&) {
    return "";
  }
}

bool has_status(const fs::path& run, Status status) {
  return attribute_of(run, "status") == name_of(status);
}

void remove_run(const fs::path& run) {
  std::error_code ignored;
  fs::remove(run, ignored);
  fs::remove(checkpoint_path(run), ignored);
}

}  // namespace

fs::path replaced_path(const fs::path& run) { return beside(run, ".replaced"); }

fs::path place_for_replaced(const fs::path& run) {
  const fs::path place = replaced_path(run);
  const bool keep = fs::exists(run) && (!fs::exists(place) || has_status(run, Status::finished));
  return keep ? place : fs::path();
}

fs::path place_for_unfinished(const fs::path& run) {
  return fs::exists(run) && RunReader(run).number("samples") > 0 ? next_kept_path(run) : fs::path();
}

void copy_run(const fs::path& from, const fs::path& to) {
  if (fs::exists(checkpoint_path(from))) {
    link_atomically(checkpoint_path(from), checkpoint_path(to));
  } else {
    remove_checkpoint(to);
  }
  link_atomically(from, to);
}

void remove_unneeded_copy(const fs::path& run, const fs::path& copy) {
  if (std::error_code ignored; fs::equivalent(run, copy, ignored)) remove_run(copy);
}

std::optional<std::string> conclude_replacement(const fs::path& run) {
  const fs::path replaced = replaced_path(run);
  if (std::error_code ignored; !fs::exists(replaced, ignored)) return std::nullopt;
  if (has_status(run, Status::finished)) {
    remove_run(replaced);
    return std::nullopt;
  }
  const bool extends = has_status(replaced, Status::finished) &&
                       attribute_of(replaced, "run_id") == attribute_of(run, "run_id");
  if (!extends || !has_status(run, Status::diverged)) {
    return fmt::format("the earlier {} stays as {} until a run finishes in its place", run.string(),
                       replaced.string());
  }
  const fs::path kept = next_kept_path(run);
  link_atomically(run, kept);
  copy_run(replaced, run);
  remove_run(replaced);
  return fmt::format("{} is the finished run again, and its extension is kept as {}", run.string(),
                     kept.string());
}

}  // namespace parasol
