#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "actors/nodes/notes.hpp"
#include "actors/wire/switchboard.hpp"

namespace parasol {

struct Arrival {
  LinkId link = 0;
  Caller caller;
  Note note;
};

/// A process's links, in terms of notes. What is urgent goes to a listener on the I/O thread, and
/// the rest waits in an inbox.
class Mailroom {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    /// True if the note is dealt with. It must not wait. Throwing closes the link.
    virtual bool intercept(Arrival& arrival) = 0;
    virtual void on_inbox() = 0;
  };

  /// Copies of workers are kept in `spool`, if that is not empty.
  Mailroom(std::optional<Credentials> credentials, double timeout,
           std::filesystem::path spool = {});

  /// Once it returns, the earlier listener is no longer called. Null for none.
  void set_listener(Listener* listener);
  /// Empty if nothing came in that time.
  std::optional<Arrival> next(double seconds);
  void send(LinkId link, const Note& note) { board_.send(link, pack(note), lane_of(note)); }
  Switchboard& board() { return board_; }

 private:
  void take_in(Arrival arrival);

  std::filesystem::path spool_;
  std::mutex listening_;
  Listener* listener_ = nullptr;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<Arrival> inbox_;
  Switchboard board_;
};

}  // namespace parasol
