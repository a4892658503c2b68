#include "optimizers/rule.hpp"

#include <stdexcept>

#include "optimizers/kernels/flat_maths.hpp"

namespace parasol {

std::int64_t Payload::bytes() const {
  return static_cast<std::int64_t>(tensor.nbytes() + scalars.size() * sizeof(double)) +
         bytes_in(more_tensors);
}

void ServerHost::add(const Tensor& delta, double scale) {
  set_centre(kernels::scaled_sum(centre(), delta, scale));
}

void Rule::on_pull(WorkerHost& worker) const {
  if (worker.steps() > 0) {
    throw std::logic_error(
        "copying the centre would throw away the steps taken before the answer: after a commit "
        "with a delay, or that is not the last, on_pull() must merge the two");
  }
  kernels::copy(worker.replica(), worker.pulled());
}

void Rule::on_reply(WorkerHost& /*worker*/, const Payload& /*reply*/) const {
  throw std::logic_error("the rule has a reply(), which needs an on_reply()");
}

void Rule::step(WorkerHost& worker) const { worker.descend(); }

Payload Rule::commit(WorkerHost& worker) const {
  return {.tensor = kernels::scaled_difference(worker.replica(), worker.pulled(), 1)};
}

Verdict Rule::on_commit(ServerHost& server, const Commit& commit) const {
  server.add(commit.tensor);
  return Verdict::applied;
}

Verdict BarrierRule::on_commit(ServerHost& /*server*/, const Commit& /*commit*/) const {
  return Verdict::held;
}

void BarrierRule::on_change(ServerHost& server) const {
  if (server.holds_commit_of_every_live_worker()) on_finish(server);
}

void BarrierRule::on_finish(ServerHost& server) const {
  const auto round = server.take_held();
  if (!round.empty()) on_round(server, round);
}

Footprint BarrierRule::footprint(int workers) const {
  return {.held_commits = static_cast<double>(workers)};
}

bool BarrierRule::may_read(const ServerHost& server, int worker) const {
  return !server.holds_commit_of(worker);
}

}  // namespace parasol
