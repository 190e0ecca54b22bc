# Finds what the chosen parts need, and names everything that is missing, with its package, in one message.

set(missing_names "")
set(missing_packages "")

macro(mantissa_note_missing name debian_package)
  string(APPEND missing_names "\n  ${name} (Debian package ${debian_package})")
  string(APPEND missing_packages " ${debian_package}")
endmacro()

# Further arguments go to find_package.
macro(mantissa_need name debian_package)
  find_package(${name} ${ARGN} QUIET)
  if(NOT ${name}_FOUND)
    mantissa_note_missing(${name} ${debian_package})
  endif()
endmacro()

# For a library without a CMake package. It sets <variable> to the folder that holds the header.
macro(mantissa_need_header name debian_package variable header)
  find_path(${variable} ${header})
  if(NOT ${variable})
    mantissa_note_missing(${name} ${debian_package})
  endif()
endmacro()

find_package(Threads REQUIRED)
mantissa_need(Eigen3 libeigen3-dev NO_MODULE)
mantissa_need(fmt libfmt-dev)
mantissa_need(CLI11 libcli11-dev)
mantissa_need(nlohmann_json nlohmann-json3-dev)
mantissa_need_header(Random123 librandom123-dev RANDOM123_INCLUDE_DIR Random123/philox.h)
mantissa_need_header(xxHash libxxhash-dev XXHASH_INCLUDE_DIR xxhash.h)

set(MPI_CXX_SKIP_MPICXX ON) # MPI's C interface is all that is used.
if(MANTISSA_MPI OR (NOT DEFINED MANTISSA_MPI AND PROJECT_IS_TOP_LEVEL AND NOT CMAKE_CROSSCOMPILING))
  find_package(MPI QUIET COMPONENTS CXX)
endif()
set(has_mpi OFF)
if(MPI_FOUND AND PROJECT_IS_TOP_LEVEL)
  set(has_mpi ON)
endif()
option(MANTISSA_MPI "Build mantissa::mpi, and the twin of the program that runs under mpirun" ${has_mpi})
if(MANTISSA_MPI AND NOT MPI_FOUND)
  mantissa_note_missing(MPI libopenmpi-dev)
endif()

set(way_round "")
set(missing_for_library "${missing_packages}")
if(MANTISSA_BUILD_EXAMPLES)
  find_path(PCRE2_INCLUDE_DIR pcre2.h)
  find_library(PCRE2_LIBRARY pcre2-8)
  # Without the tests, only the GPT-2 example is left out.
  if(MANTISSA_BUILD_TESTS AND (NOT PCRE2_INCLUDE_DIR OR NOT PCRE2_LIBRARY))
    mantissa_note_missing(PCRE2 libpcre2-dev)
  endif()
endif()
if(MANTISSA_BUILD_TESTS)
  mantissa_need_header(DLPack libdlpack-dev DLPACK_INCLUDE_DIR dlpack/dlpack.h)
  mantissa_need(GTest libgtest-dev)
  mantissa_need(rapidcheck librapidcheck-dev)
  if(MANTISSA_CUDA)
    mantissa_need(Boost libboost-context-dev CONFIG COMPONENTS context)
  endif()
endif()
if(MANTISSA_BUILD_BENCHMARKS)
  mantissa_need(benchmark libbenchmark-dev)
endif()
if(NOT missing_packages STREQUAL missing_for_library)
  string(CONCAT way_round "\nThe library alone needs less: -DMANTISSA_BUILD_TESTS=OFF -DMANTISSA_BUILD_BENCHMARKS=OFF "
                "-DMANTISSA_BUILD_EXAMPLES=OFF")
endif()

if(missing_packages)
  message(FATAL_ERROR "Mantissa needs:${missing_names}\nOn Debian or Ubuntu:\n  apt-get install${missing_packages}"
                      "${way_round}")
endif()
