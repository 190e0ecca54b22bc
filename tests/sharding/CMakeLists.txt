# One suite, on three kinds of mesh.

add_library(sharding_suite OBJECT sharding_test.cpp)
target_link_libraries(sharding_suite PUBLIC test_support rapidcheck)
mantissa_compile_as_tests(sharding_suite)

mantissa_add_test_program(sharding_tests cpu_main.cpp transport_test.cpp)
target_link_libraries(sharding_tests PRIVATE sharding_suite)
mantissa_link_cuda(sharding_tests)
add_test(NAME sharding COMMAND sharding_tests --gtest_brief=1)

if(MANTISSA_CUDA)
  mantissa_add_simulated_program(sharding_tests_simulated simulated_main.cpp)
  target_link_libraries(sharding_tests_simulated PRIVATE sharding_suite test_support)
  mantissa_add_simulated_test(sharding sharding_tests_simulated --gtest_brief=1)
endif()

if(MANTISSA_MPI)
  mantissa_add_test_program(mpi_tests mpi_main.cpp $<TARGET_OBJECTS:mantissa_mpi>)
  target_link_libraries(mpi_tests PRIVATE sharding_suite MPI::MPI_CXX)
  mantissa_link_cuda(mpi_tests)
  add_test(NAME sharding/mpi COMMAND ${PROJECT_SOURCE_DIR}/scripts/on-ranks 3 $<TARGET_FILE:mpi_tests> --gtest_brief=1)
else()
  mantissa_skip_test(sharding/mpi "MANTISSA_MPI is off")
endif()
set_tests_properties(sharding/mpi PROPERTIES LABELS mpi)

if(MANTISSA_BUILD_EXAMPLES)
  add_test(NAME examples/sharded_top_k COMMAND sharded_top_k)
endif()
