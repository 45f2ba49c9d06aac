# The build for sanitizers, fuzzers and clang-tidy. Users get the addon from binding.gyp.
cmake_minimum_required(VERSION 3.20)
project(commit_horizon CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(FUZZ "Build the libFuzzer targets, under ASan and UBSan; needs clang" OFF)

function(ask_node variable)
  execute_process(COMMAND node ${ARGN} WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}
    OUTPUT_VARIABLE lines OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\n" ";" lines "${lines}")
  set(${variable} ${lines} PARENT_SCOPE)
endfunction()

ask_node(library_sources scripts/vendor.cjs library)
ask_node(core_sources scripts/vendor.cjs core)
ask_node(binding_sources scripts/vendor.cjs binding)
ask_node(addon_api_headers -p "require('node-addon-api').include_dir")

add_compile_definitions(NDEBUG NOMINMAX)
if(FUZZ)
  add_compile_options(-O1 -gline-tables-only -fsanitize=address -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

add_library(re2 STATIC ${library_sources})
target_include_directories(re2 SYSTEM PUBLIC vendor/re2 vendor/abseil-cpp)
target_compile_options(re2 PRIVATE -w)

add_library(core STATIC ${core_sources})
target_include_directories(core PUBLIC native)
target_link_libraries(core PUBLIC re2)
target_compile_options(core PUBLIC -Wall -Wextra -Werror -Wno-missing-field-initializers)

add_library(commit_horizon SHARED ${binding_sources} ${CMAKE_JS_SRC})
set_target_properties(commit_horizon PROPERTIES PREFIX "" SUFFIX ".node")
target_include_directories(commit_horizon SYSTEM PRIVATE ${CMAKE_JS_INC} ${addon_api_headers})
target_compile_definitions(commit_horizon PRIVATE
  NAPI_VERSION=8 NAPI_DISABLE_CPP_EXCEPTIONS NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS)
target_link_libraries(commit_horizon PRIVATE core ${CMAKE_JS_LIB})

if(FUZZ)
  target_compile_options(core PUBLIC -fsanitize=undefined,fuzzer-no-link -fno-sanitize-recover=all)
  foreach(name span horizon frames run known)
    add_executable(fuzz_${name} native/fuzz/${name}.cc)
    target_link_libraries(fuzz_${name} PRIVATE core)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
endif()
