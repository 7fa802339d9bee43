#include "adapters/metrics/sheet.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

namespace spillway::metrics {

Sheet& Sheet::family(const std::string& name, std::string_view help, std::string_view type) {
  name_ = "spillway_" + name;
  if (type.empty()) type = name.ends_with("_total") ? "counter" : "gauge";
  text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
  return *this;
}

void Sheet::add_line(double value, const Labels& labels, std::string_view suffix) {
  std::vector<std::string> pairs;
  for (auto [name, text] : labels) {
    boost::replace_all(text, "\\", "\\\\");
    boost::replace_all(text, "\"", "\\\"");
    boost::replace_all(text, "\n", "\\n");
    pairs.push_back(fmt::format("{}=\"{}\"", name, text));
  }
  text_ += fmt::format("{}{}{} {}\n", name_, suffix,
                       pairs.empty() ? "" : fmt::format("{{{}}}", fmt::join(pairs, ",")), value);
}

}  // namespace spillway::metrics
