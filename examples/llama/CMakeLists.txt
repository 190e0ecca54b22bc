# The objects are not linked to the library, so that the tests can also link them to the CUDA simulator.
add_library(llama_objects OBJECT config.cpp linear.cpp main.cpp model.cpp)
target_include_directories(llama_objects PRIVATE $<TARGET_PROPERTY:mantissa,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(llama_objects PRIVATE nlohmann_json::nlohmann_json CLI11::CLI11)
# These two mostly parse, and are the slowest files to optimize. With -O0, the linker would give the library their
# unoptimized copies of std::string's functions, which slows a trace.
set_source_files_properties(config.cpp main.cpp PROPERTIES COMPILE_OPTIONS -O1)

add_executable(llama $<TARGET_OBJECTS:llama_objects>)
target_link_libraries(llama PRIVATE mantissa::mantissa)
