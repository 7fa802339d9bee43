spillway_library(metrics port.cpp sheet.cpp PUBLIC spillway::http_server Threads::Threads PRIVATE spillway::log)
