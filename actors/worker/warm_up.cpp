#include "actors/worker/warm_up.hpp"

#include "optimizers/devices/own_stream.hpp"
#include "optimizers/devices/transfer.hpp"
#include "optimizers/kernels/flat_maths.hpp"

namespace parasol {
namespace {

void take_scratch_step(const Training& training, const ModelState& start, c10::Device device) {
  const OwnStream stream(device);
  Tensor weights = moved_to(start.weights.clone(), device);
  Tensor gradient = kernels::blank_like(weights);
  const Batch batch{
      .examples = training.batches.next_examples(0, {.quota = BatchPlan::unlimited}),
      .buffers = start.buffers.defined() ? moved_to(start.buffers.clone(), device) : Tensor()};
  const Score score = training.objective->gradient(weights, batch, gradient);
  OptimizerState state;
  training.optimizer->step(weights, gradient, 0, state);
  if (score.on_card.defined()) read_scores({score.on_card});
  stream.finish();
}

}  // namespace

void warm_up(const Training& training, ComputePool& pool) {
  const DeviceMap& devices = training.devices;
  if (!devices.uses_gpus() && !training.objective->info().starts_slowly) return;
  const ModelState start{.weights = training.objective->initial_weights(),
                         .buffers = training.objective->initial_buffers()};
  pool.run_on_every_thread([&] {
    if (!devices.uses_gpus()) take_scratch_step(training, start, c10::kCPU);
    for (std::size_t place = 0; place < devices.gpus.size(); ++place) {
      take_scratch_step(training, start, devices.gpu(place));
    }
  });
}

}  // namespace parasol
