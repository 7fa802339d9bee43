spillway_test(workspace workspace_test.cpp wrapper_test.cpp LINK spillway::workspace)
