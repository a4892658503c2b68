// libtorch's view of pretend cards: their number, streams, events and generator.

#include "test/cards/pretend/streams.hpp"

#include <unistd.h>

#include <atomic>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include "test/cards/pretend/machine.hpp"
#include "test/cards/pretend/referee.hpp"

namespace parasol::pretend {
namespace {

using c10::Device;
using c10::DeviceIndex;
using c10::Stream;

thread_local DeviceIndex current_card = 0;
thread_local std::map<DeviceIndex, c10::StreamId> current_streams;

/// Like CUDA, it starts at the first question, and does not survive a fork.
void start() {
  static const pid_t starter = getpid();
  if (starter != getpid()) foul("the process forked after it had started its cards");
}

DeviceIndex card_count() {
  start();
  return static_cast<DeviceIndex>(visible_cards().size());
}

class Guard final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return card_type; }
  DeviceIndex deviceCount() const noexcept override { return card_count(); }
  Device getDevice() const override { return {card_type, current_card}; }
  void setDevice(Device card) const override { current_card = card.index(); }
  void uncheckedSetDevice(Device card) const noexcept override { current_card = card.index(); }
  Device exchangeDevice(Device card) const override {
    return {card_type, std::exchange(current_card, card.index())};
  }

  Stream getStream(Device card) const override { return current_stream(card); }
  Stream getDefaultStream(Device card) const override { return Stream(Stream::DEFAULT, card); }
  Stream getStreamFromGlobalPool(Device card, bool /*urgent*/) const override {
    static std::atomic<c10::StreamId> made = 0;
    return Stream(Stream::UNSAFE, card, ++made);
  }
  Stream exchangeStream(Stream stream) const override {
    return Stream(Stream::UNSAFE, stream.device(),
                  std::exchange(current_streams[stream.device_index()], stream.id()));
  }

  void record(void** event, const Stream& stream, DeviceIndex /*card*/,
              c10::EventFlag /*flag*/) const override {
    delete static_cast<Knowledge*>(*event);
    *event = new Knowledge(Referee::instance().record(stream));
  }
  void block(void* event, const Stream& stream) const override {
    if (event != nullptr) Referee::instance().wait(stream, *static_cast<Knowledge*>(event));
  }
  void destroyEvent(void* event, DeviceIndex /*card*/) const noexcept override {
    delete static_cast<Knowledge*>(event);
  }
  void recordDataPtrOnStream(const c10::DataPtr& data, const Stream& stream) const override {
    Referee::instance().keep_for(data.get(), stream);
  }
  void synchronizeDevice(DeviceIndex /*card*/) const override { foul("a wait for a whole card"); }
};

class Hooks final : public at::PrivateUse1HooksInterface {
 public:
  bool hasPrimaryContext(DeviceIndex /*card*/) const override { return true; }
  DeviceIndex deviceCount() const override { return card_count(); }
  void init() const override { start(); }
  /// The operators run on the processor, so this is the one that they share.
  const at::Generator& getDefaultGenerator(DeviceIndex /*card*/) const override {
    return at::detail::getDefaultCPUGenerator();
  }
};

const c10::impl::DeviceGuardImplRegistrar guard(card_type, new Guard);

[[maybe_unused]] const bool hooked = [] {
  c10::register_privateuse1_backend("pretend");
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  return true;
}();

}  // namespace

Stream current_stream(Device card) {
  start();
  const DeviceIndex index = card.has_index() ? card.index() : current_card;
  return Stream(Stream::UNSAFE, {card_type, index}, current_streams[index]);
}

}  // namespace parasol::pretend
