find_package(Boost 1.81 CONFIG REQUIRED)

# With SQLite, `usage verify` keeps its sums on disk, so that its memory does not grow with the file.
spillway_library(cli_finance
  account.cpp billing.cpp export.cpp invoices.cpp payments.cpp reconcile.cpp report.cpp saving.cpp
  selection.cpp source.cpp statements.cpp verify.cpp verify_records.cpp
  PUBLIC spillway::cli_framework spillway::finance PRIVATE spillway::sqlite Boost::headers Threads::Threads)
