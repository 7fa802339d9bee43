spillway_library(mail smtp.cpp PUBLIC spillway::core PRIVATE spillway::curl)
