cmake_minimum_required(VERSION 3.22)
project(
  mantissa
  VERSION 0.2.0
  DESCRIPTION "A mixed-precision tensor library with one precision policy"
  LANGUAGES CXX)

option(BUILD_SHARED_LIBS "Build libmantissa as a shared library" OFF)
option(MANTISSA_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(MANTISSA_BUILD_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(MANTISSA_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(MANTISSA_BUILD_PYTHON "Build the Python package; pip sets it" OFF)
option(MANTISSA_FETCH "Download the libraries that Mantissa needs, where they are not installed" OFF)
option(MANTISSA_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(MANTISSA_WARNINGS_AS_ERRORS "Stop at a compiler warning" OFF)
option(MANTISSA_UNITY "Compile the sources of each folder as one file, which makes a first build quicker" OFF)
set(MANTISSA_SANITIZE "" CACHE STRING "address (ASan with UBSan), thread (TSan), or nothing")
option(MANTISSA_BUILD_FUZZERS "Build the libFuzzer targets; needs Clang and MANTISSA_SANITIZE=address" OFF)

# Release is the default. A parent project that names no build type keeps that choice, and still gets fast kernels.
get_property(is_multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
if(NOT CMAKE_BUILD_TYPE AND NOT is_multi_config)
  if(PROJECT_IS_TOP_LEVEL)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release, RelWithDebInfo or MinSizeRel" FORCE)
  else()
    add_compile_options(-O2 -DNDEBUG)
  endif()
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(GNUInstallDirs)
include(cmake/CompileOptions.cmake)
include(cmake/Cuda.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(kernels)
add_subdirectory(src)

if(MANTISSA_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(MANTISSA_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(MANTISSA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(MANTISSA_BUILD_FUZZERS)
  add_subdirectory(tests/fuzz)
endif()
if(MANTISSA_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
# The tests build the GPU benchmark too, to try it on the simulator.
if(MANTISSA_CUDA AND (MANTISSA_BUILD_BENCHMARKS OR MANTISSA_BUILD_TESTS))
  add_subdirectory(bench/gpu)
endif()
if(MANTISSA_INSTALL)
  include(cmake/Package.cmake)
endif()
