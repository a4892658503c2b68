#include "actors/machines/ledger.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "optimizers/devices/transfer.hpp"
#include "optimizers/kernels/flat_maths.hpp"

namespace parasol {

ShardTally order_peers(const Training& training, ServerState& state, const Order& order,
                       Context& context) {
  state.progress.time = order.time;
  ShardTally tally{.version = state.progress.version, .hash = state.hash};
  if (order.kind == Input::finish) return tally;
  if (order.kind == Input::start && training.planar()) tally.path.push_back(state.centre);
  state.length = order.length;
  state.first_retirement = {};
  for (int worker = 0; worker < training.workers(); ++worker) {
    Cursor& cursor = state.roster[worker].cursor;
    cursor.quota = training.batches.quota(worker, order.length);
    state.roster.set(worker, &Standing::retired, cursor.exhausted());
    ++state.causes_pending;
    const bool starts = order.kind == Input::start;
    context.send(Centre{.worker = worker,
                        .weights = starts ? state.centre : Tensor(),
                        .cursor = cursor,
                        .buffers = starts ? state.buffers : Tensor()});
  }
  return tally;
}

Input kind_of(const Account& account) {
  if (account.steps.empty()) return Input::letter;
  return std::isfinite(account.steps.back().loss) ? Input::commit : Input::divergence;
}

ShardTally enter_account(const Training& training, ServerState& state, const Account& account) {
  Seat& seat = state.roster[account.worker];
  seat.accounts = account.number;
  state.causes_pending += account.effects - 1;
  if (account.moved) {
    seat.served = account.replica;
    seat.served_version = account.number;
    state.hash = account.hash;
    state.moved_since_evaluation = true;
  } else if (!seat.served.defined() && seat.served_version == 0) {
    seat.served = state.centre;
  }
  if (kind_of(account) == Input::commit) {
    state.count_commit(account.commit, account.worker, account.timing);
    ++state.progress.version;
    if (seat.cursor.position >= training.batches.quota(account.worker, state.length)) {
      state.roster.set(account.worker, &Standing::retired, true);
      if (state.first_retirement.commits == 0) state.first_retirement = state.progress;
    }
  }
  return {.version = state.progress.version,
          .hash = state.hash,
          .finite = account.finite,
          .commit = {.version = account.version,
                     .pulled = account.version - account.commit.staleness,
                     .staleness = account.commit.staleness,
                     .distance = account.distance,
                     .norm = account.norm,
                     .bytes = account.bytes,
                     .applied = true,
                     .metrics = std::vector(training.rule_info.metrics.size(), std::nan(""))}};
}

Tensor mean_of_replicas(const ServerState& state) {
  const auto& seats = state.roster.seats();
  const auto replica = [&](const Seat& seat) -> const Tensor& {
    return seat.served.defined() ? seat.served : state.centre;
  };
  const c10::Device device = state.centre.device();
  const Tensor first = moved_to(replica(seats.front()), device);
  const double share = 1 / static_cast<double>(seats.size());
  Tensor offset = kernels::scaled_difference(first, first, 1);
  if (offset.numel() == 2 && offset.scalar_type() == at::kDouble) {
    // The same sums without tensors, since a 2-D problem logs this mean at every commit.
    const auto point = [](const Tensor& tensor) { return static_cast<double*>(tensor.data_ptr()); };
    const std::array start{point(first)[0], point(first)[1]};
    std::array sum{point(offset)[0], point(offset)[1]};
    for (const Seat& seat : seats) {
      const double* own = point(replica(seat));
      for (std::size_t i = 0; i < 2; ++i) sum[i] += (own[i] - start[i]) * share;
    }
    std::ranges::copy(sum, point(offset));
    return kernels::scaled_sum(first, offset, 1);
  }
  for (const Seat& seat : seats) {
    if (replica(seat).is_same(replica(seats.front()))) continue;
    const Tensor own = moved_to(replica(seat), device);
    kernels::add_scaled(offset, kernels::scaled_difference(own, first, share), 1);
  }
  return kernels::scaled_sum(first, offset, 1);
}

}  // namespace parasol
