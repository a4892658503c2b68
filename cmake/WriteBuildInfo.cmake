# Run at every build, so that run files name the commit that was built rather than configured.
set(commit unknown)
if(EXISTS "${SOURCE_DIR}/.git")
  execute_process(COMMAND git describe --always --dirty --abbrev=40 --exclude=*
    WORKING_DIRECTORY "${SOURCE_DIR}" RESULT_VARIABLE failed OUTPUT_VARIABLE described
    OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT failed)
    set(commit "${described}")
  endif()
endif()

include("${CMAKE_CURRENT_LIST_DIR}/HashCode.cmake")
list(TRANSFORM code_hashes REPLACE "^optimizers/rules/" "${SOURCE_DIR}/optimizers/rules/")
list(TRANSFORM code_hashes REPLACE "^(.*)=(.*)$" "{\"\\1\", \"\\2\"}")
list(JOIN code_hashes ", " code_hashes)

file(CONFIGURE OUTPUT "${OUTPUT}" CONTENT [[
#pragma once
#define PARASOL_VERSION "@VERSION@"
#define PARASOL_GIT_COMMIT "@commit@"
#define PARASOL_COMPILER "@COMPILER@"
#define PARASOL_CODE_HASHES @code_hashes@
]] @ONLY)
