#include "actors/runtime/compute_pool.hpp"

#include <latch>
#include <limits>

#include "actors/runtime/owned_actor.hpp"
#include "optimizers/runtime/maths_thread.hpp"

namespace parasol {
namespace {

constexpr std::int64_t urgent = std::numeric_limits<std::int64_t>::min();

using WorkAtom = caf::atom_constant<caf::atom("work")>;
using ComputeActor = caf::typed_actor<caf::reacts_to<WorkAtom>>;

ComputeActor::behavior_type compute_actor(ComputeActor::pointer /*self*/,
                                          const std::function<void()>& work) {
  name_this_thread("parasol.compute");
  prepare_maths_thread();
  return {[work](WorkAtom) { work(); }};
}

}  // namespace

class ComputePool::Thread : public OwnedActor<ComputeActor> {
  using OwnedActor::OwnedActor;
};

ComputePool::ComputePool(ActorSystem& system, Control& control, int threads) : control_(control) {
  for (std::size_t index = 0; std::cmp_less(index, threads); ++index) {
    const std::function<void()> work_here = [this, index] { work(index); };
    threads_.push_back(std::make_unique<Thread>(
        system->spawn<caf::detached>(compute_actor, work_here), control, "compute pool"));
    idle_.push_back(index);
  }
}

ComputePool::~ComputePool() {
  pause();
  threads_.clear();
}

void ComputePool::submit(std::int64_t rank, Task task) {
  const std::scoped_lock lock(mutex_);
  queue_.emplace(Key(rank, submitted_++), std::move(task));
  wake_one();
}

void ComputePool::submit_urgent(std::function<void()> task) {
  submit(urgent, [task = std::move(task)] {
    task();
    return true;
  });
}

void ComputePool::run_on_every_thread(const std::function<void()>& task) {
  // No thread may take a second one.
  std::latch taken(threads());
  int left = threads();
  for (int i = 0; i < threads(); ++i) {
    submit_urgent([&] {
      taken.arrive_and_wait();
      try {
        task();
      } catch (...) {
        control_.fail_with_current_exception();
      }
      const std::scoped_lock lock(mutex_);
      --left;
    });
  }
  std::unique_lock lock(mutex_);
  task_ended_.wait(lock, [&] { return left == 0; });
}

void ComputePool::pause() {
  std::unique_lock lock(mutex_);
  pausing_ = true;
  task_ended_.wait(lock, [&] { return running_ == 0; });
}

void ComputePool::resume() {
  const std::scoped_lock lock(mutex_);
  pausing_ = false;
  while (!idle_.empty()) wake_one();
}

void ComputePool::discard() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(queue_, [](const auto& entry) { return entry.first.first != urgent; });
}

void ComputePool::wake_one() {
  if (idle_.empty()) return;
  threads_[idle_.back()]->send(WorkAtom::value);
  idle_.pop_back();
}

void ComputePool::work(std::size_t thread) {
  std::unique_lock lock(mutex_);
  while (!queue_.empty() && (!pausing_ || queue_.begin()->first.first == urgent)) {
    auto entry = queue_.extract(queue_.begin());
    const int ordinary = entry.key().first == urgent ? 0 : 1;
    running_ += ordinary;
    lock.unlock();
    try {
      if (entry.mapped()()) entry = {};
    } catch (...) {
      entry = {};
      control_.fail_with_current_exception();
    }
    lock.lock();
    running_ -= ordinary;
    if (entry) queue_.insert(std::move(entry));
    task_ended_.notify_all();
  }
  idle_.push_back(thread);
}

}  // namespace parasol
