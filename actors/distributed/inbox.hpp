#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>

#include "actors/distributed/control_messages.hpp"
#include "actors/transport/transport.hpp"

namespace parasol {

struct Arrival {
  LinkId link = 0;
  Caller caller;
  ControlMessage message;
};

/// A process's links, in terms of messages. What is urgent goes to a listener on the I/O thread,
/// and the rest waits for next().
class Inbox {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    /// True if the message is dealt with. It must not wait. Throwing closes the link.
    virtual bool intercept(Arrival& arrival) = 0;
    virtual void on_inbox() = 0;
  };

  /// Copies of workers are kept in `spool`, if that is not empty.
  Inbox(std::optional<Credentials> credentials, double timeout,
        const std::filesystem::path& spool = {});

  /// Once it returns, the earlier listener is no longer called. Null for none.
  void set_listener(Listener* listener);
  /// Returns once a call of the listener that has begun is over.
  void await_listener() { const std::scoped_lock lock(listening_); }
  /// Empty if nothing came in that time.
  std::optional<Arrival> next(double seconds);
  void send(LinkId link, const ControlMessage& message);
  Transport& transport() { return transport_; }

 private:
  void take_in(Arrival arrival);

  std::optional<SpillFile> spool_;
  std::mutex sending_;
  std::map<LinkId, SentCentre> sent_;
  /// Only the I/O thread uses it.
  std::map<LinkId, ReceivedCentre> received_;
  std::mutex listening_;
  Listener* listener_ = nullptr;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<Arrival> arrivals_;
  Transport transport_;
};

}  // namespace parasol
