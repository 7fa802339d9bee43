// Figures in Prometheus's text format.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace spillway::metrics {

using Labels = std::vector<std::pair<std::string_view, std::string>>;

class Sheet {
 public:
  // Without a type it is a counter if its name ends in _total, and else a gauge.
  Sheet& family(const std::string& name, std::string_view help, std::string_view type = {});

  template <class Number>
  void add(Number value, const Labels& labels = {}, std::string_view suffix = {}) {
    add_line(static_cast<double>(value), labels, suffix);
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  void add_line(double value, const Labels& labels, std::string_view suffix);

  std::string name_;
  std::string text_;
};

}  // namespace spillway::metrics
