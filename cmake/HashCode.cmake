# Hashes the code of each part that can decide a result, so that a run's identity changes with it.
# Comment lines and indentation are left out, so that rewording one does not redo a sweep.
# `cmake -DSOURCE_DIR=. -P cmake/HashCode.cmake` prints the hashes.

cmake_policy(VERSION 3.22)
function(read_code file result)
  file(READ "${SOURCE_DIR}/${file}" text)
  string(REGEX REPLACE "\n[ \t]*//[^\n]*" "" text "\n${text}")
  string(REGEX REPLACE "[ \t\r\n]+" " " text "${text}")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

# Appends PART=HASH to code_hashes. The files are then no part of the engine.
function(hash_part part)
  set(code "")
  foreach(file IN LISTS ARGN)
    read_code("${file}" text)
    string(APPEND code "${text}")
  endforeach()
  string(SHA256 hash "${code}")
  string(SUBSTRING "${hash}" 0 16 hash)
  set(code_hashes ${code_hashes} "${part}=${hash}" PARENT_SCOPE)
  set(taken ${taken} ${ARGN} PARENT_SCOPE)
endfunction()

function(find_code result)
  list(TRANSFORM ARGN PREPEND "${SOURCE_DIR}/" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files RELATIVE "${SOURCE_DIR}" ${patterns})
  list(FILTER files INCLUDE REGEX "\\.([ch]pp|cuh?)$")
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# A rule's file, and the headers that it takes from rules/. A formula that a kernel needs too stands
# in passes/NAME_factor.hpp.
function(files_of_rule source result)
  set(files "${source}")
  set(seen "")
  while(files)
    list(POP_FRONT files file)
    list(APPEND seen "${file}")
    file(STRINGS "${SOURCE_DIR}/${file}" includes REGEX "^#include \"")
    foreach(line IN LISTS includes)
      string(REGEX REPLACE "#include \"(optimizers/rules/)?([^\"]+)\".*" "optimizers/rules/\\2"
        header "${line}")
      if(line MATCHES "optimizers/passes/[a-z_]+_factor.hpp")
        set(header "${CMAKE_MATCH_0}")
      endif()
      if(EXISTS "${SOURCE_DIR}/${header}" AND NOT header IN_LIST seen)
        list(APPEND files "${header}")
      endif()
    endforeach()
  endwhile()
  set(${result} ${seen} PARENT_SCOPE)
endfunction()

# Each NAME_info() in the folder is a part: its file, and those of the others that it calls.
macro(hash_catalogue kind folder)
  find_code(sources "${folder}/*.cpp")
  set(entries "")
  foreach(source IN LISTS sources)
    file(STRINGS "${SOURCE_DIR}/${source}" lines REGEX "^[A-Za-z]+Info [a-z0-9_]+_info\\(\\)")
    string(REGEX MATCHALL "[a-z0-9_]+_info" defined "${lines}")
    foreach(entry IN LISTS defined)
      set(file_of_${entry} "${source}")
      list(APPEND entries ${entry})
    endforeach()
  endforeach()
  foreach(entry IN LISTS entries)
    read_code("${file_of_${entry}}" text)
    string(REGEX MATCHALL "[a-z0-9_]+_info" used "${text}")
    set(files "")
    foreach(other IN LISTS used)
      list(APPEND files ${file_of_${other}})
    endforeach()
    list(REMOVE_DUPLICATES files)
    string(REGEX REPLACE "_info$" "" name "${entry}")
    string(REPLACE "_" "-" name "${name}")
    hash_part("${kind}:${name}" ${files})
  endforeach()
endmacro()

set(code_hashes "")
set(taken "")
find_code(rules "optimizers/rules/*.cpp")
foreach(rule IN LISTS rules)
  files_of_rule("${rule}" files)
  hash_part("${rule}" optimizers/rule.cpp ${files})
endforeach()
hash_catalogue(optimizer optimizers/local)
hash_catalogue(compression optimizers/compression)
hash_catalogue(robust optimizers/robust)

find_code(files "experiments/models/*" "data/readers/*")
hash_part(models ${files})
find_code(files "actors/executors/simulator.*" "actors/executors/serial_scheduler.*"
  "actors/cluster/*")
hash_part(clock:sim ${files})
find_code(files "actors/executors/real_time_*" "actors/cluster/*" "actors/distributed/*"
  "actors/transport/*")
hash_part(clock:real ${files})

# All that is left, so that a new file counts unless somebody decides otherwise.
find_code(files "optimizers/*" "actors/*" "data/datasets/*" "experiments/config/*"
  "experiments/spec/*" "experiments/runs/*")
list(REMOVE_ITEM files ${taken})
# A plug-in's rule takes the default hooks from the program.
list(APPEND files optimizers/rule.cpp)
hash_part(engine ${files})

if(CMAKE_SCRIPT_MODE_FILE STREQUAL CMAKE_CURRENT_LIST_FILE)
  list(JOIN code_hashes "\n" text)
  message("${text}")
endif()
