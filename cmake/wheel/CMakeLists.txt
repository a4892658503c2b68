# Stands in for the project when the wheel is made of a build that is already there.
cmake_minimum_required(VERSION 3.22)
project(parasol_wheel NONE)

add_custom_target(parasol)
install(SCRIPT "${PARASOL_BUILD}/cmake_install.cmake" COMPONENT parasol)
