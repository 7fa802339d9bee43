spillway_test(process process_test.cpp LINK spillway::process)
