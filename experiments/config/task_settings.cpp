#include "experiments/config/task_settings.hpp"

#include "experiments/config/model_settings.hpp"
#include "experiments/config/partition_settings.hpp"
#include "experiments/plugins/external_task.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

/// `setting` is that of the optimizer or the schedule, and `owned` whether the task has one.
void leave_to_task(RawConfig& given, const std::string& setting, const char* what, bool owned) {
  const std::string value = given.contains(setting) ? lowercase(trimmed(given[setting])) : "";
  if (owned && !value.empty() && value != tasks_own) {
    throw InputError("the task has its own {}, so {} {} has no effect: remove one of them", what,
                     setting.substr(0, setting.find(".name")), value);
  }
  if (!owned && value == tasks_own) {
    throw InputError("{0} task needs a task with its own {0}: name a built-in one", what);
  }
}

}  // namespace

void add_settings_of_task(RawConfig& given) {
  static const ExternalTask none;
  const ExternalTask& task = given.contains("task") ? find_task(given["task"]) : none;
  leave_to_task(given, "optimizer.name", "optimizer", task.has_optimizer);
  leave_to_task(given, "server-optimizer", "optimizer", task.has_optimizer);
  leave_to_task(given, "schedule.name", "schedule", task.has_schedule);
  if (task.has_optimizer) given["optimizer.name"] = tasks_own;
  if (task.has_schedule) given["schedule.name"] = tasks_own;
  // Rules read the rate, and the log holds it.
  if (task.own_lr) given.try_emplace("lr", to_text(*task.own_lr));
  if (task.own_lr && parse_real(given["lr"]) != task.own_lr) {
    throw InputError("lr has no effect, as the task's optimizer(model, lr) ignores it: pass it on");
  }
  if (task.workers == 0 || given.contains("clients")) return;
  const std::string sets = std::to_string(task.workers);
  given.try_emplace("workers", sets);
  // Now, since other settings depend on whether there are clients.
  if (parse_integer(given["workers"]).value_or(task.workers) < task.workers)
    given["clients"] = sets;
}

void resolve_task(Resolver& resolver) {
  Settings& settings = resolver.settings();
  resolver.take_all({"task", "batch-size", "accumulate", "eval-train", "data.validation",
                     "data.eval-subset", "eval-clients", "model.statistics"});
  const ExternalTask& task = find_task(settings.text("task"));
  settings.set("task", task.name);
  for (const Setting& setting : partition_settings()) {
    if (task.workers == 0) resolver.take(setting.name);
    resolver.refuse({setting.name}, "on a task with a list of training sets");
  }
  resolve_partition(settings);
  if (task.workers > 0) {
    take_clients_from_data(settings, task.workers,
                           fmt::format("the task has {} training sets", task.workers));
  }
  resolver.refuse({"problem"}, "beside a task");
  for (const Setting& setting : model_group().settings)
    resolver.refuse({setting.name}, "on a task");
}

}  // namespace parasol
