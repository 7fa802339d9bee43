// What the ledger tells Prometheus.
#pragma once

#include <array>

#include "adapters/http/server.hpp"
#include "adapters/metrics/sheet.hpp"
#include "ledger/books/books.hpp"
#include "ledger/store/place.hpp"

namespace spillway::ledger {

class CallCounts {
 public:
  using Note = std::function<void(int status)>;

  // Returns what is to be called with the call's answer.
  Note begin(const http::Head& head);
  void add_to(metrics::Sheet& sheet) const;

 private:
  static constexpr std::array bounds{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05,
                                     0.1,   0.25,   0.5,   1.0,  2.5,   10.0};

  std::map<std::tuple<std::string_view, std::string_view, int>, std::int64_t>
      calls_;  // By method, route and status.
  std::array<std::int64_t, bounds.size()> within_{};
  std::int64_t timed_ = 0;
  double seconds_ = 0;
};

std::shared_ptr<http::Exchange> noted(std::shared_ptr<http::Exchange> exchange,
                                      CallCounts::Note note);

void add_figures(metrics::Sheet& sheet, const Figures& figures);
void add_room(metrics::Sheet& sheet, const Room& room);

}  // namespace spillway::ledger
