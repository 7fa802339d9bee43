spillway_test(workspace workspace_test.cpp tenant_pools_test.cpp wrapper_test.cpp LINK spillway::workspace)
