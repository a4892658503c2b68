#include "experiments/runs/joining.hpp"

#include <fmt/ranges.h>

#include "experiments/config/device_settings.hpp"
#include "experiments/config/model_settings.hpp"
#include "experiments/config/resolve.hpp"
#include "experiments/plugins/external_task.hpp"
#include "experiments/plugins/loader.hpp"
#include "experiments/plugins/python_parts.hpp"
#include "experiments/runs/data_source.hpp"
#include "experiments/runs/experiment.hpp"
#include "experiments/runs/provenance.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/runtime/exceptions.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

bool is_code(const std::string& name, const std::string& value) {
  if (name != "model.name") return name == "plugin";
  return names_file(name, value) && plugin_model(value) == nullptr;
}

/// A setting's files count by the hashes that they go into.
std::string key_of(const node_message::Setup& setup, const std::string& setting) {
  const bool is_data = setting == "data.name" && setup.hashes.contains("data_hash");
  std::string key = is_data ? setup.hashes.at("data_hash") : fmt::format("{}", setup.hashes);
  for (const node_message::File& file : setup.files.at(setting)) {
    key += fmt::format(" {} {}", file.name, file.bytes);
  }
  return hash_text(key);
}

/// The setting's value on this node, after fetching what the cache lacks.
std::string receive(Member& member, const std::string& setting, bool afresh,
                    const Contact& contact) {
  const node_message::Setup& setup = member.setup();
  const fs::path folder = cache_folder() / "received" / key_of(setup, setting);
  const auto& files = setup.files.at(setting);
  std::vector<std::string> paths;
  for (const node_message::File& file : files) {
    if (fs::path(file.name).filename() != file.name || file.name.starts_with('.')) {
      throw InputError("the head offers a file called '{}': rename it", file.name);
    }
    // Plug-ins from several folders may share a name.
    const fs::path path = setting == "plugin" ? folder / std::to_string(paths.size()) / file.name
                                              : folder / file.name;
    if (afresh || !fs::exists(path)) {
      contact.notify(fmt::format("receiving {} ({} bytes)", path.string(), file.bytes));
      fs::create_directories(path.parent_path());
      // Nodes of one machine may receive the same file at once.
      const fs::path own = path.parent_path() / ("." + new_run_id());
      member.download(setting, paths.size(), own);
      fs::rename(own, path);
    }
    paths.push_back(path.string());
  }
  if (setting == "plugin") return fmt::format("{}", fmt::join(paths, ","));
  // The setting names one of the files, or else their folder.
  const fs::path named = folder / fs::path(setup.settings.at(setting)).filename();
  return (std::ranges::count(paths, named.string()) > 0 ? named : folder).string();
}

Experiment build_and_compare(const RawConfig& given, const node_message::Setup& setup) {
  Inputs inputs;
  Experiment experiment = build_experiment(resolve(given), inputs);
  for (const auto& [name, hash] : experiment.hashes) {
    const auto theirs = setup.hashes.find(name);
    if (theirs != setup.hashes.end() && Attribute(theirs->second) == hash) continue;
    throw InputError("this node's {} is not the head's: give it the same, or let it be sent",
                     name.substr(0, name.find('_')));
  }
  return experiment;
}

Experiment build_from_setup(Member& member, const RawConfig& own, const Contact& contact) {
  const node_message::Setup& setup = member.setup();
  RawConfig given = setup.settings;
  if (given.contains("task") && !own.contains("task")) {
    throw InputError(
        "the run trains a Task, which is not sent: give this node --task FILE.py:NAME");
  }
  for (const PartSetting& kind : part_settings) {
    // A path of the head's must not make this node run code.
    if (given.erase(kind.file) == 0 || own.contains(kind.name)) continue;
    throw InputError(
        "the run's {0} is in Python, and is not sent: give this node --{0} FILE.py:NAME",
        kind.table);
  }
  if (own.contains("devices")) change_devices(given, own.at("devices"));
  for (const auto& [name, value] : own) {
    if (!given.contains(name)) throw InputError("the run has no {}: remove it", name);
    given[name] = value;
  }
  for (const auto& [name, value] : given) {
    if (!is_code(name, value) || own.contains(name) || member.head_is_authenticated()) continue;
    const std::string flag = name.substr(0, name.find('.'));
    throw InputError(
        "the run's {} is code, and its head is not authenticated: use --certs, or give this node "
        "its own copy with --{} FILE",
        flag, flag);
  }
  // Code is never taken from a path that merely has the same name, as loading it would run it.
  std::vector<std::string> others;
  for (const auto& [name, files] : setup.files) {
    if (own.contains(name) || files.empty()) continue;
    if (is_code(name, given.at(name))) {
      given[name] = receive(member, name, true, contact);
    } else {
      others.push_back(name);
    }
  }
  // First where the head has them, then from the cache, and then anew in case that is damaged.
  for (const bool afresh : {false, true}) {
    try {
      return build_and_compare(given, setup);
    } catch (const InputError&) {
      if (others.empty()) throw;
    }
    for (const auto& name : others) given[name] = receive(member, name, afresh, contact);
  }
  return build_and_compare(given, setup);
}

}  // namespace

StopReason join_run(Contact contact, const RawConfig& own) {
  // Before the head counts on this process, which Python may yet replace.
  if (own.contains("task")) find_task(own.at("task"));
  try {
    Member member(contact);
    try {
      const Experiment experiment = build_from_setup(member, own, contact);
      return with_reworded_errors(experiment.training.reword_failure, [&] {
        return member.serve(experiment.training, experiment.cluster);
      });
    } catch (const std::exception&) {
      member.give_up(describe_current_exception());
      throw;
    }
  } catch (const EarlyStop& early) {
    return early.stop;
  }
}

}  // namespace parasol
