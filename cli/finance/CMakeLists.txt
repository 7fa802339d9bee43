# With SQLite, `usage verify` keeps its sums on disk, so that its memory does not grow with the file.
spillway_library(cli_finance
  account.cpp export.cpp reconcile.cpp report.cpp selection.cpp source.cpp statements.cpp verify.cpp
  verify_records.cpp
  PUBLIC spillway::cli_framework spillway::finance PRIVATE spillway::sqlite Threads::Threads)
