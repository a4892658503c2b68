// The extension module. It runs the program's commands in a Python process that exists for that
// alone, python/parasol/host/, and takes tasks and rules from it.

#include <pybind11/functional.h>
#include <unistd.h>

#include "experiments/cli/commands.hpp"
#include "experiments/models/kernels/allocation_meter.hpp"
#include "experiments/models/kernels/fast_arithmetic.hpp"
#include "experiments/models/kernels/fast_pooling.hpp"
#include "experiments/models/kernels/fast_products.hpp"
#include "experiments/models/kernels/operation_count.hpp"
#include "experiments/models/kernels/private_random.hpp"
#include "experiments/plugins/external_task.hpp"
#include "experiments/python/compiled_step.hpp"
#include "experiments/python/hosts.hpp"
#include "experiments/python/python_objective.hpp"
#include "experiments/python/python_optimizer.hpp"
#include "experiments/python/python_rule.hpp"
#include "optimizers/runtime/child_process.hpp"
#include "optimizers/runtime/maths_thread.hpp"

namespace parasol::python {
namespace {

pid_t fork_interpreter() {
  const py::gil_scoped_acquire lock;
  PyOS_BeforeFork();
  const pid_t child = fork();
  const int cause = errno;
  child == 0 ? PyOS_AfterFork_Child() : PyOS_AfterFork_Parent();
  errno = cause;
  return child;
}

std::function<std::unique_ptr<LocalOptimizer>()> optimizer_of(const py::object& objective) {
  using BuiltIn = std::pair<std::string, Settings::Map>;
  if (const auto like = objective.attr("built_in_optimizer").cast<std::optional<BuiltIn>>()) {
    const OptimizerInfo& info = local_optimizer(like->first);
    return
        [&info, own = Settings::defaults(info.settings, like->second)] { return info.make(own); };
  }
  return [own = share(objective)] { return wrap_optimizer(own); };
}

TaskParts parts_of(const py::object& task, const Settings& settings) {
  const py::object objective = task.attr("objective")(settings.values());
  TaskParts parts{.objective = wrap_objective(objective, settings.integer("seed")),
                  .parts = objective.attr("parts").cast<std::vector<double>>(),
                  .make_optimizer = optimizer_of(objective),
                  .schedule = {},
                  .warnings = objective.attr("warnings").cast<std::vector<std::string>>()};
  if (!task.attr("has_schedule").cast<bool>()) return parts;
  parts.schedule = [share_of_lr = share(task.attr("share_of_lr"))](std::int64_t step) {
    return locked([&] { return (*share_of_lr)(step).cast<double>(); });
  };
  return parts;
}

ExternalTask external_task(const py::object& task) {
  return {.name = task.attr("name").cast<std::string>(),
          .hashes = task.attr("hashes").cast<std::map<std::string, std::string>>(),
          .warnings = task.attr("warnings").cast<std::vector<std::string>>(),
          .workers = task.attr("workers").cast<int>(),
          .has_optimizer = task.attr("has_optimizer").cast<bool>(),
          .own_lr = task.attr("own_lr").cast<std::optional<double>>(),
          .has_schedule = task.attr("has_schedule").cast<bool>(),
          .make = [own = share(task)](const Settings& settings) {
            return locked([&] { return parts_of(*own, settings); }, /*before_start=*/true);
          }};
}

int run_program(const Words& words, const py::object& load_task, const py::object& load_part) {
  fork_through(fork_interpreter);
  set_part_loader([load = share(load_part)](const std::string& origin) {
    return locked([&] { return wrap_part((*load)(py::bytes(origin))); }, /*before_start=*/true);
  });
  set_task_loader([load = share(load_task)](const std::string& name) {
    return locked([&] { return external_task((*load)(py::bytes(name))); }, /*before_start=*/true);
  });
  const py::gil_scoped_release unlocked;
  PrivateRandom::install();
  // These keep PyTorch's bits, which our matrix products would not.
  install_fast_arithmetic();
  install_fast_pooling();
  return guarded([&] { return dispatch(words); });
}

/// A PrivateRandom that ends when Python says, and not when it collects garbage.
struct RandomScope {
  std::unique_ptr<PrivateRandom> random;
};

}  // namespace
}  // namespace parasol::python

// NOLINTNEXTLINE: the macro's own code.
PYBIND11_MODULE(_engine, module) {
  using namespace parasol;
  using python::RandomScope;
  module.def("run_program", &python::run_program);
  module.def("add_part", [](const pybind11::object& hosted) {
    try {
      return add_part(python::wrap_part(hosted));
    } catch (const InputError& error) {
      throw pybind11::value_error(error.what());
    }
  });
  python::bind_hosts(module);
  python::bind_compiled_step(module);
  module.def("fork", [] { return fork_dependent("a process for the task"); });
  module.def("prepare_maths_thread", &prepare_maths_thread);
  module.def("count_operations", &count_operations);
  module.def("own_products_are_faster", &own_products_are_faster);
  module.def("bytes_kept_by", &bytes_kept_by);
  pybind11::class_<RandomScope>(module, "PrivateRandom")
      .def(pybind11::init(
          [](std::uint64_t seed) { return RandomScope{std::make_unique<PrivateRandom>(seed)}; }))
      .def("generator", [](const RandomScope& scope) { return scope.random->generator(); })
      .def("used", [](const RandomScope& scope) { return scope.random->used(); })
      .def("close", [](RandomScope& scope) { scope.random.reset(); });
}
