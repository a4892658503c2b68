#include "actors/nodes/member.hpp"

#include <thread>

#include "actors/nodes/member_clock.hpp"
#include "actors/runtime/cores.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

/// Until the head has said how long.
constexpr double first_timeout = 15;
constexpr double dial_seconds = 3;

void check_signal(const Contact& contact) {
  if (const int signal = contact.pending_signal(); signal != 0) {
    throw EarlyEnding{interrupted_by(signal)};
  }
}

}  // namespace

Member::Member(Contact contact)
    : contact_(std::move(contact)), mailroom_(contact_.credentials, first_timeout) {
  Descriptor socket = reach_head();
  own_address_ = own_address(socket.get());
  const std::string head = peer_address(socket.get()).text();
  head_ = mailroom_.board().adopt(std::move(socket));
  mailroom_.send(head_, contact_.hello);

  std::optional<Arrival> answer;
  while (!(answer = mailroom_.next(0.05))) check_signal(contact_);
  if (const auto* refusal = std::get_if<note::Refusal>(&answer->note)) {
    throw InputError("the head at {} turned this node away, since {}", head, refusal->reason);
  }
  if (const auto* closed = std::get_if<note::Closed>(&answer->note)) {
    throw std::runtime_error(
        fmt::format("no run at {} let this node in: {}; check the address, and that both sides "
                    "have the same --certs or none",
                    head, closed->reason));
  }
  setup_ = std::get<note::Setup>(std::move(answer->note));
  authenticated_ = answer->caller.authenticated;
  mailroom_.board().set_timeout(setup_.timeout);
  mailroom_.board().trust(head_, setup_.largest_parcel);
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
    auto arrival = mailroom_.next(0.05);
    if (!arrival) continue;
    if (const auto* ending = std::get_if<Ending>(&arrival->note)) throw EarlyEnding{*ending};
    if (const auto* closed = std::get_if<note::Closed>(&arrival->note)) {
      throw EarlyEnding{loss_of_head(closed->reason)};
    }
    return std::move(*arrival);
  }
}

void Member::download(const std::string& setting, std::size_t file,
                      const std::filesystem::path& to) {
  const note::File& wanted = setup_.files.at(setting).at(file);
  AtomicFile out(to);
  for (std::int64_t offset = 0; offset < wanted.bytes;) {
    mailroom_.send(head_, note::WantChunk{setting, file, offset});
    const Tensor chunk = std::get<note::Wanted>(await_head().note).tensor;
    if (!chunk.defined() || chunk.numel() == 0) {
      throw std::runtime_error(fmt::format("the head can no longer read {}", wanted.name));
    }
    out.write(chunk.const_data_ptr(), chunk.nbytes());
    offset += chunk.numel();
  }
  out.commit();
}

void Member::give_up(const std::string& reason) {
  mailroom_.send(head_, Ending{.status = Status::failed, .reason = reason});
  mailroom_.board().part(head_);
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
  mailroom_.board().accept_on(std::move(listener));
  contact_.notify(
      fmt::format("other nodes reach this one at {} (--advertise changes that)", address.text()));
  return address.text();
}

Ending Member::serve(const Training& training, const Cluster& cluster) {
  const std::string address = setup_.meshed ? open_mesh() : "";
  training.start_devices();
  std::vector<Worker> workers;
  workers.reserve(static_cast<std::size_t>(training.workers()));
  for (int id = 0; id < training.workers(); ++id) workers.emplace_back(training, id);
  const int threads = contact_.hello.threads;
  Control control;
  ActorSystem system = ActorSystem::on_threads(std::min(threads, available_cores()));
  ComputePool pool(system, control, threads);
  MemberClock clock({.training = training, .workers = workers, .control = control, .pool = pool},
                    cluster, system, mailroom_, head_, setup_, contact_.pending_signal);
  mailroom_.send(head_, note::Ready{address});
  return clock.serve();
}

}  // namespace parasol
