#include "experiments/python/python_rule.hpp"

#include <algorithm>
#include <bit>

#include <ATen/ops/stack.h>
#include <ATen/ops/zeros_like.h>

#include "actors/protocol/to_device.hpp"
#include "experiments/python/hook_call.hpp"

namespace parasol::python {
namespace {

/// A method that the user's class overrides. One that it does not never takes the lock.
class Hook {
 public:
  /// `made` is a parasol.host.parts.Instance. Call it under the lock.
  Hook(const py::object& made, const char* name)
      : watched_calls_(made.attr("watched_calls").cast<std::uint64_t>()) {
    if (const py::object method = made.attr("hook")(name); !method.is_none()) {
      method_ = share(method);
      watched_ = share(made.attr("watched")(method));
    }
  }

  explicit operator bool() const { return method_ != nullptr; }

  /// Calls use(method, call). Looking for state and random draws is slow, so most calls go without.
  template <class Use>
  auto operator()(Use use, bool before_start = false) const {
    return locked(
        [&] {
          ++calls_;
          const bool is_watched = calls_ <= watched_calls_ || std::has_single_bit(calls_);
          const auto call = std::make_shared<HookCall>(is_watched);
          try {
            auto result = use(is_watched ? *watched_ : *method_, call);
            call->close();
            return result;
          } catch (...) {
            // As after commit.tensor *= 2, the change may be the real fault.
            call->close();
            throw;
          }
        },
        before_start);
  }

  /// For a hook without a result. `more` gives its arguments after the host.
  template <class Host, class... More>
  void tell(Host& host, const More&... more) const {
    (*this)([&](const py::object& method, const Call& call) {
      return method(handle_of(call, &host), as_seen(call, more)...).is_none();
    });
  }

  /// For one that may change nothing.
  template <class Host, class Convert, class... More>
  auto ask(const Host& host, Convert convert, const More&... more) const {
    return (*this)([&](const py::object& method, const Call& call) {
      const py::object handle = handle_of(call, const_cast<Host*>(&host), /*may_change=*/false);
      return convert(*call, method(handle, as_seen(call, more)...));
    });
  }

 private:
  template <class Content>
  static auto as_seen(const Call& call, const Content& content) {
    if constexpr (std::is_arithmetic_v<Content>) {
      return content;
    } else if constexpr (std::is_same_v<Content, std::vector<Commit>>) {
      return received(call, content);
    } else {
      return Received<Content>{call, content};
    }
  }

  Shared method_;
  Shared watched_;
  std::uint64_t watched_calls_;
  /// The lock guards it.
  mutable std::uint64_t calls_ = 0;
};

bool as_answer(HookCall& /*call*/, const py::object& answer) {
  if (answer.is_none()) throw py::type_error("may_read() and accepts() must return True or False");
  return py::bool_(answer);
}

template <class Facts>
void fit(const Shared& made, const Facts& facts) {
  locked([&] { made->attr("fit_to")(Facts(facts)); }, /*before_start=*/true);
}

/// `Base` is Rule or BarrierRule.
template <class Base>
class PythonRule : public Base {
 public:
  explicit PythonRule(const py::object& made) : made_(share(made)) {}

  void fit_to(const RunFacts& run) override { fit(made_, run); }
  bool may_end_windows() const override { return may_end_windows_; }
  bool synchronous() const override { return synchronous_; }
  std::int64_t round_size(int workers) const override {
    const py::object& made = *made_;
    return locked(
        [&] { return made.attr("object").attr("round_size")(workers).cast<std::int64_t>(); },
        /*before_start=*/true);
  }

  std::int64_t window(WorkerHost& worker) const override {
    if (!window_) return Base::window(worker);
    return window_([&](const py::object& method, const Call& call) {
      return method(handle_of(call, &worker)).cast<std::int64_t>();
    });
  }
  void on_pull(WorkerHost& worker) const override {
    on_pull_ ? on_pull_.tell(worker) : Base::on_pull(worker);
  }
  void on_reply(WorkerHost& worker, const Payload& reply) const override {
    on_reply_ ? on_reply_.tell(worker, reply) : Base::on_reply(worker, reply);
  }
  void step(WorkerHost& worker) const override { step_ ? step_.tell(worker) : Base::step(worker); }
  Payload commit(WorkerHost& worker) const override {
    if (!commit_) return Base::commit(worker);
    return commit_([&](const py::object& method, const Call& call) {
      return call->payload(method(handle_of(call, &worker)));
    });
  }
  void on_sent(WorkerHost& worker, const Payload& arriving) const override {
    if (on_sent_) on_sent_.tell(worker, arriving);
  }

  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    if (!on_commit_) return Base::on_commit(server, commit);
    return on_commit_([&](const py::object& method, const Call& call) {
      const py::object verdict = method(handle_of(call, &server), Received<Commit>{call, commit});
      if (verdict.is_none()) return Verdict::applied;
      return static_cast<Verdict>(made_->attr("number_of")(verdict).template cast<int>());
    });
  }
  void on_change(ServerHost& server) const override {
    on_change_ ? on_change_.tell(server) : Base::on_change(server);
  }
  void on_timer(ServerHost& server, std::int64_t tag) const override {
    if (on_timer_) on_timer_.tell(server, tag);
  }
  void on_message(ServerHost& server, int from, int to, const Payload& payload) const override {
    if (on_message_) on_message_.tell(server, from, to, payload);
  }
  void on_finish(ServerHost& server) const override {
    on_finish_ ? on_finish_.tell(server) : Base::on_finish(server);
  }
  bool may_read(const ServerHost& server, int worker) const override {
    return may_read_ ? may_read_.ask(server, as_answer, worker) : Base::may_read(server, worker);
  }
  Tensor read(const ServerHost& server, int worker) const override {
    if (!read_) return Base::read(server, worker);
    return read_.ask(server, as_snapshot(server), worker);
  }
  std::optional<Payload> reply(const ServerHost& server, int worker) const override {
    if (!reply_) return std::nullopt;
    const auto convert = [&](HookCall& call, const py::object& value) -> std::optional<Payload> {
      if (value.is_none()) return std::nullopt;
      Payload payload = call.payload(value);
      for_each_tensor(payload, [&](Tensor& tensor) { tensor = apart_from_store(server, tensor); });
      return payload;
    };
    return reply_.ask(server, convert, worker);
  }
  TensorStore first_store(const ServerHost& server, int worker) const override {
    if (!first_store_) return {};
    const auto convert = [](HookCall& call, const py::object& value) {
      TensorStore store;
      for (const auto& [name, tensor] : py::dict(value))
        store[py::str(name)] = call.borrowed(tensor);
      return store;
    };
    return first_store_.ask(server, convert, worker);
  }
  std::vector<Tensor> members(const ServerHost& server) const override {
    if (!members_) return {};
    return members_.ask(server, [&](HookCall& call, const py::object& value) {
      std::vector<Tensor> all;
      for (const py::handle member : value) all.push_back(as_snapshot(server)(call, member));
      return all;
    });
  }

 protected:
  Hook hook(const char* name) const { return {*made_, name}; }

 private:
  /// A later hook may change the store in place.
  static Tensor apart_from_store(const ServerHost& server, const Tensor& tensor) {
    const auto holds_it = [&](const auto& entry) { return entry.second.is_alias_of(tensor); };
    return std::ranges::any_of(server.store(), holds_it) ? tensor.clone() : tensor;
  }

  static auto as_snapshot(const ServerHost& server) {
    return [&server](HookCall& call, const py::handle& value) {
      return apart_from_store(server, call.sent(value));
    };
  }

  bool flag(const char* name) const { return py::bool_(made_->attr("object").attr(name)); }

  Shared made_;
  bool may_end_windows_ = flag("may_end_windows");
  bool synchronous_ = flag("synchronous");
  Hook window_ = hook("window");
  Hook on_pull_ = hook("on_pull");
  Hook on_reply_ = hook("on_reply");
  Hook step_ = hook("step");
  Hook commit_ = hook("commit");
  Hook on_sent_ = hook("on_sent");
  Hook on_commit_ = hook("on_commit");
  Hook on_change_ = hook("on_change");
  Hook on_timer_ = hook("on_timer");
  Hook on_message_ = hook("on_message");
  Hook on_finish_ = hook("on_finish");
  Hook may_read_ = hook("may_read");
  Hook read_ = hook("read");
  Hook reply_ = hook("reply");
  Hook first_store_ = hook("first_store");
  Hook members_ = hook("members");
};

class PythonBarrierRule final : public PythonRule<BarrierRule> {
 public:
  using PythonRule::PythonRule;

 protected:
  void on_round(ServerHost& server, const std::vector<Commit>& round) const override {
    on_round_.tell(server, round);
  }

 private:
  Hook on_round_ = hook("on_round");
};

class PythonPeer final : public Peer {
 public:
  explicit PythonPeer(const py::object& made) : made_(share(made)) {}

  bool synchronous() const override { return synchronous_; }
  void check(int workers) const override { fit(made_, workers); }
  void local_step(PeerHost& peer) const override {
    local_step_ ? local_step_.tell(peer) : Peer::local_step(peer);
  }
  void on_gradient(PeerHost& peer) const override { on_gradient_.tell(peer); }
  void on_crash(PeerHost& peer) const override {
    if (on_crash_) on_crash_.tell(peer);
  }
  bool accepts(const PeerHost& peer, int from, const Letter& letter) const override {
    return !accepts_ || accepts_.ask(peer, as_answer, from, letter);
  }
  void on_letter(PeerHost& peer, int from, const Letter& letter) const override {
    on_letter_.tell(peer, from, letter);
  }

 private:
  Shared made_;
  bool synchronous_ = py::bool_(made_->attr("object").attr("synchronous"));
  Hook on_gradient_{*made_, "on_gradient"};
  Hook local_step_{*made_, "local_step"};
  Hook on_crash_{*made_, "on_crash"};
  Hook accepts_{*made_, "accepts"};
  Hook on_letter_{*made_, "on_letter"};
};

class PythonCompressor final : public Compressor {
 public:
  explicit PythonCompressor(const py::object& made) : made_(share(made)) {}

  void fit_to(const Layers& layers) override { fit(made_, layers); }

  std::optional<double> variance(std::int64_t size) const override {
    return locked(
        [&] { return made_->attr("object").attr("variance")(size).cast<std::optional<double>>(); },
        /*before_start=*/true);
  }

  Tensor pack(const Tensor& values, const RandomStream& random) const override {
    return pack_([&](const py::object& method, const Call& call) {
      return call->sent(method(call->lend_shared(values, "the values to pack"), random));
    });
  }

  Tensor unpack(const Tensor& bytes, const Tensor& like) const override {
    const Tensor values = unpack_([&](const py::object& method, const Call& call) {
      // On the server, `like` holds weights that a worker does not have.
      return call->sent(
          method(call->lend_shared(bytes, "what is packed"), to_python(at::zeros_like(like))));
    });
    if (values.sizes() != like.sizes())
      throw std::invalid_argument("unpack() must give a tensor in the shape of like");
    return values.to(like.scalar_type(), /*non_blocking=*/false,
                     /*copy=*/values.is_alias_of(bytes));
  }

 private:
  Shared made_;
  Hook pack_{*made_, "pack"};
  Hook unpack_{*made_, "unpack"};
};

/// Calls a hook of an aggregator or an attack, which may change `given`.
Tensor vector_from(const Hook& hook, const Tensor& given, RoundContext round) {
  return hook([&](const py::object& method, const Call& call) {
    return call->sent(method(call->lend_own(given), handle_of(call, &round)));
  });
}

class PythonAggregator final : public Aggregator {
 public:
  explicit PythonAggregator(const py::object& made) : made_(share(made)) {}

  void check(std::int64_t n, std::int64_t f) const override {
    locked([&] { made_->attr("fit_to")(n, f); }, /*before_start=*/true);
  }
  Tensor aggregate(const Vectors& vectors, const RoundContext& round) const override {
    return vector_from(aggregate_, at::stack(vectors), round);
  }

 private:
  Shared made_;
  Hook aggregate_{*made_, "aggregate"};
};

class PythonAttack final : public Attack {
 public:
  explicit PythonAttack(const py::object& made)
      : corrupt_(made, "corrupt"), forge_(made, "forge") {}

  Tensor corrupt(const Tensor& own, const RoundContext& commit) const override {
    return vector_from(corrupt_, own.clone(), commit);
  }
  Tensor forge(const Vectors& honest, const RoundContext& round) const override {
    return vector_from(forge_, at::stack(honest), round);
  }

 private:
  Hook corrupt_;
  Hook forge_;
};

template <class Made, class Base>
auto maker(const Shared& hosted) {
  return [hosted](const Settings& settings) -> std::unique_ptr<Base> {
    return locked([&] { return std::make_unique<Made>(hosted->attr("make")(settings.values())); },
                  /*before_start=*/true);
  };
}

std::vector<Setting> settings_of(const py::object& hosted) {
  std::vector<Setting> settings;
  for (const py::handle field : hosted.attr("settings")) {
    // These are in the order of Value's alternatives.
    constexpr std::array kinds{Setting::Kind::flag, Setting::Kind::integer, Setting::Kind::real,
                               Setting::Kind::text, Setting::Kind::reals};
    settings.push_back({.name = field.attr("name").cast<std::string>(),
                        .kind = kinds.at(field.attr("example").cast<Value>().index()),
                        .help = "a field of the class",
                        .fallback = field.attr("value").cast<std::optional<Value>>(),
                        .choices = field.attr("choices").cast<std::vector<std::string>>()});
  }
  return settings;
}

RuleInfo rule_info(const py::object& hosted, const std::string& kind) {
  RuleInfo info{.name = {}, .settings = settings_of(hosted)};
  const py::dict facts = hosted.attr("facts");
  const auto read = [&]<class Field>(const char* name, Field& field) {
    using Stored = std::conditional_t<std::is_enum_v<Field>, int, Field>;
    if (facts.contains(name)) field = static_cast<Field>(facts[name].cast<Stored>());
  };
  read("name", info.name);
  read("summary", info.summary);
  read("source", info.source);
  read("exchange", info.exchange);
  read("takes_window", info.takes_window);
  read("gradients_per_step", info.gradients_per_step);
  read("optimizer_use", info.optimizer_use);
  read("compression_use", info.compression_use);
  read("takes_aggregator", info.takes_aggregator);
  read("regional_servers", info.regional_servers);
  read("needs_whole_vector", info.needs_whole_vector);
  read("takes_clients", info.takes_clients);
  read("optimizer", info.defaults.optimizer);
  read("window", info.defaults.window);
  read("reset", info.defaults.reset);
  read("lr", info.defaults.lr);
  read("compression", info.defaults.compression);
  for (const auto& [name, description] : py::dict(facts["metrics"]))
    info.metrics.push_back({.name = py::str(name), .description = py::str(description)});
  const Shared shared = share(hosted);
  if (kind == "rule") info.make = maker<PythonRule<Rule>, Rule>(shared);
  if (kind == "barrier") info.make = maker<PythonBarrierRule, Rule>(shared);
  if (kind == "peer") {
    info.make_peer = maker<PythonPeer, Peer>(shared);
    info.make = [](const Settings&) { return make_gradient_taker(); };
    read("takes_crashes", info.peer_takes_crashes);
  }
  return info;
}

}  // namespace

PythonPart wrap_part(const py::object& hosted) {
  PythonPart part{.info = {},
                  .origin = hosted.attr("origin").cast<std::string>(),
                  .fingerprint = hosted.attr("fingerprint").cast<std::string>()};
  const auto kind = hosted.attr("kind").cast<std::string>();
  const py::dict facts = hosted.attr("facts");
  const auto name = facts["name"].cast<std::string>();
  const auto holds = [&](const char* fact) { return facts[fact].cast<bool>(); };
  if (kind == "compressor") {
    part.info = CompressorInfo{.name = name,
                               .settings = settings_of(hosted),
                               .make = maker<PythonCompressor, Compressor>(share(hosted)),
                               .unbiased = holds("unbiased")};
  } else if (kind == "aggregator") {
    part.info = AggregatorInfo{.name = name,
                               .settings = settings_of(hosted),
                               .make = maker<PythonAggregator, Aggregator>(share(hosted)),
                               .uses_f = true,
                               .coordinatewise = holds("coordinatewise")};
  } else if (kind == "attack") {
    using Kind = AttackInfo::Kind;
    part.info = AttackInfo{.name = name,
                           .kind = holds("forges") ? Kind::forges : Kind::corrupts,
                           .settings = settings_of(hosted),
                           .make = maker<PythonAttack, Attack>(share(hosted)),
                           .coordinatewise = holds("coordinatewise")};
  } else {
    part.info = rule_info(hosted, kind);
  }
  return part;
}

}  // namespace parasol::python
