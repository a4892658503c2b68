# Writes HEADER, which says what a plug-in is built for. The program and each plug-in get theirs from
# the headers as they then are, and a plug-in is loaded only if the two agree.
function(parasol_write_interface_stamp source_dir version header)
  set(names
    optimizers/input_error optimizers/kernels/flat_maths optimizers/layers optimizers/objective
    optimizers/peer optimizers/random optimizers/registry optimizers/rule
    optimizers/settings/setting optimizers/tensor experiments/models/test_function
    experiments/plugins/plugin)
  set(code "")
  foreach(name IN LISTS names)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source_dir}/${name}.hpp")
    file(READ "${source_dir}/${name}.hpp" text)
    string(REGEX REPLACE "//[^\n]*|[ \t\r\n]" "" text "${text}")
    string(APPEND code "${text}")
  endforeach()
  string(SHA256 hash "${code}")
  string(SUBSTRING "${hash}" 0 8 hash)
  file(CONFIGURE OUTPUT "${header}" CONTENT [[
#pragma once
#include <torch/version.h>
#define PARASOL_INTERFACE_STAMP "Parasol @version@ (interface @hash@, libtorch " TORCH_VERSION ")"
]] @ONLY)
endfunction()
