#include "actors/distributed/inbox.hpp"

#include "optimizers/runtime/maths_thread.hpp"

namespace parasol {

Inbox::Inbox(std::optional<Credentials> credentials, double timeout,
             const std::filesystem::path& spool)
    : spool_(spool.empty() ? std::nullopt : std::optional<SpillFile>(spool / ".parasol")),
      transport_(std::move(credentials), timeout,
                 {.allocate =
                      [this](std::size_t bytes, bool cold) {
                        prepare_maths_thread();
                        return allocate_blob(bytes, cold && spool_ ? &*spool_ : nullptr);
                      },
                  .on_packet =
                      [this](LinkId link, const Caller& caller, Packet packet) {
                        take_in({link, caller, unpack(std::move(packet), &received_[link])});
                      },
                  .on_close =
                      [this](LinkId link, const std::string& reason) {
                        received_.erase(link);
                        take_in({link, {}, node_message::Closed{reason}});
                      }}) {}

void Inbox::send(LinkId link, const ControlMessage& message) {
  if (!std::holds_alternative<Message>(message))
    return transport_.send(link, pack(message), channel_of(message));
  // They must go out in the order in which they were packed.
  const std::scoped_lock lock(sending_);
  transport_.send(link, pack(message, &sent_[link]), channel_of(message));
}

void Inbox::set_listener(Listener* listener) {
  const std::scoped_lock lock(listening_);
  listener_ = listener;
}

void Inbox::take_in(Arrival arrival) {
  const std::scoped_lock listening(listening_);
  if (listener_ != nullptr && listener_->intercept(arrival)) return;
  {
    const std::scoped_lock lock(mutex_);
    arrivals_.push_back(std::move(arrival));
  }
  arrived_.notify_all();
  if (listener_ != nullptr) listener_->on_inbox();
}

std::optional<Arrival> Inbox::next(double seconds) {
  std::unique_lock lock(mutex_);
  if (arrivals_.empty() && seconds > 0) {
    arrived_.wait_for(lock, std::chrono::duration<double>(seconds),
                      [&] { return !arrivals_.empty(); });
  }
  if (arrivals_.empty()) return std::nullopt;
  Arrival arrival = std::move(arrivals_.front());
  arrivals_.pop_front();
  return arrival;
}

}  // namespace parasol
