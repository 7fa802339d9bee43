spillway_test(sqlite migration_test.cpp storage_test.cpp LINK spillway::files spillway::sqlite)
