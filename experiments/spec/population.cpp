#include "experiments/spec/population.hpp"

#include "experiments/config/rule_settings.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

void check_takes_clients(const RuleInfo& rule, const std::string& advice) {
  if (rule.takes_clients && !rule.make_peer && rule.exchange == Exchange::commit_then_pull) return;
  throw InputError(
      "rule {} counts on each worker keeping its data and its window: {}, or choose a rule "
      "that takes_clients, such as fedavg",
      rule.name, advice);
}

void check_local_epochs(const Training& training, const RuleSpec& rule) {
  if (!rule.info.takes_window)
    throw InputError("rule {} commits after every step: remove local-epochs", rule.info.name);
  if (rule.window) throw InputError("the window is given twice: remove window or local-epochs");
  if (!training.has_examples())
    throw InputError("local-epochs has no effect on an analytic problem: give window");
  check_takes_clients(rule.info, "remove local-epochs");
}

}  // namespace

void add_population(Training& training, const RunSpec& spec) {
  if (spec.rule.local_epochs) check_local_epochs(training, spec.rule);
  Population& population = training.population = spec.population;
  population.seed = spec.seed;
  if (population.clients == 0) return;
  check_takes_clients(training.rule_info,
                      fmt::format("remove clients, or give --workers {} if the data name them",
                                  population.clients));
  if (population.clients < spec.workers) {
    throw InputError("{0} workers cannot all train for one of {1} clients: give --workers {1}",
                     spec.workers, population.clients);
  }
  if (population.available_clients() < spec.workers) {
    throw InputError("about {:.0f} clients are available for {} workers: raise client.availability",
                     population.available_clients(), spec.workers);
  }
  if (takes_reset(training.rule_info) && !training.reset_optimizer)
    throw InputError("a client keeps no moments between its rounds: remove optimizer.reset");
  if (spec.budget.retire.value_or(false))
    throw InputError("with clients, a worker has no share of its own: remove retire");
  if (spec.servers > 1) throw InputError("one server holds the clients: remove servers");
}

}  // namespace parasol
