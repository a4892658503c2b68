add_library(parasol_actors STATIC
  checkpoint.cpp
  clocks/machine_actors.cpp
  clocks/order_log.cpp
  clocks/real_clock.cpp
  clocks/replayer.cpp
  clocks/serial_clock.cpp
  clocks/simulator.cpp
  cluster/durations.cpp
  cluster/network.cpp
  logging/collector.cpp
  logging/journal.cpp
  logging/recorder.cpp
  machines/server.cpp
  machines/server_state.cpp
  machines/window_job.cpp
  machines/worker.cpp
  runtime/actor_system.cpp
  runtime/compute_pool.cpp
  runtime/control.cpp
  runtime/coordinator.cpp
  runtime/cores.cpp
  runtime/evaluator.cpp
  session.cpp)
target_link_libraries(parasol_actors
  PUBLIC parasol_data
  PRIVATE CAF::core nlohmann_json::nlohmann_json)
target_precompile_headers(parasol_actors REUSE_FROM parasol_optimizers)
