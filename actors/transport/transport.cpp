// CAF's own protocol is not used: it has no back-pressure, no cap on what it receives, and lets any
// caller spawn actors. Its brokers give us the sockets' events and nothing else.
#include "actors/transport/transport.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <atomic>
#include <map>

#include <caf/io/broker.hpp>
#include <caf/io/middleman.hpp>
#include <fmt/format.h>

#include "actors/runtime/owned_actor.hpp"
#include "actors/runtime/stopwatch.hpp"
#include "optimizers/runtime/exceptions.hpp"

namespace parasol {
namespace {

struct Errand {
  std::function<void()> run;
};

constexpr auto tick = std::chrono::milliseconds(100);
/// Time in which this process did not run is no silence of the others.
constexpr double longest_tick = 0.3;
/// The rest of the timeout is for ending the run.
constexpr double silent_share = 0.9;
constexpr double parting_seconds = 2;
constexpr std::size_t most_strangers = 600;
/// Written but not yet with the kernel, which in turn takes only a frame beyond TCP's window.
constexpr std::size_t most_unsent = largest_frame;

}  // namespace
}  // namespace parasol

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::Errand)

namespace parasol {

/// The broker's state. Only the I/O thread touches it.
class Transport::Links {
 public:
  struct Link {
    caf::io::connection_handle handle;
    Connection connection;
    std::optional<Caller> caller{};
    std::size_t unsent = 0;
    double silent = 0;
    double since_heartbeat = 0;
    bool parting = false;
  };

  Links(std::optional<Credentials> credentials, double seconds, Hooks hooks)
      : timeout(seconds), credentials_(std::move(credentials)), hooks_(std::move(hooks)) {}

  caf::behavior attach(caf::io::broker* broker) {
    self = broker;
    tick_after(self, {});
    return {
        [](const Errand& errand) { errand.run(); },
        [this](caf::tick_atom) { watch(); },
        [this](const caf::io::new_connection_msg& news) { open(++last_id, news.handle, false); },
        [this](const caf::io::new_data_msg& news) { receive(id_of(news.handle), news.buf); },
        [this](const caf::io::data_transferred_msg& news) {
          with(id_of(news.handle), [&](Link& link) { link.unsent -= news.written; });
        },
        [this](const caf::io::connection_closed_msg& news) {
          drop(id_of(news.handle), "its connection closed");
        },
        [](const caf::io::acceptor_closed_msg&) {}};
  }

  void open(LinkId id, caf::io::connection_handle handle, bool dialled) {
    const int low_water = largest_frame;
    setsockopt(socket_of(handle), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &low_water, sizeof low_water);
    self->ack_writes(handle, true);
    self->configure_read(handle, caf::io::receive_policy::at_most(largest_frame));
    const Credentials* credentials = credentials_ ? &*credentials_ : nullptr;
    links_.emplace(id, Link{handle, Connection(credentials, dialled, hooks_.allocate)});
    ids_[handle.id()] = id;
    with(id, [](Link&) {});

    std::vector<LinkId> strangers;
    for (const auto& [other, link] : links_) {
      if (!link.connection.has_spoken()) strangers.push_back(other);
    }
    if (strangers.size() > most_strangers) drop(strangers.front(), "too many are waiting");
  }

  /// Does the work, and then writes what the link has room for. A failure closes the link.
  void with(LinkId id, const std::function<void(Link&)>& work) {
    const auto found = links_.find(id);
    if (found == links_.end()) return;
    try {
      work(found->second);
      write(found->second, false);
    } catch (...) {
      drop(id, describe_current_exception());
    }
  }

  void drop(LinkId id, const std::string& reason) {
    const auto entry = links_.extract(id);
    if (!entry) return;
    // CAF's own close would wait for a frozen peer. After this it sees the end, and cleans up.
    shutdown(socket_of(entry.mapped().handle), SHUT_RDWR);
    ids_.erase(entry.mapped().handle.id());
    if (entry.mapped().connection.has_spoken()) hooks_.on_close(id, reason);
    quit_if_done();
  }

  void quit_if_done() {
    const auto is_parting = [](const auto& entry) { return entry.second.parting; };
    if (!quitting || std::ranges::any_of(links_, is_parting)) return;
    for (const auto& [id, link] : links_) shutdown(socket_of(link.handle), SHUT_RDWR);
    links_.clear();
    self->quit();
  }

  caf::io::broker* self = nullptr;
  std::atomic<LinkId> last_id = 0;
  double timeout;
  bool quitting = false;

 private:
  static int socket_of(caf::io::connection_handle handle) { return static_cast<int>(handle.id()); }

  LinkId id_of(caf::io::connection_handle handle) const {
    const auto found = ids_.find(handle.id());
    return found == ids_.end() ? 0 : found->second;
  }

  void receive(LinkId id, std::span<const char> bytes) {
    with(id, [&](Link& link) {
      link.connection.receive(bytes, [&](Packet packet) {
        const int socket = socket_of(link.handle);
        if (!link.caller) {
          link.caller = {.address = peer_address(socket),
                         .authenticated = credentials_ || peer_is_same_user(socket)};
        }
        hooks_.on_packet(id, *link.caller, std::move(packet));
      });
      // Noise does not keep a stranger's link open.
      if (link.connection.has_spoken() && !link.parting) link.silent = 0;
    });
  }

  void write(Link& link, bool heartbeat) {
    if (link.unsent >= most_unsent) return;
    auto& out = self->wr_buf(link.handle);
    const std::size_t before = out.size();
    link.connection.write(out, most_unsent, heartbeat);
    if (out.size() == before) return;
    link.unsent += out.size() - before;
    link.since_heartbeat = 0;
    self->flush(link.handle);
  }

  void watch() {
    const double passed = std::min(std::exchange(since_tick_, Stopwatch()).seconds(), longest_tick);
    std::vector<LinkId> ids;
    ids.reserve(links_.size());
    for (const auto& [id, link] : links_) ids.push_back(id);
    for (const LinkId id : ids) {
      with(id, [&](Link& link) {
        link.silent += passed;
        link.since_heartbeat += passed;
        if (link.silent > (link.parting ? parting_seconds : silent_share * timeout)) {
          throw WireError(fmt::format("it has been silent for {:.1f} s", link.silent));
        }
        if (link.since_heartbeat > std::min(timeout / 10, 1.0)) write(link, true);
      });
    }
    tick_after(self, tick);
  }

  std::optional<Credentials> credentials_;
  Hooks hooks_;
  std::map<LinkId, Link> links_;
  std::map<std::int64_t, LinkId> ids_;
  Stopwatch since_tick_;
};

struct Transport::Broker {
  struct Config : caf::actor_system_config {
    Config() {
      load<caf::io::middleman>();
      set("scheduler.policy", caf::atom("sharing"));
      set("scheduler.max-threads", 1);
      set("middleman.workers", 0);
    }
  };

  Broker(std::optional<Credentials> credentials, double timeout, Hooks hooks)
      : links(std::move(credentials), timeout, std::move(hooks)),
        // Given no argument to pass on, CAF dereferences a null pointer to an empty tuple.
        actor(system.middleman().spawn_broker(
            [](caf::io::broker* self, Links* state) { return state->attach(self); }, &links)) {}

  void run(std::function<void()> errand) const { caf::anon_send(actor, Errand{std::move(errand)}); }

  void with(LinkId id, std::function<void(Links::Link&)> work) {
    run([this, id, work = std::move(work)] { links.with(id, work); });
  }

  Links links;
  Config config;
  /// Its destructor waits for the broker.
  caf::actor_system system{config};
  caf::actor actor;
};

Transport::Transport(std::optional<Credentials> credentials, double timeout, Hooks hooks)
    : broker_(std::make_unique<Broker>(std::move(credentials), timeout, std::move(hooks))) {}

Transport::~Transport() {
  broker_->run([&links = broker_->links] {
    links.quitting = true;
    links.quit_if_done();
  });
  // The hooks may call us until then.
  broker_->system.await_all_actors_done();
}

void Transport::accept_on(Descriptor listener) {
  broker_->run([&links = broker_->links, socket = fcntl(listener.get(), F_DUPFD_CLOEXEC, 0)] {
    links.self->add_doorman(socket);
  });
}

LinkId Transport::adopt(Descriptor dialled) {
  const LinkId id = ++broker_->links.last_id;
  broker_->run([&links = broker_->links, id, socket = fcntl(dialled.get(), F_DUPFD_CLOEXEC, 0)] {
    links.open(id, links.self->add_scribe(socket), true);
  });
  return id;
}

void Transport::set_timeout(double seconds) {
  broker_->run([&links = broker_->links, seconds] { links.timeout = seconds; });
}

void Transport::trust(LinkId link, std::size_t largest_packet) {
  broker_->with(link, [=](Links::Link& found) { found.connection.trust(largest_packet); });
}

void Transport::send(LinkId link, Packet packet, Channel channel) {
  broker_->with(link, [packet = std::make_shared<Packet>(std::move(packet)), channel](auto& found) {
    found.connection.queue(std::move(*packet), channel);
  });
}

void Transport::drop(LinkId link, std::string reason) {
  broker_->run([&links = broker_->links, link, why = std::move(reason)] { links.drop(link, why); });
}

void Transport::part(LinkId link) {
  broker_->with(link, [](Links::Link& found) {
    found.parting = true;
    found.silent = 0;
  });
}

}  // namespace parasol
