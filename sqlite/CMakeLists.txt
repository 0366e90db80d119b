# A loadable extension takes SQLite's functions from its host, so it needs only the headers.
add_library(pageio_sqlite MODULE
  cache.cpp
  connection.cpp
  database.cpp
  extension.cpp
  locks.cpp
  ownership.cpp
  reader.cpp
  refusal.cpp
  registry.cpp
  settings.cpp
  sweep.cpp)
target_link_libraries(pageio_sqlite PRIVATE pageio sqlite_prediction)
target_include_directories(pageio_sqlite SYSTEM PRIVATE ${PAGEIO_SQLITE_HEADERS})
# Its threads and fork handlers outlast any connection, so it must never be unloaded.
target_link_options(pageio_sqlite PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)

add_library(sqlite_prediction STATIC
  prediction/guesses.cpp prediction/predictor.cpp prediction/tree_page.cpp prediction/trees.cpp)
target_include_directories(sqlite_prediction PUBLIC ..)
set_target_properties(pageio_sqlite sqlite_prediction PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
