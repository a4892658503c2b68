#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <source_location>
#include <string>
#include <type_traits>
#include <vector>

#include "optimizers/objective.hpp"
#include "optimizers/peer.hpp"
#include "optimizers/rule.hpp"
#include "optimizers/settings/setting.hpp"

namespace parasol {

/// The order of a worker's two requests after a window.
enum class Exchange : std::uint8_t { commit_then_pull, pull_then_commit };

/// Where a rule steps with the run's optimizer. Under `none` it has formulas of its own.
enum class OptimizerUse : std::uint8_t { on_worker, on_server, none };

/// What the setting `compression` does to a rule's commits.
enum class CompressionUse : std::uint8_t {
  usual,
  /// Without error feedback. The rule learns from on_sent() what arrives.
  tracked,
  /// It is refused, as the rule packs what it sends.
  none,
};

/// What a rule runs with unless told otherwise, where its source needs that.
struct RuleDefaults {
  /// For each worker, as many steps as a pass over its part takes.
  static constexpr std::int64_t local_epoch = 0;

  /// Empty for the general default.
  std::string optimizer{};
  std::int64_t window = 1;
  /// Fresh moments for each window.
  bool reset = false;
  /// For a model under that optimizer; 0 for PyTorch's, at which plain SGD barely learns.
  double lr = 0;
  /// Empty for none.
  std::string compression{};
};

/// All that the hosts, `parasol rules` and the tests know about a rule.
struct RuleInfo {
  std::string name;
  std::string summary{};
  /// The two halves as equations.
  std::string worker{};
  std::string server{};
  std::string source{};
  /// Other names, and departures from the source.
  std::string note{};
  std::vector<Setting> settings{};
  /// Extra columns of commits/.
  std::vector<Metric> metrics{};
  Exchange exchange = Exchange::commit_then_pull;
  /// False if the rule commits after every step, and so has no use for `window`.
  bool takes_window = true;
  /// The simulator times a step before it runs, so it must know this in advance.
  int gradients_per_step = 1;
  OptimizerUse optimizer_use = OptimizerUse::on_worker;
  CompressionUse compression_use = CompressionUse::usual;
  /// Whether it only averages the tensors of a round, so that an aggregate can stand in for each.
  /// By default true under CompressionUse::usual.
  std::optional<bool> takes_aggregator{};
  /// Whether each worker's link ends at a server in its own region.
  bool regional_servers = false;
  RuleDefaults defaults{};
  /// If the server's half cannot work on a slice of the weights, the reason.
  std::string needs_whole_vector{};
  /// Set if a rule that steps on its workers can commit gradients instead, which it then does under
  /// a `server-optimizer`.
  std::function<std::unique_ptr<Rule>(const Settings&)> make_gradient_form{};
  /// Whether a worker may train for another client in each window, and windows may differ in
  /// length. That takes one commit for each window, and nothing kept by worker outside its store.
  bool takes_clients = false;
  /// The rule that this one becomes under each `server-optimizer`, if it has such forms.
  std::map<std::string, std::string> by_server_optimizer{};
  /// Whether a peer takes a `window` of local steps, and whether it copes with crashes. For
  /// `compression`, it needs CompressionUse::tracked.
  bool peer_takes_window = false;
  bool peer_takes_crashes = false;
  /// The settings are the rule's own, and `workers`. Throws InputError if they do not fit.
  std::function<std::unique_ptr<Rule>(const Settings&)> make{};
  /// Set for a peer alone. Its `make` gives the rule that computes its gradients.
  std::function<std::unique_ptr<Peer>(const Settings&)> make_peer{};
  /// Where the rule was registered, which ties results to its code.
  std::string file{};
};

/// Rules by name. A run does not need one: a RunSpec takes any RuleInfo.
class RuleRegistry {
 public:
  /// The one that flags and TOML choose from, and that RegisterRule adds to.
  static RuleRegistry& of_process();

  /// Throws std::logic_error if the name is taken.
  void add(RuleInfo info);
  /// Returns the rules that `load` adds, instead of keeping them. No exception can leave a shared
  /// library's start-up code, so its rules are checked afterwards.
  std::vector<RuleInfo> intercept(const std::function<void()>& load);

  const std::map<std::string, RuleInfo>& rules() const { return rules_; }

 private:
  std::map<std::string, RuleInfo> rules_;
  std::vector<RuleInfo>* intercepted_ = nullptr;
};

// Of the process's registry.
const std::map<std::string, RuleInfo>& registered_rules();
std::vector<std::string> rule_names();
void add_rule(RuleInfo info);

/// Familiar names, with the built-in rule that each stands for.
const std::map<std::string, std::string, std::less<>>& rule_aliases();
/// The rule's own name for an alias; any other name as it is.
std::string unaliased(const std::string& name);

/// An inherited hook's address has the type of the class that declares it.
template <class R>
concept TakesPullsByDefault = std::is_same_v<decltype(&R::window), decltype(&Rule::window)> &&
                              std::is_same_v<decltype(&R::on_pull), decltype(&Rule::on_pull)> &&
                              std::is_same_v<decltype(&R::reply), decltype(&Rule::reply)>;

/// `info`, able to make an `R`, which is a Rule or a Peer. One that has settings takes them in its
/// constructor.
template <class R>
RuleInfo rule_info_of(RuleInfo info) {
  const auto make = []([[maybe_unused]] const Settings& settings) {
    if constexpr (std::is_constructible_v<R, const Settings&>) {
      return std::make_unique<R>(settings);
    } else {
      return std::make_unique<R>();
    }
  };
  if constexpr (std::is_base_of_v<Peer, R>) {
    info.make_peer = make;
    info.make = [](const Settings&) { return make_gradient_taker(); };
    info.takes_window = info.peer_takes_window;
  } else {
    info.make = [make](const Settings& settings) {
      std::unique_ptr<Rule> rule = make(settings);
      rule->pull_replaces_replica = TakesPullsByDefault<R>;
      return rule;
    };
  }
  return info;
}

/// At namespace scope, registers `R` as the program starts.
template <class R>
struct RegisterRule {
  explicit RegisterRule(RuleInfo info,
                        std::source_location where = std::source_location::current()) {
    info.file = where.file_name();
    add_rule(rule_info_of<R>(std::move(info)));
  }
};

}  // namespace parasol
