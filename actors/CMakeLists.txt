file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  list(APPEND sources "${PROJECT_SOURCE_DIR}/test/sanitizers/sanitized_mailboxes.cpp")
endif()
parasol_add_part(parasol_actors SOURCES ${sources}
  LIBRARIES CAF::io OpenSSL::SSL nlohmann_json::nlohmann_json)
parasol_compile_by_folder(parasol_actors)
