# The tests link the library's objects, so that they reach its inside even when it is built shared.

add_library(test_support OBJECT support/accuracy.cpp support/data.cpp support/helpers.cpp support/reference.cpp
                                support/reference_lines.cpp support/reference_nearest.cpp)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC mantissa_internal_headers GTest::gtest Threads::Threads)
target_compile_definitions(test_support PUBLIC MANTISSA_SANITIZE="${MANTISSA_SANITIZE}")

# A test that ctest lists as skipped.
function(mantissa_skip_test name reason)
  add_test(NAME ${name} COMMAND sh -c "echo 'Skipped: ${reason}' && exit 77")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

# ctest then ignores the exit status, which is all that tells of a sanitizer's finding.
function(mantissa_expect_output name expression)
  set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expression}" FAIL_REGULAR_EXPRESSION
                                          "Sanitizer|runtime error")
endfunction()

# The system's headers, compiled once for all tests. None of ours belongs here: scripts/support/tidy.py precompiles the
# same ones. The library does without, since optimized code then gets false warnings from g++ in <string>. What Clang
# precompiles is tied to its build folder, and so cannot be cached safely.
file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
add_library(precompiled OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/precompiled.cpp)
target_precompile_headers(precompiled PRIVATE <gtest/gtest.h> <algorithm> <array> <chrono> <cmath> <filesystem>
                          <fstream> <functional> <optional> <random> <span> <thread>)
target_link_libraries(precompiled PRIVATE GTest::gtest)
target_compile_options(precompiled PRIVATE -O0)

# Only the references do heavy work. The tests themselves compile much faster unoptimized.
function(mantissa_compile_as_tests target)
  target_compile_options(${target} PRIVATE -O0)
  mantissa_unite_by_folder(${target})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} REUSE_FROM precompiled)
    target_compile_options(${target} PRIVATE -fPIC) # As the headers were compiled. A program would have -fPIE.
  endif()
endfunction()

function(mantissa_add_test_program name)
  add_executable(${name} ${ARGN} ${MANTISSA_OBJECTS})
  target_link_libraries(${name} PRIVATE test_support)
  mantissa_compile_as_tests(${name})
endfunction()

# ---- The op suite, once for each target

add_library(
  op_suite OBJECT
  inspect/losses_test.cpp
  ops/attention_test.cpp
  ops/convert_test.cpp
  ops/create_test.cpp
  ops/elementwise_test.cpp
  ops/indexing_test.cpp
  ops/math_test.cpp
  ops/matmul_cases_test.cpp
  ops/matmul_test.cpp
  ops/matmul_top_k_test.cpp
  ops/nearest_test.cpp
  ops/normalize_test.cpp
  ops/print_test.cpp
  ops/property_test.cpp
  ops/quick_paths_test.cpp
  ops/random_test.cpp
  ops/range_test.cpp
  ops/reduce_test.cpp
  ops/search_index_test.cpp
  ops/short_axes_test.cpp
  ops/storage_dtypes_test.cpp
  ops/top_k_test.cpp
  ops/views_test.cpp
  ops/weights_test.cpp)
target_link_libraries(op_suite PUBLIC test_support rapidcheck)
mantissa_compile_as_tests(op_suite)

mantissa_add_test_program(op_tests support/op_main.cpp cpu/codes_test.cpp cpu/gemm_test.cpp cpu/methods_test.cpp
                          cpu/screen_test.cpp cpu/steps_test.cpp cpu/top_k_test.cpp)
target_link_libraries(op_tests PRIVATE op_suite emulated_kernel_sets)
mantissa_link_cuda(op_tests)

set(MANTISSA_EMULATED_SETS "avx2;avx512;avx512_bf16" CACHE STRING
    "The x86 kernel sets that the tests also run over portable twins of their instructions")
add_library(emulated_kernel_sets INTERFACE)
set(targets eigen_native avx2_native avx512_native avx512_bf16_native)
foreach(set IN LISTS MANTISSA_EMULATED_SETS)
  add_library(kernels_${set}_emulated OBJECT ${MANTISSA_KERNEL_SOURCES})
  target_compile_options(kernels_${set}_emulated PRIVATE -O1)
  mantissa_compile_for_set(kernels_${set}_emulated ${set} EMULATED)
  target_sources(emulated_kernel_sets INTERFACE $<TARGET_OBJECTS:kernels_${set}_emulated>)
  list(APPEND targets ${set}_emulated)
endforeach()

foreach(target IN LISTS targets)
  if(MANTISSA_SANITIZE STREQUAL "thread" AND target MATCHES "emulated")
    mantissa_skip_test(ops/${target} "it is very slow under TSan, and uses threads as the native sets do")
  else()
    add_test(NAME ops/${target} COMMAND op_tests ${target} --gtest_brief=1)
  endif()
  set_tests_properties(ops/${target} PROPERTIES SKIP_RETURN_CODE 77 LABELS cpu)
endforeach()

# ---- Everything else

mantissa_add_test_program(
  unit_tests
  support/unit_main.cpp
  base/cgroup_test.cpp
  base/parallel_test.cpp
  policy/policy_test.cpp
  policy/text_test.cpp
  core/allocator_test.cpp
  core/sizes_test.cpp
  core/tensor_test.cpp
  cpu/kernel_sets_test.cpp
  inspect/beyond_test.cpp
  inspect/findings_test.cpp
  inspect/profile_test.cpp
  cli/cli_test.cpp
  cli/index_test.cpp
  cli/inspect_test.cpp
  cli/search_output_test.cpp
  cli/search_test.cpp
  cli/trace_test.cpp)
target_link_libraries(unit_tests PRIVATE nlohmann_json::nlohmann_json)
file(GLOB cli_tests cli/*.cpp)
set_property(SOURCE ${cli_tests} PROPERTY COMPILE_DEFINITIONS
             MANTISSA_PROGRAMS="$<TARGET_FILE_DIR:mantissa_cli>" MANTISSA_SCRIPTS="${PROJECT_SOURCE_DIR}/scripts")
add_executable(subject inspect/subject.cpp)
target_link_libraries(subject PRIVATE mantissa)
add_dependencies(unit_tests mantissa_cli mantissa_misled subject)
mantissa_link_cuda(unit_tests)

foreach(set IN LISTS MANTISSA_KERNEL_SETS)
  if(NOT set STREQUAL "eigen")
    add_library(twins_${set} OBJECT cpu/twins.cpp)
    mantissa_compile_for_set(twins_${set} ${set})
    target_sources(unit_tests PRIVATE $<TARGET_OBJECTS:twins_${set}>)
  endif()
endforeach()

add_test(NAME unit COMMAND unit_tests --gtest_brief=1)

# It takes minutes and 20 GiB, so ctest runs it only with `-C slow`.
mantissa_add_test_program(large_tests support/unit_main.cpp ops/large_test.cpp)
mantissa_link_cuda(large_tests)
add_test(NAME ops/large COMMAND large_tests CONFIGURATIONS slow)
set_tests_properties(ops/large PROPERTIES LABELS slow RUN_SERIAL ON TIMEOUT 3600 SKIP_REGULAR_EXPRESSION "it needs 20 GiB")

add_subdirectory(interop)
add_subdirectory(io)
add_subdirectory(process)
add_subdirectory(compatibility)
set_target_properties(compatibility PROPERTIES UNITY_BUILD ${MANTISSA_UNITY})
add_subdirectory(compatibility/0.2)
add_subdirectory(compatibility/0.2/interop)
find_package(Python3 3.10 QUIET COMPONENTS Interpreter)
if(Python3_FOUND)
  foreach(name report trace)
    add_test(NAME compatibility/${name}-commands
             COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/compatibility/0.2/${name}_commands.py
                     $<TARGET_FILE:mantissa_cli>)
  endforeach()
endif()
add_subdirectory(docs)

if(MANTISSA_BUILD_EXAMPLES)
  add_test(NAME examples/quickstart COMMAND quickstart)
  mantissa_expect_output(examples/quickstart "bf16 \\[2, 3\\].*9511")
  add_subdirectory(gpt2)
endif()

if(MANTISSA_CUDA)
  add_subdirectory(cuda)
else()
  mantissa_skip_test(cuda-sim "MANTISSA_CUDA is off")
endif()
add_subdirectory(everyday)
if(MANTISSA_BUILD_EXAMPLES)
  add_subdirectory(llama)
endif()
add_subdirectory(numerics)
add_subdirectory(python)
add_subdirectory(sharding)
