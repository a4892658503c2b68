# Someone else's project, with a rule of its own. PARASOL_URL makes it fetch Parasol.
cmake_minimum_required(VERSION 3.22)
project(study CXX)

if(PARASOL_URL)
  include(FetchContent)
  FetchContent_Declare(parasol GIT_REPOSITORY "${PARASOL_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(parasol)
else()
  find_package(parasol 0.1 REQUIRED)
endif()

add_executable(study main.cpp halved.cpp)
target_link_libraries(study PRIVATE parasol::experiment)

parasol_add_plugin(halved halved.cpp)
