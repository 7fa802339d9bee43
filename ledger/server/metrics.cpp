#include "ledger/server/metrics.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "ledger/server/serving.hpp"

namespace spillway::ledger {
namespace {

class NotedExchange final : public http::Exchange {
 public:
  NotedExchange(std::shared_ptr<http::Exchange> inner, CallCounts::Note note)
      : inner_(std::move(inner)), note_(std::move(note)) {}

  void respond(http::Response response) override {
    note_(response.status);
    inner_->respond(std::move(response));
  }
  void upgrade(std::function<void(std::shared_ptr<http::WebSocket>)> take) override {
    note_(101);
    inner_->upgrade(std::move(take));
  }
  bool abandoned() override { return inner_->abandoned(); }

 private:
  std::shared_ptr<http::Exchange> inner_;
  CallCounts::Note note_;
};

}  // namespace

CallCounts::Note CallCounts::begin(const http::Head& head) {
  const auto all = routes();
  const auto route = std::ranges::find_if(all, [&](const Route& each) {
    return each.method == head.method && matches(each.path, head.path);
  });
  return [this, method = route == all.end() ? "other" : route->method,
          path = route == all.end() ? "other" : route->path,
          lingers = count_in(head, "wait").value_or(0) > 0,
          began = std::chrono::steady_clock::now()](int status) {
    ++calls_[{method, path, status}];
    if (lingers) return;
    const double seconds =
        std::chrono::duration<double>{std::chrono::steady_clock::now() - began}.count();
    for (std::size_t at = 0; at < bounds.size(); ++at)
      within_.at(at) += seconds <= bounds.at(at) ? 1 : 0;
    ++timed_;
    seconds_ += seconds;
  };
}

void CallCounts::add_to(metrics::Sheet& sheet) const {
  sheet.family("ledger_calls_total", "Calls that it has answered.");
  for (const auto& [kind, count] : calls_) {
    const auto& [method, route, status] = kind;
    sheet.add(count, {{"method", std::string{method}},
                      {"route", std::string{route}},
                      {"status", std::to_string(status)}});
  }
  sheet.family("ledger_call_seconds", "From a call's header to its answer, without long polls.",
               "histogram");
  for (std::size_t at = 0; at < bounds.size(); ++at)
    sheet.add(within_.at(at), {{"le", fmt::format("{}", bounds.at(at))}}, "_bucket");
  sheet.add(timed_, {{"le", "+Inf"}}, "_bucket");
  sheet.add(seconds_, {}, "_sum");
  sheet.add(timed_, {}, "_count");
}

std::shared_ptr<http::Exchange> noted(std::shared_ptr<http::Exchange> exchange,
                                      CallCounts::Note note) {
  return std::make_shared<NotedExchange>(std::move(exchange), std::move(note));
}

void add_figures(metrics::Sheet& sheet, const Figures& figures) {
  sheet.family("ledger_sites", "Sites that the admin has added.").add(figures.sites);
  sheet.family("ledger_sites_online", "Sites that call, and say that they work.")
      .add(figures.sites_online);
  sheet.family("ledger_open_jobs", "Jobs that have not ended.").add(figures.open_jobs);
  sheet.family("ledger_escrow", "What they hold, in the ledger's currency.").add(figures.escrow);
  sheet.family("ledger_unpaid", "Signed usage that no escrow has covered.").add(figures.unpaid);
  sheet.family("ledger_fees", "The balance of the market's own account.").add(figures.fees);
  sheet.family("ledger_waiting_mail", "Messages that the mail server has yet to take.")
      .add(figures.waiting_mail);
  sheet.family("ledger_reports_set_aside", "Sites' reports that it is too old to read.")
      .add(figures.set_aside);
}

void add_room(metrics::Sheet& sheet, const Room& room) {
  sheet.family("ledger_database_bytes", "The size of its database.").add(room.used_bytes);
  if (room.free_bytes)
    sheet.family("ledger_disk_free_bytes", "The room on the disk of its folder.")
        .add(*room.free_bytes);
}

}  // namespace spillway::ledger
