#include "experiments/python/hosts.hpp"

#include <optional>

#include <ATen/CPUGeneratorImpl.h>
#include <fmt/ranges.h>
#include <torch/csrc/autograd/python_variable.h>

#include "experiments/python/hook_call.hpp"
#include "experiments/python/properties.hpp"
#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/peer.hpp"
#include "optimizers/robust/aggregator.hpp"

namespace parasol::python {
namespace {

using namespace py::literals;

/// A getter that goes through the handle.
template <class Host, class Result, class... Arguments>
auto asks(Result (Host::*method)(Arguments...) const) {
  return [method](const HookHandle<Host>& host, Arguments... arguments) -> std::decay_t<Result> {
    return (host.read().*method)(arguments...);
  };
}

template <class Host, class... Arguments>
auto tells(void (Host::*method)(Arguments...)) {
  return [method](const HookHandle<Host>& host, Arguments... arguments) {
    (host.write().*method)(arguments...);
  };
}

template <class Host>
auto shares(const Tensor& (Host::*method)() const, const char* role) {
  return [=](const HookHandle<Host>& host) {
    return host.call->lend_shared((host.read().*method)(), role);
  };
}

/// The setter of what only a method may replace.
auto refers_to(const char* method) {
  return [method](const auto& /*host*/, const py::handle& /*value*/) {
    throw py::attribute_error(fmt::format("this cannot be assigned to: call {}()", method));
  };
}

template <class Host, class Map>
auto opens(Map& (Host::*method)()) {
  return [method](const HookHandle<Host>& host) {
    host.call->check_open();
    return handle_of(host.call, &(host.target->*method)(), host.may_change);
  };
}

/// Lets other threads run Python meanwhile, unless that costs more than the work.
template <class Work>
auto unlocked(const Tensor& weights, Work work) {
  std::optional<py::gil_scoped_release> release;
  if (weights.numel() > 1000) release.emplace();
  return work();
}

template <class Map, class Get, class Set>
void bind_mapping(py::module_& module, const char* name, Get get, Set set) {
  const auto entry = [](const Map& map, const std::string& key) -> const auto& {
    const auto found = map.find(key);
    if (found == map.end()) throw py::key_error(key);
    return found->second;
  };
  // A worker's number will do as a key.
  const auto text = [](const py::handle& key) { return py::str(key).cast<std::string>(); };
  py::class_<HookHandle<Map>> mapping(module, name);
  mapping
      .def("__getitem__",
           [=](const HookHandle<Map>& map, const py::handle& key) {
             return get(map, entry(map.read(), text(key)));
           })
      .def("__setitem__", [=](const HookHandle<Map>& map, const py::handle& key,
                              const py::handle& value) { set(map, text(key), value); })
      .def("__delitem__",
           [=](const HookHandle<Map>& map, const py::handle& key) {
             [[maybe_unused]] const auto old = entry(map.read(), text(key));
             map.write().erase(text(key));
             if constexpr (std::is_same_v<Map, TensorStore>) map.call->release(old);
           })
      .def("__contains__", [=](const HookHandle<Map>& map,
                               const py::handle& key) { return map.read().contains(text(key)); })
      .def("__len__", [](const HookHandle<Map>& map) { return map.read().size(); })
      .def("__iter__", [](const HookHandle<Map>& map) {
        py::list keys;
        for (const auto& [key, value] : map.read()) keys.append(key);
        return py::iter(keys);
      });
  py::module_::import("parasol.host.stores").attr("complete_mapping")(mapping);
}

void bind_stores(py::module_& module) {
  bind_mapping<TensorStore>(
      module, "Store",
      [](const HookHandle<TensorStore>& store, const Tensor& tensor) {
        return store.call->lend_shared(
            tensor, store.may_change ? nullptr : "the store, in a hook that only asks,");
      },
      [](const HookHandle<TensorStore>& store, const std::string& key, const py::handle& value) {
        const auto old = store.write().find(key);
        const Tensor tensor =
            store.call->stored(value, old != store.read().end() ? old->second : Tensor());
        store.write()[key] = tensor;
      });
  bind_mapping<Numbers>(
      module, "Numbers", [](const HookHandle<Numbers>& /*numbers*/, double value) { return value; },
      [](const HookHandle<Numbers>& numbers, const std::string& key, const py::handle& value) {
        numbers.write()[key] = value.cast<double>();
      });
}

void bind_layers(py::module_& module) {
  py::class_<Layer>(module, "Layer")
      .def_readonly("name", &Layer::name)
      .def_property_readonly("shape",
                             [](const Layer& layer) { return py::tuple(py::cast(layer.shape)); })
      .def("of", &Layer::of, "flat"_a)
      .def("matrix_of", &Layer::matrix_of, "flat"_a);
  py::class_<Fragment>(module, "Fragment")
      .def_property_readonly("size", &Fragment::size)
      .def("of", &Fragment::of, "flat"_a)
      .def("put", &Fragment::put, "flat"_a, "values"_a);
  py::class_<Layers>(module, "Layers")
      .def("__len__", &Layers::size)
      .def("__getitem__",
           [](const Layers& layers, std::int64_t place) {
             return layers[static_cast<std::size_t>(place) + (place < 0 ? layers.size() : 0)];
           })
      .def("__getitem__",
           [](const Layers& layers, const std::string& name) { return layers.at(name); })
      .def_property_readonly("weights", &Layers::weights)
      .def("fragments", &Layers::fragments, "count"_a, "in_turn"_a = true);
  py::class_<RunFacts>(module, "RunFacts")
      .def_readonly("workers", &RunFacts::workers)
      .def_readonly("clients", &RunFacts::clients)
      .def_readonly("optimizer", &RunFacts::optimizer)
      .def_property_readonly("optimizer_settings",
                             [](const RunFacts& run) { return run.optimizer_settings.values(); })
      .def_readonly("window", &RunFacts::window)
      .def_readonly("layers", &RunFacts::layers)
      .def_readonly("speeds", &RunFacts::speeds)
      .def_readonly("regions", &RunFacts::regions)
      .def_readonly("resets_optimizer", &RunFacts::resets_optimizer)
      .def_readonly("compression_variance", &RunFacts::compression_variance);
  py::class_<RandomStream>(module, "RandomStream")
      .def("branch", &RandomStream::branch, "index"_a)
      .def("bits", &RandomStream::bits, "counter"_a = 0)
      .def("uniform", &RandomStream::uniform, "counter"_a = 0)
      .def("normal", &RandomStream::normal, "counter"_a = 0)
      .def("permuted", &RandomStream::permuted, "index"_a, "size"_a)
      .def("generator", [](const RandomStream& random) {
        return at::detail::createCPUGenerator(random.bits(-1));
      });
}

template <class Content, class Field, class Owner>
auto field(Field Owner::* member) {
  return [member](const Received<Content>& received) { return received.content.*member; };
}

template <class Content>
ClassWithProperties<Received<Content>> bind_payload(py::module_& module, const char* name,
                                                    const char* role) {
  return ClassWithProperties<Received<Content>>(module, name)
      .property("tensor",
                [role](const Received<Content>& received) {
                  return received.call->lend_shared(received.content.tensor, role);
                })
      .property("more_tensors",
                [role](const Received<Content>& received) {
                  py::dict all;
                  for (const auto& [key, tensor] : received.content.more_tensors)
                    all[key.c_str()] = received.call->lend_shared(tensor, role);
                  return all;
                })
      .property("kind",
                [](const Received<Content>& received) {
                  return payload_kinds.at(static_cast<std::size_t>(received.content.kind));
                })
      .property("scalars", field<Content>(&Payload::scalars))
      .property("tag", field<Content>(&Payload::tag))
      .property("delay", field<Content>(&Payload::delay))
      .property("last", field<Content>(&Payload::last))
      .property("exact", field<Content>(&Payload::exact));
}

void bind_messages(py::module_& module) {
  bind_payload<Payload>(module, "Payload", "a tensor that it has received");
  bind_payload<Commit>(module, "Commit", "commit.tensor")
      .property("worker", field<Commit>(&Commit::worker))
      .property("client", field<Commit>(&Commit::client))
      .property("steps", field<Commit>(&Commit::steps))
      .property("samples", field<Commit>(&Commit::samples))
      .property("staleness", field<Commit>(&Commit::staleness))
      .property("labels", field<Commit>(&Commit::labels))
      .property("examples", field<Commit>(&Commit::examples))
      .property("seconds", field<Commit>(&Commit::seconds));
  ClassWithProperties<Received<Letter>>(module, "Letter")
      .property("tensor",
                [](const Received<Letter>& letter) {
                  return letter.call->lend_shared(letter.content.tensor, "letter.tensor");
                })
      .property("numbers", field<Letter>(&Letter::numbers));
}

void assign_replica(const HookHandle<WorkerHost>& host, const py::handle& value) {
  const Tensor weights = host.call->borrowed(value);
  Tensor& replica = host.write().replica();
  if (weights.sizes() != replica.sizes()) {
    throw py::value_error(fmt::format("the new replica has the shape {}, and the old one {}",
                                      weights.sizes().vec(), replica.sizes().vec()));
  }
  // A new tensor, since the hook may have kept the old one to compare with.
  if (!weights.is_same(replica)) replica = kernels::blank_like(replica).copy_(weights);
}

void bind_worker(py::module_& module) {
  using Worker = HookHandle<WorkerHost>;
  ClassWithProperties<Worker>(module, "WorkerHost")
      .property("worker", asks(&WorkerHost::worker))
      .property("client", asks(&WorkerHost::client))
      .property("live_workers", asks(&WorkerHost::live_workers))
      .property("random", asks(&WorkerHost::random))
      .property("layers", asks(&WorkerHost::layers))
      .property("version", asks(&WorkerHost::version))
      .property("steps", asks(&WorkerHost::steps))
      .property("step", asks(&WorkerHost::step))
      .property("window", asks(&WorkerHost::window))
      .property("lr", asks(&WorkerHost::lr))
      .property("pulled", shares(&WorkerHost::pulled, "worker.pulled"), refers_to("set_pulled"))
      .property("store", opens(&WorkerHost::store))
      .property("moments", opens(&WorkerHost::moments))
      .property(
          "replica", [](const Worker& host) { return host.call->lend_own(host.write().replica()); },
          assign_replica)
      .def("shared_random", asks(&WorkerHost::shared_random), "round"_a)
      .def(
          "set_pulled",
          [](const Worker& host, const py::handle& weights) {
            host.write().set_pulled(host.call->sent(weights));
          },
          "weights"_a)
      .def(
          "gradient",
          [](const Worker& host, const py::handle& weights) {
            WorkerHost& worker = host.write();
            const Tensor at = host.call->borrowed(weights);
            return to_python(unlocked(at, [&] { return worker.gradient(at); }));
          },
          "weights"_a)
      .def(
          "optimizer_step",
          [](const Worker& host, const py::handle& gradient) {
            WorkerHost& worker = host.write();
            const Tensor along = host.call->borrowed(gradient);
            unlocked(along, [&] { worker.optimizer_step(along); });
          },
          "gradient"_a)
      .def("descend",
           [](const Worker& host) {
             WorkerHost& worker = host.write();
             unlocked(worker.replica(), [&] { worker.descend(); });
           })
      .def("end_window", tells(&WorkerHost::end_window));
}

void bind_server(py::module_& module) {
  using Server = HookHandle<ServerHost>;
  const auto damped_step = [](const Server& host, const py::handle& gradient, double factor) {
    ServerHost& server = host.write();
    const Tensor along = host.call->borrowed(gradient);
    unlocked(along, [&] { server.damped_step(along, factor); });
  };
  ClassWithProperties<Server>(module, "ServerHost")
      .property("top", [](const Server& /*host*/) { return ServerHost::top; })
      .property("centre", shares(&ServerHost::centre, "server.centre"), refers_to("set_centre"))
      .property("version", asks(&ServerHost::version))
      .property("workers", asks(&ServerHost::workers))
      .property("live_workers", asks(&ServerHost::live_workers))
      .property("time", asks(&ServerHost::time))
      .property("lr", asks(&ServerHost::lr))
      .property("layers", asks(&ServerHost::layers))
      .property("random", asks(&ServerHost::random))
      .property("held_commits", asks(&ServerHost::held_commits))
      .property("holds_commit_of_every_live_worker",
                asks(&ServerHost::holds_commit_of_every_live_worker))
      .property("store", opens<ServerHost, TensorStore>(&ServerHost::store))
      .def("shared_random", asks(&ServerHost::shared_random), "round"_a)
      .def("is_live", asks(&ServerHost::is_live), "worker"_a)
      .def("examples_of", asks(&ServerHost::examples_of), "worker"_a)
      .def("fewest_commits", asks(&ServerHost::fewest_commits))
      .def("commits_of", asks(&ServerHost::commits_of), "worker"_a)
      .def("staleness_of", asks(&ServerHost::staleness_of), "worker"_a)
      .def("holds_commit_of", asks(&ServerHost::holds_commit_of), "worker"_a)
      .def(
          "served",
          [](const Server& host, int worker) {
            return host.call->lend_shared(host.read().served(worker), "server.served()");
          },
          "worker"_a)
      .def("restart", tells(&ServerHost::restart), "worker"_a)
      .def("record", tells(&ServerHost::record), "metric"_a, "value"_a)
      .def("set_timer", tells(&ServerHost::set_timer), "seconds"_a, "tag"_a = 0)
      .def(
          "set_centre",
          [](const Server& host, const py::handle& weights) {
            host.write().set_centre(host.call->sent(weights));
          },
          "weights"_a)
      .def(
          "add",
          [](const Server& host, const py::handle& delta, double scale) {
            ServerHost& server = host.write();
            const Tensor along = host.call->borrowed(delta);
            unlocked(along, [&] { server.add(along, scale); });
          },
          "delta"_a, "scale"_a = 1)
      .def(
          "optimizer_step",
          [=](const Server& host, const py::handle& gradient) { damped_step(host, gradient, 1); },
          "gradient"_a)
      .def("damped_step", damped_step, "gradient"_a, "factor"_a)
      .def(
          "outer_step",
          [](const Server& host, const py::handle& delta, const std::string& optimizer, double lr,
             const py::kwargs& given) {
            Settings::Map settings;
            for (const auto& [key, value] : given)
              settings[key.attr("replace")("_", "-").cast<std::string>()] = value.cast<Value>();
            host.write().outer_step(host.call->borrowed(delta), optimizer, lr, settings);
          },
          "delta"_a, "optimizer"_a, "lr"_a)
      .def(
          "send",
          [](const Server& host, int from, int to, const py::handle& payload) {
            host.write().send(from, to, host.call->payload(payload));
          },
          "sender"_a, "to"_a, "payload"_a)
      .def("take_held",
           [](const Server& host) { return received(host.call, host.write().take_held()); });
}

void bind_peer(py::module_& module) {
  using Own = HookHandle<PeerHost>;
  ClassWithProperties<Own>(module, "PeerHost")
      .property("worker", asks(&PeerHost::worker))
      .property("workers", asks(&PeerHost::workers))
      .property("lr", asks(&PeerHost::lr))
      .property("computing", asks(&PeerHost::computing))
      .property("present", asks(&PeerHost::present))
      .property("crashes", asks(&PeerHost::crashes))
      .property("samples", asks(&PeerHost::samples))
      .property("labels", asks(&PeerHost::labels))
      .property("random", asks(&PeerHost::random))
      .property("layers", asks(&PeerHost::layers))
      .property("replica", shares(&PeerHost::replica, "peer.replica"), refers_to("set_replica"))
      .property("gradient", shares(&PeerHost::gradient, "peer.gradient"))
      .property("store", opens(&PeerHost::store))
      .property("moments", opens(&PeerHost::moments))
      .property("numbers", opens(&PeerHost::numbers))
      .def("shared_random", asks(&PeerHost::shared_random), "round"_a)
      .def("number", asks(&PeerHost::number), "name"_a)
      .def("end_step", tells(&PeerHost::end_step))
      .def(
          "pack",
          [](const Own& host, const py::handle& values, const RandomStream& random) {
            return to_python(host.read().pack(host.call->borrowed(values), random).clone());
          },
          "values"_a, "random"_a)
      .def(
          "unpack",
          [](const Own& host, const py::handle& packed) {
            return to_python(host.read().unpack(host.call->borrowed(packed)).clone());
          },
          "packed"_a)
      .def(
          "set_replica",
          [](const Own& host, const py::handle& weights) {
            host.write().set_replica(host.call->sent(weights));
          },
          "weights"_a)
      .def(
          "add",
          [](const Own& host, const py::handle& delta, double scale) {
            PeerHost& peer = host.write();
            const Tensor along = host.call->borrowed(delta);
            unlocked(along, [&] { peer.add(along, scale); });
          },
          "delta"_a, "scale"_a = 1)
      .def(
          "optimizer_step",
          [](const Own& host, const py::handle& gradient, std::optional<std::int64_t> samples) {
            PeerHost& peer = host.write();
            const Tensor along = host.call->borrowed(gradient);
            unlocked(along, [&] {
              samples ? peer.optimizer_step(along, *samples) : peer.optimizer_step(along);
            });
          },
          "gradient"_a, "samples"_a = py::none())
      .def(
          "send",
          [](const Own& host, int to, const py::handle& message) {
            const bool is_letter = !THPVariable_Check(message.ptr());
            const auto tensor =
                is_letter ? message.attr("tensor") : py::reinterpret_borrow<py::object>(message);
            host.write().send(
                to, {.tensor = tensor.is_none() ? Tensor() : host.call->sent(tensor),
                     .numbers = is_letter ? message.attr("numbers").cast<Numbers>() : Numbers()});
          },
          "to"_a, "letter"_a);
}

void bind_round(py::module_& module) {
  using Round = HookHandle<RoundContext>;
  ClassWithProperties<Round>(module, "RoundContext")
      .property("f", [](const Round& round) { return round.read().f; })
      .property("workers", [](const Round& round) { return round.read().workers; })
      .property("random", [](const Round& round) { return round.read().random; })
      .property("store",
                [](const Round& round) { return handle_of(round.call, round.read().store); });
}

}  // namespace

void bind_hosts(py::module_& module) {
  bind_stores(module);
  bind_layers(module);
  bind_messages(module);
  bind_worker(module);
  bind_server(module);
  bind_peer(module);
  bind_round(module);
}

}  // namespace parasol::python
