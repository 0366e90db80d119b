cmake_minimum_required(VERSION 3.25)
project(pageio VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "A buffer manager and asynchronous I/O layer for storage engines")

option(PAGEIO_BUILD_TOOLS "Build aiobench and the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(PAGEIO_STRICT "Turn on strict warnings, as errors" OFF)
if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests and the examples" ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
endif()

# These reach this directory and those below it, never a project that includes us.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(PAGEIO_STRICT)
  add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow
                      -Wold-style-cast -Woverloaded-virtual -Wimplicit-fallthrough -Wformat=2 -Werror)
endif()

add_subdirectory(src)
add_subdirectory(workers)
if(PAGEIO_BUILD_TOOLS)
  add_subdirectory(bench)
endif()
if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  enable_testing()
  add_subdirectory(docs/examples)
  add_subdirectory(test)
endif()
