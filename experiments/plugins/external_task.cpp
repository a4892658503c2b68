#include "experiments/plugins/external_task.hpp"

namespace parasol {
namespace {

std::function<ExternalTask(const std::string&)> task_loader;

}  // namespace

void set_task_loader(std::function<ExternalTask(const std::string&)> load) {
  task_loader = std::move(load);
}

bool can_load_tasks() { return static_cast<bool>(task_loader); }

const ExternalTask& find_task(const std::string& name) {
  if (!task_loader) throw NeedsPython();
  // Never destroyed, since Python may go first.
  static auto& loaded = *new std::map<std::string, ExternalTask>;
  if (!loaded.contains(name)) loaded.emplace(name, task_loader(name));
  return loaded.at(name);
}

}  // namespace parasol
