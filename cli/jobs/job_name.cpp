#include "cli/jobs/job_name.hpp"

#include <fmt/core.h>

#include "core/base/text.hpp"
#include "core/job/task_number.hpp"

namespace spillway::cli {

Result<JobName> parse_job_name(std::string_view given) {
  const std::string spelled = without_task_number(given);
  const std::string_view text = spelled;
  const std::string_view id = text.substr(0, text.find('_'));
  const auto number = parse_integer(id);
  const auto task = id == text ? std::nullopt : parse_integer(text.substr(id.size() + 1));
  if (number >= 0 && (id == text || task >= 0)) return JobName{std::to_string(*number), task};
  return fail(Reason::invalid, fmt::format("{} is not a job's id", in_quotes(given)),
              "write the number that `spillway jobs` shows, or 12_7 for task 7 of job 12");
}

std::vector<JobName> names_in(const Arguments& arguments) {
  std::vector<JobName> names;
  for (const std::string& text : arguments.all("ID")) names.push_back(must(parse_job_name(text)));
  return names;
}

std::string to_string(const JobName& name) {
  return name.task ? fmt::format("{}_{}", name.id, *name.task) : name.id;
}

void describe(Json& json, NamedTask& shown) {
  json.field("id", shown.id);
  describe(json, shown.task);
}

}  // namespace spillway::cli
