// ThreadSanitizer cannot see the atomics inside CAF's library, so it would take every message for a
// race. These definitions take the place of CAF's own, call them, and state the order they ensure.
#ifdef __SANITIZE_THREAD__

#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>

#include <cstdio>
#include <cstdlib>

#include <caf/io/abstract_broker.hpp>
#include <caf/scheduled_actor.hpp>

namespace {

template <class Signature>
Signature* original(const char* symbol) {
  void* found = dlsym(RTLD_NEXT, symbol);
  if (found == nullptr) {
    std::fprintf(stderr, "this version of CAF has no %s\n", symbol);
    std::abort();
  }
  return reinterpret_cast<Signature*>(found);
}

}  // namespace

namespace caf {

void scheduled_actor::launch(execution_unit* unit, bool lazy, bool hide) {
  static auto* const call = original<void(scheduled_actor*, execution_unit*, bool, bool)>(
      "_ZN3caf15scheduled_actor6launchEPNS_14execution_unitEbb");
  __tsan_release(this);
  call(this, unit, lazy, hide);
}

void io::abstract_broker::launch(execution_unit* unit, bool lazy, bool hide) {
  static auto* const call = original<void(abstract_broker*, execution_unit*, bool, bool)>(
      "_ZN3caf2io15abstract_broker6launchEPNS_14execution_unitEbb");
  __tsan_release(static_cast<scheduled_actor*>(this));
  call(this, unit, lazy, hide);
}

bool scheduled_actor::activate(execution_unit* unit) {
  static auto* const call = original<bool(scheduled_actor*, execution_unit*)>(
      "_ZN3caf15scheduled_actor8activateEPNS_14execution_unitE");
  __tsan_acquire(this);
  const bool alive = call(this, unit);
  __tsan_release(this);
  return alive;
}

void scheduled_actor::enqueue(mailbox_element_ptr element, execution_unit* unit) {
  static auto* const call = original<void(scheduled_actor*, mailbox_element_ptr, execution_unit*)>(
      "_ZN3caf15scheduled_actor7enqueueESt10unique_ptrINS_15mailbox_elementENS_"
      "6detail8disposerEEPNS_14execution_unitE");
  // On the message and not the actor, which would order a sender before all later messages too.
  __tsan_release(element.get());
  call(this, std::move(element), unit);
}

scheduled_actor::activation_result scheduled_actor::reactivate(mailbox_element& element) {
  static auto* const call = original<activation_result(scheduled_actor*, mailbox_element&)>(
      "_ZN3caf15scheduled_actor10reactivateERNS_15mailbox_elementE");
  __tsan_acquire(&element);
  const activation_result result = call(this, element);
  __tsan_release(this);
  return result;
}

}  // namespace caf

#endif
