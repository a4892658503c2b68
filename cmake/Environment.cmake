# Unless told otherwise, takes libtorch and Python from the environment that scripts/build and
# 'parasol setup' make. That lets another project fetch Parasol without naming either.
if(NOT "$ENV{PARASOL_VENV}" STREQUAL "")
  set(venv "$ENV{PARASOL_VENV}")
elseif(NOT "$ENV{XDG_CACHE_HOME}" STREQUAL "")
  set(venv "$ENV{XDG_CACHE_HOME}/parasol/venv")
else()
  set(venv "$ENV{HOME}/.cache/parasol/venv")
endif()

file(GLOB wheel "${venv}/lib/python3*/site-packages/torch")
if(wheel AND NOT PARASOL_LIBTORCH AND "$ENV{PARASOL_LIBTORCH}" STREQUAL "")
  list(GET wheel -1 wheel)
  set(PARASOL_LIBTORCH "${wheel}" CACHE PATH "Folder with libtorch's include/ and lib/" FORCE)
endif()

set(python python3)
if(EXISTS "${venv}/bin/python")
  set(python "${venv}/bin/python")
endif()
set(PARASOL_PYTHON "${python}" CACHE STRING "The Python that draws plots and tables")
