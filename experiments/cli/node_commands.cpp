// join and certs.
#include "experiments/cli/node_commands.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "actors/runtime/cores.hpp"
#include "actors/transport/certificates.hpp"
#include "experiments/cli/arguments.hpp"
#include "experiments/cli/commands.hpp"
#include "experiments/cli/progress_line.hpp"
#include "experiments/cli/signals.hpp"
#include "experiments/config/resolver.hpp"
#include "experiments/plugins/python_parts.hpp"
#include "experiments/runs/hosting.hpp"
#include "experiments/runs/joining.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

constexpr std::array contact_flags{"threads", "certs", "insecure",    "advertise",
                                   "token",   "quiet", "join-timeout"};
/// Those of the head that a node may replace.
constexpr std::array own_flags{"task",       "data.name", "model.name",       "plugin",
                               "devices",    "rule.name", "compression.name", "aggregator.name",
                               "attack.name"};

Contact contact_from(const RawConfig& given) {
  Resolver resolver(given);
  for (const char* name : contact_flags) resolver.take(name);
  const Settings& own = resolver.settings();
  Contact contact;
  if (own.has("certs")) contact.credentials.emplace(own.text("certs"));
  contact.insecure = own.flag("insecure");
  contact.advertise = own.text_or("advertise", "");
  contact.join_seconds = own.real("join-timeout");
  contact.hello = introduction(static_cast<int>(own.real_or("threads", available_cores())),
                               own.text_or("token", ""));
  contact.pending_signal = pending_signal;
  contact.notify = [quiet = own.flag("quiet")](const std::string& notice) {
    if (!quiet) complain(notice);
  };
  return contact;
}

void aim(Contact& contact, const Address& head) {
  if (head.port == 0 || head.host.empty()) {
    throw InputError("{} is no head's address: give the host and port that it printed",
                     head.text());
  }
  contact.find_head = [head] { return head; };
  contact.sought = "at " + head.text();
}

}  // namespace

int join_command(const Words& words) {
  const Arguments arguments = parse_arguments(words);
  std::vector<std::string> allowed(own_flags.begin(), own_flags.end());
  allowed.insert(allowed.end(), contact_flags.begin(), contact_flags.end());
  if (arguments.help) {
    SettingGroup group{.title = "This node's own", .settings = {}};
    for (const auto& name : allowed) {
      group.settings.push_back(declaration(name));
      if (name.ends_with(".name") || name == "devices") group.settings.back().fallback.reset();
    }
    fmt::print(
        "Usage: parasol join HOST:PORT [flags]\n\n"
        "Trains as a node of the run that listens there, which may start later. The head sends\n"
        "the settings, and any files that this node lacks.\n{}",
        describe_settings({group}));
    return exit_finished;
  }
  if (arguments.positional.size() != 1 || arguments.out || arguments.force) {
    throw InputError(
        "join takes the head's address, and writes no file: write parasol join HOST:PORT");
  }
  RawConfig own;
  for (const auto& [name, value] : arguments.given) {
    if (std::ranges::count(allowed, name) == 0) {
      throw InputError("{} is the head's to decide: remove it (you may set {})", name,
                       fmt::join(allowed, ", "));
    }
    if (std::ranges::count(own_flags, name) > 0) own[name] = value;
  }
  Contact contact = contact_from(arguments.given);
  aim(contact, Address::parse(arguments.positional.front()));
  catch_stop_signals();
  const StopReason stop = join_run(contact, own);
  if (stop.status <= Status::finished) {
    contact.notify(fmt::format("{}: {}", name_of(stop.status), stop.reason));
  }
  return exit_code(stop);
}

int join_as_rank(const Launched& launched, const RawConfig& given, const Rendezvous& rendezvous) {
  RawConfig own = given;
  // Every rank has the same line, and that address is the head's.
  own.erase("advertise");
  Contact contact = contact_from(own);
  if (const auto head = launched.head_address(given)) {
    aim(contact, *head);
  } else {
    contact.find_head = [&] { return rendezvous.read(); };
    contact.sought = fmt::format(
        "through {}, which takes a shared folder and the same line on all ranks, or else --listen "
        "HOST:PORT,",
        rendezvous.path().string());
  }
  RawConfig code;
  for (const auto& [name, text] : given) {
    const bool is_model_file = name == "model.name" && std::filesystem::exists(text);
    const bool is_part = names_part(name);
    if (is_model_file || is_part || name == "task" || name == "plugin" || name == "devices")
      code[name] = text;
  }
  catch_stop_signals();
  return exit_code(join_run(contact, code));
}

int certs_command(const Words& words) {
  const std::vector<Setting> options{
      Setting::integer("days", "how long they last").at_least(1).at_most(36500).by_default(365)};
  const Arguments arguments = parse_arguments(words, options);
  if (arguments.help) {
    fmt::print(
        "Usage: parasol certs DIR [--days N]\n\n"
        "Writes the files for mutual TLS. Whoever has them may join your runs, and send code to\n"
        "your nodes.\n{}",
        describe_settings({{.title = "Options", .settings = options}}));
    return exit_finished;
  }
  const std::string& folder = sole_operand(arguments, "certs DIR");
  write_certificates(folder, static_cast<int>(arguments.options.integer("days")));
  fmt::print("Copy {} to every node, keep it private, and give it to each as --certs.\n", folder);
  return exit_finished;
}

}  // namespace parasol
