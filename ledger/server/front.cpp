#include "ledger/server/front.hpp"

#include "adapters/log/log.hpp"
#include "ledger/server/mail_sender.hpp"
#include "ledger/server/service.hpp"

namespace spillway::ledger {

struct Front::Term {
  Term(Books its_books, Front& front)
      : books(std::move(its_books)),
        service(books, front.clock_, front.server_, front.options_.calls_per_second),
        mail(books, front.clock_, front.options_.mail) {}

  Books books;
  Service service;
  MailSender mail;
};

Front::Front(Place& place, const Clock& clock, http::Server& server, Options options)
    : place_(place), clock_(clock), server_(server), options_(std::move(options)) {}

Front::~Front() = default;

Result<Books> Front::open_books() {
  const auto store = place_.take();
  if (!store) return fail(store.error());
  auto books = Books::open(**store, clock_, options_.settings);
  if (!books) place_.leave();
  return books;
}

Result<void> Front::start() {
  auto books = open_books();
  if (!books && books.error().reason != Reason::unavailable) return fail(books.error());
  begin(std::move(books));
  server_.every(Service::tick_period, [this] { tick(); });
  return {};
}

void Front::begin(Result<Books> books) {
  if (!books) {
    if (const std::string why = to_string(books.error()); std::exchange(obstacle_, why) != why)
      log::warn("standing by on {}: {}", server_.url(), why);
    return;
  }
  obstacle_.clear();
  ++terms_;
  term_ = std::make_unique<Term>(std::move(*books), *this);
  log::info("ledger {} in {} is listening on {}", term_->books.id(), term_->books.currency(),
            server_.url());
  if (const std::string durability = place_.durability(); !durability.empty())
    log::info("{}", durability);
}

void Front::tick() {
  if (opening_.valid()) {
    if (opening_.wait_for(Seconds{}) == std::future_status::ready) begin(opening_.get());
  } else if (!term_) {
    opening_ = std::async(std::launch::async, [this] { return open_books(); });
  } else if (const auto kept = place_.keep(); !kept) {
    log::error("no longer serving: {}", to_string(kept.error()));
    term_->service.turn_away();
    term_.reset();
    place_.leave();
  } else {
    term_->service.tick();
    if (options_.settings.sends_mail) term_->mail.tick();
  }
}

std::expected<http::Admission, http::Response> Front::admit(http::Head head) {
  const auto note = calls_.begin(head);
  auto admission = term_ ? term_->service.admit(std::move(head)) : std::unexpected(not_serving());
  if (!admission) {
    note(admission.error().status);
    return admission;
  }
  admission->handle = [note, handle = std::move(admission->handle)](
                          std::string body, std::shared_ptr<http::Exchange> exchange) {
    handle(std::move(body), noted(std::move(exchange), note));
  };
  return admission;
}

http::Response Front::refusal(int status, Error error) {
  return response_of({status, std::move(error)});
}

std::string Front::metrics() {
  metrics::Sheet sheet;
  sheet.family("ledger_info", "The ledger's release.").add(1, {{"version", SPILLWAY_VERSION}});
  sheet.family("ledger_serving", "0 while it stands by, or cannot reach its database.")
      .add(term_ != nullptr);
  sheet.family("ledger_takeovers_total", "Times that it has begun to serve.").add(terms_);
  calls_.add_to(sheet);
  if (!term_) return sheet.text();
  if (const auto figures = term_->books.figures()) add_figures(sheet, *figures);
  if (const auto room = place_.room()) add_room(sheet, *room);
  return sheet.text();
}

}  // namespace spillway::ledger
