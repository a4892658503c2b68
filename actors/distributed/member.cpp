#include "actors/distributed/member.hpp"

#include <thread>

#include "actors/distributed/member_node.hpp"
#include "actors/executors/topology.hpp"
#include "actors/runtime/cores.hpp"
#include "actors/worker/warm_up.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/runtime/maths_thread.hpp"

namespace parasol {
namespace {

/// Until the head has said how long.
constexpr double first_timeout = 15;
constexpr double dial_seconds = 3;

void check_signal(const Contact& contact) {
  if (const int signal = contact.pending_signal(); signal != 0) {
    throw EarlyStop{interrupted_by(signal)};
  }
}

}  // namespace

Member::Member(Contact contact)
    : contact_(std::move(contact)), inbox_(contact_.credentials, first_timeout) {
  Descriptor socket = reach_head();
  own_address_ = own_address(socket.get());
  const std::string head = peer_address(socket.get()).text();
  head_ = inbox_.transport().adopt(std::move(socket));
  inbox_.send(head_, contact_.hello);

  std::optional<Arrival> answer;
  while (!(answer = inbox_.next(0.05))) check_signal(contact_);
  if (const auto* refusal = std::get_if<node_message::Refusal>(&answer->message)) {
    throw InputError("the head at {} turned this node away, since {}", head, refusal->reason);
  }
  if (const auto* closed = std::get_if<node_message::Closed>(&answer->message)) {
    throw std::runtime_error(
        fmt::format("no run at {} let this node in: {}; check the address, and that both sides "
                    "have the same --certs or none",
                    head, closed->reason));
  }
  setup_ = std::get<node_message::Setup>(std::move(answer->message));
  authenticated_ = answer->caller.authenticated;
  inbox_.transport().set_timeout(setup_.timeout);
  inbox_.transport().trust(head_, setup_.largest_packet);
}

Descriptor Member::reach_head() {
  const Stopwatch waiting;
  std::string cause = "its address is not known";
  while (true) {
    if (const auto address = contact_.find_head()) {
      try {
        return dial(*address, dial_seconds);
      } catch (const std::runtime_error& error) {
        cause = error.what();
      }
    }
    check_signal(contact_);
    if (waiting.seconds() > contact_.join_seconds) {
      throw std::runtime_error(
          fmt::format("found no head {} in {} s ({}): start it, or raise join-timeout",
                      contact_.sought, contact_.join_seconds, cause));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

Arrival Member::await_head() {
  while (true) {
    check_signal(contact_);
    auto arrival = inbox_.next(0.05);
    if (!arrival) continue;
    if (const auto* stop = std::get_if<StopReason>(&arrival->message)) throw EarlyStop{*stop};
    if (const auto* closed = std::get_if<node_message::Closed>(&arrival->message)) {
      throw EarlyStop{loss_of_head(closed->reason)};
    }
    return std::move(*arrival);
  }
}

void Member::download(const std::string& setting, std::size_t file,
                      const std::filesystem::path& to) {
  const node_message::File& wanted = setup_.files.at(setting).at(file);
  AtomicFile out(to);
  for (std::int64_t offset = 0; offset < wanted.bytes;) {
    inbox_.send(head_, node_message::WantChunk{setting, file, offset});
    const Tensor chunk = std::get<node_message::Wanted>(await_head().message).tensor;
    if (!chunk.defined() || chunk.numel() == 0) {
      throw std::runtime_error(fmt::format("the head can no longer read {}", wanted.name));
    }
    out.write(chunk.const_data_ptr(), chunk.nbytes());
    offset += chunk.numel();
  }
  out.commit();
}

void Member::give_up(const std::string& reason) {
  inbox_.send(head_, StopReason{.status = Status::failed, .reason = reason});
  inbox_.transport().part(head_);
}

std::string Member::open_mesh() {
  // The address that reaches the head is a good one, unless it is loopback among other machines.
  const bool choose = own_address_.is_loopback() && setup_.beyond_loopback;
  const bool anywhere = choose || !contact_.advertise.empty();
  if ((anywhere || !own_address_.is_loopback()) && !contact_.credentials && !contact_.insecure) {
    throw InputError(
        "this run's nodes listen for each other beyond loopback: add --certs DIR or "
        "--insecure");
  }
  Address address{.host = contact_.advertise};
  if (address.host.empty()) address.host = choose ? reachable_address() : own_address_.host;
  Descriptor listener = listen_on({.host = anywhere ? "" : address.host});
  address.port = own_address(listener.get()).port;
  inbox_.transport().accept_on(std::move(listener));
  contact_.notify(
      fmt::format("other nodes reach this one at {} (--advertise changes that)", address.text()));
  return address.text();
}

StopReason Member::serve(const Training& training, const Cluster& cluster) {
  const std::string address = setup_.meshed ? open_mesh() : "";
  const MathsScope maths;
  const DeviceScope devices = training.start_devices();
  Workers workers = Topology::of(training).make_workers(training);
  const int threads = contact_.hello.threads;
  Control control(training.reword_failure);
  ActorSystem system = ActorSystem::on_threads(std::min(threads, available_cores()));
  ComputePool pool(system, control, training.useful_threads(threads));
  warm_up(training, pool);
  MemberNode node({training, cluster, workers, control, pool}, system, inbox_, head_, setup_,
                  contact_.pending_signal);
  inbox_.send(head_, node_message::Ready{address});
  return node.serve();
}

}  // namespace parasol
