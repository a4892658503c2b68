#include "experiments/runs/hosting.hpp"

#include <unistd.h>

#include <csignal>

#include "actors/distributed/member.hpp"
#include "data/files/process_mark.hpp"
#include "experiments/config/node_settings.hpp"
#include "experiments/runs/provenance.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/runtime/child_process.hpp"

namespace parasol {
namespace {

std::string fact(const char* name) { return std::get<std::string>(provenance().at(name)); }

/// A shard's whole state is the largest message: some tensors per worker, and a few of its own.
std::uint64_t largest_packet(const Training& training) {
  const double models = 16 + 6.0 * training.workers();
  // Under local epochs, one part may hold nearly all examples.
  const double steps = static_cast<double>(training.window) *
                       (training.local_epochs > 0 ? training.batches.parts() : 1);
  const double records = 1e3 * training.workers() + 200 * steps;
  const Tensor buffers = training.objective->initial_buffers();
  const double beside = buffers.defined() ? static_cast<double>(buffers.nbytes()) : 0;
  return static_cast<std::uint64_t>(64e6 + models * (training.model_bytes() + beside) + records);
}

JoinPolicy invite(const Experiment& experiment, bool beyond_loopback) {
  const Settings& settings = experiment.settings;
  const Training& training = experiment.training;
  JoinPolicy policy{.build = build_name(),
                    .hardware = fact("hardware"),
                    .token = settings.text_or("token", ""),
                    .insecure = settings.flag("insecure"),
                    .nodes = node_count(settings),
                    .most_nodes = training.workers() - (settings.flag("head-trains") ? 1 : 0),
                    .stays_open = training.takeover,
                    .head_trains = settings.flag("head-trains"),
                    .files = experiment.files};
  node_message::Setup& setup = policy.setup;
  for (const auto& [name, value] : settings.values()) setup.settings[name] = to_text(value);
  for (const auto& [name, hash] : experiment.hashes)
    setup.hashes[name] = std::get<std::string>(hash);
  for (const auto& [setting, paths] : experiment.files) {
    for (const auto& path : paths) {
      setup.files[setting].push_back(
          {path.filename().string(), static_cast<std::int64_t>(std::filesystem::file_size(path))});
    }
  }
  setup.secret = new_run_id() + new_run_id();
  setup.timeout = settings.real("node-timeout");
  setup.largest_packet = largest_packet(training);
  setup.meshed = policy.most_nodes > 1 && (training.peer || training.servers > 1);
  setup.beyond_loopback = beyond_loopback;
  return policy;
}

}  // namespace

std::string build_name() {
  return fmt::format("{} {} with libtorch {}", fact("parasol_version"), fact("build_hash"),
                     fact("libtorch_version"));
}

node_message::Hello introduction(int threads, std::string token) {
  const ProcessMark self = ProcessMark::own();
  return {.build = build_name(),
          .token = std::move(token),
          .name = fmt::format("process {} on {}", self.process, self.host),
          .hardware = fact("hardware"),
          .threads = threads};
}

Hosting::Hosting(const Experiment& experiment) {
  const Settings& settings = experiment.settings;
  if (settings.has("certs")) credentials_.emplace(settings.text("certs"));
  const Address asked = Address::parse(settings.text_or("listen", "127.0.0.1:0"));
  if (!asked.is_loopback() && !credentials_ && !settings.flag("insecure")) {
    throw InputError(
        "listening on {} goes beyond loopback: add --certs DIR, from 'parasol certs DIR', or "
        "--insecure on a network that you trust",
        asked.text());
  }
  listener_ = listen_on(asked);
  address_ = bound_ = own_address(listener_.get());
  if (settings.has("advertise")) {
    address_.host = settings.text("advertise");
  } else if (bound_.is_wildcard()) {
    address_.host = reachable_address();
  }
  irreplaceable_ = !settings.has("nodes");
}

Hosting::~Hosting() {
  // Each has hung up by now, or is frozen.
  for (const pid_t child : children_) {
    kill(child, SIGKILL);
    wait_for_child(child);
  }
}

void Hosting::fork_node(const Experiment& experiment, int threads, const Observer& observer) {
  const pid_t child = fork_dependent("a node");
  if (child > 0) return children_.push_back(child);

  // The port and the run's lock are the head's.
  close_range(STDERR_FILENO + 1, ~0U, 0);
  const Settings& settings = experiment.settings;
  Address head = bound_.is_wildcard() ? Address{"localhost", bound_.port} : bound_;
  try {
    Member member({.find_head = [&] { return head; },
                   .sought = "at " + head.text(),
                   .credentials = credentials_,
                   .insecure = settings.flag("insecure"),
                   .advertise = settings.text_or("advertise", ""),
                   .join_seconds = settings.real("join-timeout"),
                   .hello = introduction(threads, settings.text_or("token", "")),
                   .pending_signal = observer.pending_signal,
                   .notify = [](const std::string&) {}});
    _exit(member.serve(experiment.training, experiment.cluster).status == Status::failed ? 1 : 0);
  } catch (const std::exception& error) {
    observer.on_notice(fmt::format("a local node failed: {}", error.what()));
  } catch (const EarlyStop&) {
    _exit(1);
  }
  _exit(1);
}

Outcome Hosting::run(const Experiment& experiment, Launch launch, const Observer& observer) {
  const Settings& settings = experiment.settings;
  JoinPolicy policy = invite(experiment, !bound_.is_loopback());
  policy.notify = observer.on_notice;
  if (const auto past = launch.attributes.extract("membership")) {
    policy.history = std::get<std::string>(past.mapped());
  }
  if (settings.has("local-nodes")) {
    const auto local = static_cast<int>(settings.integer("local-nodes"));
    launch.threads = std::max(1, launch.threads / (local + (policy.head_trains ? 1 : 0)));
    for (int node = 0; node < local; ++node) fork_node(experiment, launch.threads, observer);
  }
  if (settings.has("nodes") || policy.stays_open) {
    observer.on_notice(
        fmt::format("listening: nodes join with 'parasol join {}'", address_.text()));
  }

  Membership membership(std::move(listener_), credentials_, std::move(policy),
                        std::filesystem::absolute(launch.out).parent_path());
  Outcome outcome;
  outcome.stop = membership.await_nodes(settings.real("join-timeout"), irreplaceable_,
                                        observer.pending_signal);
  if (outcome.stop.status == Status::running) {
    launch.membership = &membership;
    outcome = run_session(experiment.training, std::move(launch), observer);
  }
  membership.dismiss_all(outcome.stop);
  return outcome;
}

}  // namespace parasol
