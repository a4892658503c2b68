#include <future>
#include <set>
#include <thread>

#include "actors/collector/row_queue.hpp"
#include "actors/coordinator/actor.hpp"
#include "actors/runtime/compute_pool.hpp"
#include "actors/runtime/cores.hpp"
#include "actors/runtime/stopwatch.hpp"
#include "test/support/runs.hpp"
#include "test/support/testing.hpp"

namespace parasol::testing {

TEST_CASE("The core count follows the tightest cgroup quota") {
  const Scratch root;
  const auto limit = [&] { return cgroup_core_limit(root / "").value_or(0); };
  CHECK(limit() == 0);
  SECTION("v2, with the limit on a parent") {
    write_file(root / "proc/self/cgroup", "0::/jobs/one\n");
    write_file(root / "sys/fs/cgroup/jobs/one/cpu.max", "max 100000\n");
    CHECK(limit() == 0);
    write_file(root / "sys/fs/cgroup/jobs/cpu.max", "250000 100000\n");
    CHECK(limit() == 3);
    write_file(root / "sys/fs/cgroup/jobs/one/cpu.max", "50000 100000\n");
    CHECK(limit() == 1);
  }
  SECTION("v1, in a container that sees its own group as the top") {
    write_file(root / "proc/self/cgroup", "5:cpuset:/docker/a\n4:cpu,cpuacct:/docker/a\n");
    write_file(root / "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    write_file(root / "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    CHECK(limit() == 0);
    write_file(root / "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
    CHECK(limit() == 2);
  }
}

TEST_CASE("Free memory is cut to the tightest cgroup limit") {
  const Scratch root;
  write_file(root / "proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    4000 kB\n");
  write_file(root / "proc/self/cgroup", "0::/jobs/one\n");
  write_file(root / "sys/fs/cgroup/jobs/one/memory.max", "max\n");
  CHECK(available_memory(root / "") == 4'096'000);
  write_file(root / "sys/fs/cgroup/jobs/memory.max", "1000000\n");
  CHECK(available_memory(root / "") == 1'000'000);
}

TEST_CASE("The pool runs by rank, then first come first served, and urgent work while paused") {
  Control control;
  ActorSystem system = ActorSystem::on_threads(1);
  ComputePool pool(system, control, 1);
  pool.pause();
  std::string order;
  for (const auto& [rank, name] : {std::pair(2, 'c'), {1, 'a'}, {2, 'd'}, {1, 'b'}}) {
    pool.submit(rank, [&order, letter = name] {
      order += letter;
      return true;
    });
  }
  std::promise<std::string> while_paused;
  pool.submit_urgent([&] { while_paused.set_value(order); });
  CHECK(while_paused.get_future().get().empty());

  pool.submit(3, []() -> bool { throw std::runtime_error("a task's own words"); });
  pool.resume();
  while (!control.halting()) control.wait(1);
  CHECK(order == "abcd");
  CHECK(control.stop_reason().reason == "a task's own words");
}

TEST_CASE("A task for every thread runs once on each, during a pause and though it throws") {
  Control control;
  ActorSystem system = ActorSystem::on_threads(1);
  ComputePool pool(system, control, 5);
  pool.pause();
  std::mutex mutex;
  std::set<std::thread::id> threads;
  pool.run_on_every_thread([&] {
    const std::scoped_lock lock(mutex);
    threads.insert(std::this_thread::get_id());
    throw std::runtime_error("no memory");
  });
  CHECK(threads.size() == 5);
  CHECK(control.stop_reason().reason == "no memory");
}

TEST_CASE("After a slow checkpoint, training gets as long before the next") {
  Control control;
  ActorSystem system = ActorSystem::on_threads(1);
  Coordinator coordinator(
      system, control,
      {.pending_signal = [] { return 0; }, .report = [] {}, .checkpoint_seconds = 0.001});
  while (!control.halting()) control.wait(1);
  std::this_thread::sleep_for(std::chrono::milliseconds(300));

  control.carry_on();
  const Stopwatch training;
  coordinator.checkpoint_written();
  while (!control.halting()) control.wait(1);
  CHECK(training.seconds() >= 0.3);
}

TEST_CASE("A full queue holds its writer back and loses no row") {
  constexpr std::size_t cells = 5'000'000;
  RowQueue queue;
  const std::jthread writer([&] {
    Rows rows;
    for (std::size_t next = 0; next < cells;) {
      for (int i = 0; i < 1000; ++i) rows.add(TableId::steps, next++);
      queue.add(rows);
    }
  });
  std::size_t received = 0;
  std::size_t largest_backlog = 0;
  bool in_order = true;
  for (Rows rows; received < cells;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    queue.take(rows);
    largest_backlog = std::max(largest_backlog, rows[TableId::steps].size());
    for (const double cell : rows[TableId::steps])
      in_order &= cell == static_cast<double>(received++);
  }
  CHECK(in_order);
  CHECK(largest_backlog < 1'100'000);
}

}  // namespace parasol::testing
