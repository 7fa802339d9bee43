// How a job or one of its tasks is named.
#pragma once

#include "cli/framework/connection.hpp"

namespace spillway::cli {

// "12", or "12_7" for a task of an array.
struct JobName {
  std::string id;
  std::optional<TaskIndex> task;
};
Result<JobName> parse_job_name(std::string_view given);

std::vector<JobName> names_in(const Arguments& arguments);  // The words of "ID".

std::string to_string(const JobName& name);

// Has the fields of a job that apply to a task.
struct NamedTask {
  std::string id;
  ledger::Task task;
};
void describe(Json& json, NamedTask& shown);

}  // namespace spillway::cli
