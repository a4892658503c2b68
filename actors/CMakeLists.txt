file(GLOB sources CONFIGURE_DEPENDS *.cpp */*.cpp)
add_library(parasol_actors STATIC ${sources})
target_link_libraries(parasol_actors
  PUBLIC parasol_data
  PRIVATE CAF::io OpenSSL::SSL nlohmann_json::nlohmann_json)
target_precompile_headers(parasol_actors REUSE_FROM parasol_optimizers)
