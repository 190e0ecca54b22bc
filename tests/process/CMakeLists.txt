# Mantissa inside a long-running process.

mantissa_add_test_program(process_tests ../support/unit_main.cpp work.cpp fork_test.cpp memory_test.cpp threads_test.cpp)
mantissa_link_cuda(process_tests)
add_test(NAME process COMMAND process_tests --gtest_brief=1 --gtest_filter=-Fork.*)

# It replaces operator new, and stands between the library and the system's memory.
if(MANTISSA_SANITIZE STREQUAL "thread")
  mantissa_skip_test(process/allocation "TSan keeps operator new for itself")
else()
  mantissa_add_test_program(allocation_tests ../support/unit_main.cpp failing_memory.cpp allocation_test.cpp)
  target_link_options(allocation_tests PRIVATE LINKER:--wrap=aligned_alloc,--wrap=mmap)
  mantissa_link_cuda(allocation_tests)
  add_test(NAME process/allocation COMMAND allocation_tests --gtest_brief=1)
endif()

# These need a process in which nothing has used the library yet.
foreach(program statics first_use)
  add_executable(${program} ${program}.cpp work.cpp)
  target_include_directories(${program} PRIVATE ..)
  target_link_libraries(${program} PRIVATE mantissa Threads::Threads)
  target_compile_options(${program} PRIVATE -O0)
endforeach()
add_test(NAME process/statics COMMAND statics)
add_test(NAME process/statics-recorded COMMAND statics)
set_tests_properties(process/statics-recorded PROPERTIES ENVIRONMENT "MANTISSA_PROFILE=1;MANTISSA_TRACE=statics.json")

if(MANTISSA_SANITIZE STREQUAL "thread")
  mantissa_skip_test(process/fork "TSan cannot follow a fork of a process with threads")
else()
  add_test(NAME process/fork COMMAND process_tests --gtest_brief=1 --gtest_filter=Fork.*)
endif()
if(MANTISSA_SANITIZE)
  mantissa_skip_test(process/fork-at-first-use "the allocator of a sanitizer does not survive this")
else()
  add_test(NAME process/fork-at-first-use COMMAND first_use)
endif()
