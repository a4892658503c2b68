#include "actors/nodes/mailroom.hpp"

#include "optimizers/runtime/maths_thread.hpp"

namespace parasol {

Mailroom::Mailroom(std::optional<Credentials> credentials, double timeout,
                   std::filesystem::path spool)
    : spool_(std::move(spool)),
      board_(std::move(credentials), timeout,
             {.allocate =
                  [this](std::size_t bytes, bool cold) {
                    prepare_maths_thread();
                    return allocate_blob(bytes, cold && !spool_.empty() ? &spool_ : nullptr);
                  },
              .on_parcel =
                  [this](LinkId link, const Caller& caller, Parcel parcel) {
                    take_in({link, caller, unpack(std::move(parcel))});
                  },
              .on_close =
                  [this](LinkId link, const std::string& reason) {
                    take_in({link, {}, note::Closed{reason}});
                  }}) {}

void Mailroom::set_listener(Listener* listener) {
  const std::scoped_lock lock(listening_);
  listener_ = listener;
}

void Mailroom::take_in(Arrival arrival) {
  const std::scoped_lock listening(listening_);
  if (listener_ != nullptr && listener_->intercept(arrival)) return;
  {
    const std::scoped_lock lock(mutex_);
    inbox_.push_back(std::move(arrival));
  }
  arrived_.notify_all();
  if (listener_ != nullptr) listener_->on_inbox();
}

std::optional<Arrival> Mailroom::next(double seconds) {
  std::unique_lock lock(mutex_);
  if (inbox_.empty() && seconds > 0) {
    arrived_.wait_for(lock, std::chrono::duration<double>(seconds),
                      [&] { return !inbox_.empty(); });
  }
  if (inbox_.empty()) return std::nullopt;
  Arrival arrival = std::move(inbox_.front());
  inbox_.pop_front();
  return arrival;
}

}  // namespace parasol
