# The objects are not linked to the library, so that the tests can also link them to the CUDA simulator.
add_library(gpt2_model OBJECT files.cpp model.cpp)
target_include_directories(gpt2_model PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}
                                             $<TARGET_PROPERTY:mantissa,INTERFACE_INCLUDE_DIRECTORIES>)
# Only for base/utf8.h and base/escape.h, two headers on text that stand alone.
target_include_directories(gpt2_model PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(gpt2_model PRIVATE nlohmann_json::nlohmann_json)
# These two only parse, and are the slowest files to optimize.
set_source_files_properties(files.cpp options.cpp PROPERTIES COMPILE_OPTIONS -O1)

add_library(gpt2_bits_objects OBJECT bits.cpp)
target_link_libraries(gpt2_bits_objects PRIVATE gpt2_model)
add_executable(gpt2_bits)
target_link_libraries(gpt2_bits PRIVATE gpt2_bits_objects gpt2_model mantissa::mantissa)

if(NOT PCRE2_INCLUDE_DIR OR NOT PCRE2_LIBRARY)
  message(STATUS "Examples: no gpt2, whose tokenizer needs PCRE2 (Debian package libpcre2-dev)")
  return()
endif()

add_library(gpt2_objects OBJECT generate.cpp tokenizer.cpp utf8.cpp words.cpp)
target_include_directories(gpt2_objects SYSTEM PRIVATE ${PCRE2_INCLUDE_DIR})
target_link_libraries(gpt2_objects PUBLIC gpt2_model INTERFACE $<TARGET_OBJECTS:gpt2_model> PRIVATE ${PCRE2_LIBRARY})

add_library(gpt2_main OBJECT main.cpp options.cpp)
target_link_libraries(gpt2_main PRIVATE gpt2_objects CLI11::CLI11)

add_executable(gpt2)
target_link_libraries(gpt2 PRIVATE gpt2_main gpt2_objects mantissa::mantissa)
mantissa_unite_by_folder(gpt2_objects)
