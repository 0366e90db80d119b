# A project of its own, which `./run full` builds in each of these ways.
cmake_minimum_required(VERSION 3.25)
project(engine CXX)

if(PAGEIO_FOLDER)
  add_subdirectory(${PAGEIO_FOLDER} pageio)
elseif(PAGEIO_URL)
  include(FetchContent)
  FetchContent_Declare(pageio GIT_REPOSITORY ${PAGEIO_URL} GIT_TAG main)
  FetchContent_MakeAvailable(pageio)
else()
  find_package(pageio 0.3 REQUIRED)
endif()

add_executable(engine engine.cpp)
target_link_libraries(engine PRIVATE pageio::pageio)

# To ship the engine, put the worker beside it.
install(TARGETS engine)
install(PROGRAMS $<TARGET_FILE:pageio::worker> TYPE BIN)
