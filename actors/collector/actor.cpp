#include "actors/collector/actor.hpp"

#include <algorithm>
#include <chrono>
#include <future>

#include <ATen/ops/cat.h>

#include "actors/runtime/owned_actor.hpp"
#include "actors/runtime/stopwatch.hpp"

namespace parasol {
namespace {

struct PublishRequest {
  Attributes attributes;
  ModelState final_model;
  std::shared_ptr<std::promise<RowCounts>> reply;
};

}  // namespace
}  // namespace parasol

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parasol::PublishRequest)

namespace parasol {
namespace {

using DrainAtom = caf::atom_constant<caf::atom("drain")>;
using CollectorActor = caf::typed_actor<caf::reacts_to<DrainAtom>, caf::reacts_to<caf::tick_atom>,
                                        caf::reacts_to<PublishRequest>>;

constexpr auto tick = std::chrono::milliseconds(250);
constexpr double least_gap_seconds = 2;
/// Keeps copying a large file under 2% of the run.
constexpr double gap_per_copy_second = 50;

class CollectorState {
 public:
  CollectorState(RowQueue& queue, Control& control, std::unique_ptr<RunWriter> writer)
      : queue_(queue), control_(control), writer_(std::move(writer)) {}

  void drain() {
    attempt([&] { write_rows(); });
  }

  void publish_if_due() {
    if (since_publishing_.seconds() < gap_seconds_) return;
    attempt([&] {
      write_rows();
      if (unpublished_) publish();
    });
  }

  void handle(const PublishRequest& request) {
    attempt([&] {
      write_rows();
      writer_->set_attributes(request.attributes);
      if (request.final_model.weights.defined()) write_model(request.final_model);
      publish();
    });
    if (failure_) {
      request.reply->set_exception(failure_);
    } else {
      request.reply->set_value(writer_->row_counts());
    }
  }

 private:
  template <class Work>
  void attempt(Work work) {
    if (failure_) return;
    try {
      work();
    } catch (...) {
      failure_ = std::current_exception();
      control_.fail_with_current_exception();
      queue_.abandon();
    }
  }

  void write_model(const ModelState& model) {
    writer_->write_weights("final", model.weights,
                           "The centre at the end, flat, in the order of the parameters");
    if (model.buffers.defined()) {
      writer_->write_weights("buffers", model.buffers, "The model's buffers at the end, flat");
    }
    if (!model.members.empty()) {
      writer_->write_weights("members", at::cat(model.members),
                             "The weights of an ensemble's members, one after another");
    }
    if (!model.member_buffers.empty()) {
      writer_->write_weights("member_buffers", at::cat(model.member_buffers),
                             "The buffers of an ensemble's members, one after another");
    }
  }

  void write_rows() {
    progress_ = queue_.take(rows_);
    for (std::size_t table = 0; table < table_count; ++table) {
      writer_->append(table, rows_.cells[table]);
      unpublished_ = unpublished_ || !rows_.cells[table].empty();
    }
  }

  void publish() {
    writer_->set_attributes(
        {{"samples", progress_.samples}, {"train_seconds", progress_.train_seconds}});
    const Stopwatch copying;
    writer_->publish();
    // The gap at most doubles, so that one stall of the disk does not leave the file far behind.
    gap_seconds_ =
        std::clamp(gap_per_copy_second * copying.seconds(), least_gap_seconds, 2 * gap_seconds_);
    since_publishing_ = Stopwatch();
    unpublished_ = false;
  }

  RowQueue& queue_;
  Control& control_;
  std::unique_ptr<RunWriter> writer_;
  Rows rows_;
  Progress progress_;
  std::exception_ptr failure_;
  Stopwatch since_publishing_;
  double gap_seconds_ = least_gap_seconds;
  bool unpublished_ = false;
};

CollectorActor::behavior_type collector_actor(CollectorActor::pointer self,
                                              const std::shared_ptr<CollectorState>& state) {
  name_this_thread("parasol.collect");
  tick_after(self, tick);
  return {[state](DrainAtom) { state->drain(); },
          [state, self](caf::tick_atom) {
            state->publish_if_due();
            tick_after(self, tick);
          },
          [state](const PublishRequest& request) { state->handle(request); }};
}

}  // namespace

class Collector::Actor : public OwnedActor<CollectorActor> {
  using OwnedActor::OwnedActor;
};

Collector::Collector(ActorSystem& system, Control& control, RowQueue& queue,
                     std::unique_ptr<RunWriter> writer)
    : queue_(queue),
      actor_(std::make_unique<Actor>(
          system->spawn<caf::detached>(
              collector_actor, std::make_shared<CollectorState>(queue, control, std::move(writer))),
          control, "metrics collector")) {
  queue_.set_reader([this] { actor_->send(DrainAtom::value); });
}

Collector::~Collector() { queue_.abandon(); }

RowCounts Collector::publish(Attributes attributes, ModelState final_model) {
  auto reply = std::make_shared<std::promise<RowCounts>>();
  auto published = reply->get_future();
  actor_->send(PublishRequest{.attributes = std::move(attributes),
                              .final_model = std::move(final_model),
                              .reply = std::move(reply)});
  return published.get();
}

}  // namespace parasol
