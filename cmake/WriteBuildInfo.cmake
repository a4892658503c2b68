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

# A rule's code is its file, the default hooks, and the headers that it takes from rules/. Comment
# lines and indentation are left out, so that rewording one does not redo a sweep.
function(hash_rule source result)
  set(files "${SOURCE_DIR}/optimizers/rule.cpp" "${source}")
  set(seen "")
  set(code "")
  while(files)
    list(POP_FRONT files file)
    list(APPEND seen "${file}")
    file(READ "${file}" text)
    string(REGEX REPLACE "\n[ \t]*//[^\n]*" "" text "\n${text}")
    string(REGEX REPLACE "[ \t\r\n]+" " " text "${text}")
    string(APPEND code "${text}")
    string(REGEX MATCHALL "#include \"[^\"]+\"" includes "${text}")
    foreach(line IN LISTS includes)
      string(REGEX REPLACE "#include \"(optimizers/rules/)?([^\"]+)\"" "\\2" name "${line}")
      set(header "${SOURCE_DIR}/optimizers/rules/${name}")
      list(FIND seen "${header}" place)
      if(EXISTS "${header}" AND place EQUAL -1)
        list(APPEND files "${header}")
      endif()
    endforeach()
  endwhile()
  string(SHA256 hash "${code}")
  string(SUBSTRING "${hash}" 0 16 hash)
  set(${result} "${hash}" PARENT_SCOPE)
endfunction()

set(rule_hashes "")
file(GLOB rules RELATIVE "${SOURCE_DIR}" "${SOURCE_DIR}/optimizers/rules/*.cpp")
foreach(rule IN LISTS rules)
  hash_rule("${SOURCE_DIR}/${rule}" hash)
  string(APPEND rule_hashes "{\"${SOURCE_DIR}/${rule}\", \"${hash}\"}, ")
endforeach()

file(CONFIGURE OUTPUT "${OUTPUT}" CONTENT [[
#pragma once
#define PARASOL_VERSION "@VERSION@"
#define PARASOL_GIT_COMMIT "@commit@"
#define PARASOL_COMPILER "@COMPILER@"
#define PARASOL_RULE_HASHES @rule_hashes@
]] @ONLY)
