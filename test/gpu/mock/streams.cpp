// libtorch's view of mock GPUs: their number, streams, events and generator.

#include "test/gpu/mock/streams.hpp"

#include <unistd.h>

#include <atomic>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include "test/gpu/mock/machine.hpp"
#include "test/gpu/mock/race_checker.hpp"

namespace parasol::mock {
namespace {

using c10::Device;
using c10::DeviceIndex;
using c10::Stream;

thread_local DeviceIndex current_gpu = 0;
thread_local std::map<DeviceIndex, c10::StreamId> current_streams;

/// Like CUDA, it starts at the first question, and does not survive a fork.
void start() {
  static const pid_t starter = getpid();
  if (starter != getpid()) foul("the process forked after it had started its GPUs");
}

DeviceIndex gpu_count() {
  start();
  return static_cast<DeviceIndex>(visible_gpus().size());
}

class Guard final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return gpu_type; }
  // NOLINTNEXTLINE(bugprone-exception-escape): a mock that is set up wrongly may end the process.
  DeviceIndex deviceCount() const noexcept override { return gpu_count(); }
  Device getDevice() const override { return {gpu_type, current_gpu}; }
  void setDevice(Device gpu) const override { current_gpu = gpu.index(); }
  void uncheckedSetDevice(Device gpu) const noexcept override { current_gpu = gpu.index(); }
  Device exchangeDevice(Device gpu) const override {
    return {gpu_type, std::exchange(current_gpu, gpu.index())};
  }

  Stream getStream(Device gpu) const override { return current_stream(gpu); }
  Stream getDefaultStream(Device gpu) const override { return Stream(Stream::DEFAULT, gpu); }
  Stream getStreamFromGlobalPool(Device gpu, bool /*urgent*/) const override {
    static std::atomic<c10::StreamId> made = 0;
    return Stream(Stream::UNSAFE, gpu, ++made);
  }
  Stream exchangeStream(Stream stream) const override {
    return Stream(Stream::UNSAFE, stream.device(),
                  std::exchange(current_streams[stream.device_index()], stream.id()));
  }

  void record(void** event, const Stream& stream, DeviceIndex /*gpu*/,
              c10::EventFlag /*flag*/) const override {
    delete static_cast<Knowledge*>(*event);
    *event = new Knowledge(RaceChecker::instance().record(stream));
  }
  void block(void* event, const Stream& stream) const override {
    if (event != nullptr) RaceChecker::instance().wait(stream, *static_cast<Knowledge*>(event));
  }
  void destroyEvent(void* event, DeviceIndex /*gpu*/) const noexcept override {
    delete static_cast<Knowledge*>(event);
  }
  void recordDataPtrOnStream(const c10::DataPtr& data, const Stream& stream) const override {
    RaceChecker::instance().keep_for(data.get(), stream);
  }
  void synchronizeDevice(DeviceIndex /*gpu*/) const override { foul("a wait for a whole GPU"); }
};

class Hooks final : public at::PrivateUse1HooksInterface {
 public:
  bool hasPrimaryContext(DeviceIndex /*gpu*/) const override { return true; }
  DeviceIndex deviceCount() const override { return gpu_count(); }
  void init() const override { start(); }
  /// The operators run on the CPU, so this is the one that they share.
  const at::Generator& getDefaultGenerator(DeviceIndex /*gpu*/) const override {
    return at::detail::getDefaultCPUGenerator();
  }
};

const c10::impl::DeviceGuardImplRegistrar guard(gpu_type, new Guard);

[[maybe_unused]] const bool hooked = [] {
  c10::register_privateuse1_backend("mock");
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  return true;
}();

}  // namespace

Stream current_stream(Device gpu) {
  start();
  const DeviceIndex index = gpu.has_index() ? gpu.index() : current_gpu;
  return Stream(Stream::UNSAFE, {gpu_type, index}, current_streams[index]);
}

}  // namespace parasol::mock
