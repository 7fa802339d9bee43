# Compiler settings, and the helpers that declare this project's targets.
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

# Most of a file's compile time goes to templates that its neighbours use too.
option(CMAKE_UNITY_BUILD "Compile a target's files in batches, which takes half the time" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

# Designated initializers may leave out defaulted members, and g++ 12 reports overlaps that are
# not there in std::string (its bug 105329).
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Werror
                    -Wno-missing-field-initializers -Wno-restrict -fstack-protector-strong)
add_compile_definitions(_GLIBCXX_ASSERTIONS SPILLWAY_VERSION="${PROJECT_VERSION}")
include_directories(${PROJECT_SOURCE_DIR})

set(SPILLWAY_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")
set(SPILLWAY_SANITIZER_LOG "" CACHE STRING "Sanitizers write to this path plus a pid, not to stderr")
if(SPILLWAY_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1")
  # Instrumented code makes g++ 12 see uninitialized values inside std::optional. TSan does not
  # model Asio's memory fences, which can add reports but hides none.
  add_compile_options(-fsanitize=${SPILLWAY_SANITIZE} -fno-sanitize-recover=all
                      -Wno-maybe-uninitialized -Wno-tsan)
  # As shared libraries, ASan and UBSan cannot both write to a file.
  add_link_options(-fsanitize=${SPILLWAY_SANITIZE} -static-libasan -static-libubsan)
  if(SPILLWAY_SANITIZER_LOG)
    add_library(sanitizer_options OBJECT tests/sanitizer_options.cpp)
    target_compile_definitions(sanitizer_options PRIVATE LOG_PATH="${SPILLWAY_SANITIZER_LOG}")
    link_libraries(sanitizer_options)
  endif()
endif()

# spillway_library(NAME SOURCES... [PUBLIC targets...] [PRIVATE targets...]) makes spillway::NAME.
function(spillway_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "PUBLIC;PRIVATE")
  add_library(spillway_${name} STATIC ${arg_UNPARSED_ARGUMENTS})
  add_library(spillway::${name} ALIAS spillway_${name})
  target_link_libraries(spillway_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  set_property(GLOBAL APPEND PROPERTY SPILLWAY_TARGETS spillway_${name})
endfunction()

# spillway_program(NAME SOURCES... LINK targets...) builds into bin/ and is installed.
function(spillway_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LINK")
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE ${arg_LINK})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set_property(GLOBAL APPEND PROPERTY SPILLWAY_TARGETS ${name})
  install(TARGETS ${name})
endfunction()
