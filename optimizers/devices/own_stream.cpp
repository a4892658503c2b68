#include "optimizers/devices/own_stream.hpp"

#include <map>

#include <c10/core/Event.h>
#include <c10/core/impl/VirtualGuardImpl.h>

namespace parasol {
namespace {

c10::Stream stream_of_this_thread(c10::Device gpu) {
  thread_local std::map<c10::DeviceIndex, c10::Stream> streams;
  if (!streams.contains(gpu.index())) {
    streams.emplace(gpu.index(),
                    c10::impl::VirtualGuardImpl(gpu.type()).getStreamFromGlobalPool(gpu));
  }
  return streams.at(gpu.index());
}

c10::Stream actors_stream(c10::Device gpu) { return c10::Stream(c10::Stream::DEFAULT, gpu); }

void order(c10::Stream first, c10::Stream second) {
  c10::Event event(first.device_type());
  event.record(first);
  event.block(second);
}

void note_use(const Tensor& tensor, c10::Stream stream) {
  if (!tensor.defined() || tensor.device() != stream.device()) return;
  c10::impl::VirtualGuardImpl(stream.device_type())
      .recordDataPtrOnStream(tensor.storage().data_ptr(), stream);
}

}  // namespace

OwnStream::OwnStream(c10::Device device) {
  if (device.is_cpu()) return;
  guard_.emplace(stream_of_this_thread(device));
  order(actors_stream(device), guard_->current_stream());
}

void OwnStream::borrow(const Tensor& tensor) const {
  if (guard_) note_use(tensor, guard_->current_stream());
}

void OwnStream::hand_over(const Tensor& tensor) const {
  if (guard_) note_use(tensor, actors_stream(guard_->current_device()));
}

void OwnStream::finish() const {
  if (guard_) order(guard_->current_stream(), actors_stream(guard_->current_device()));
}

}  // namespace parasol
