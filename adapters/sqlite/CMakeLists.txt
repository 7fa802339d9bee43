find_package(SQLite3 REQUIRED)
find_package(SQLiteCpp REQUIRED)
spillway_library(sqlite backup.cpp database.cpp
  PUBLIC spillway::core PRIVATE spillway::files SQLiteCpp SQLite::SQLite3)
