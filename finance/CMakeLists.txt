spillway_library(finance csv.cpp export.cpp focus.cpp reconcile.cpp statement_page.cpp PUBLIC spillway::core)
