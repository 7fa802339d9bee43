#include "ledger/books/mail/job_mail.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "ledger/books/mail/addresses.hpp"
#include "ledger/books/mail/outbox.hpp"

namespace spillway::ledger {
namespace {

bool wants(const MailWish& wish, MailEvent event) {
  return std::ranges::count(wish.events, event) > 0;
}

bool wants_end(const MailWish& wish, const Status& status) {
  const bool has_failed =
      status.state != JobState::completed && status.reason_code != ReasonCode::cancelled_by_tenant;
  return wants(wish, MailEvent::end) || (has_failed && wants(wish, MailEvent::fail)) ||
         (status.state == JobState::timeout && wants(wish, MailEvent::time_limit)) ||
         (status.reason_code == ReasonCode::dependency_failed &&
          wants(wish, MailEvent::invalid_depend));
}

// An array's own state is only that of its first task that did not complete.
bool wants_end(BooksState& books, const JobRow& job, const MailWish& wish) {
  bool wanted = wants_end(wish, job.status);
  if (wanted || !job.is_array || job.status.state == JobState::completed) return wanted;
  for (auto rows = books.store.query(
           "SELECT status FROM tasks WHERE job = $1 AND is_final = 1 ORDER BY task", job.id);
       !wanted && rows.next();)
    wanted = wants_end(wish, stored<Status>(rows.text(0)));
  return wanted;
}

std::string body_about(BooksState& books, const JobRow& job, const Terms& terms) {
  std::string body;
  const auto add = [&](std::string_view label, std::string_view value) {
    if (!value.empty()) body += fmt::format("{:<11}{}\n", label, printable(value));
  };
  const Status& status = job.status;
  add("Job", std::to_string(job.id));
  add("Name", terms.name);
  add("Project", terms.project);
  add("Site", job.site);
  add("State", name_of(status.state));
  add("Reason", status.reason);
  if (status.exit_code) add("Exit code", std::to_string(*status.exit_code));
  if (status.started_at) add("Started", to_rfc3339(*status.started_at));
  if (status.ended_at) add("Ended", to_rfc3339(*status.ended_at));
  if (is_final(status.state))
    add("Cost", to_string(job.paid.value_or(Money{})) + " " + books.settings.currency);
  return body + fmt::format("\nFor more, run: spillway show {}\n", job.id);
}

void tell(BooksState& books, const JobRow& job, const MailWish& wish, std::string_view news) {
  const Terms terms = terms_of(books, job.id);
  const std::string subject =
      fmt::format("Spillway job {} {}: {}", job.id, news, printable(terms.name));
  for (const std::string& address : confirmed_addresses(books, job.tenant, job.member)) {
    if (wish.addresses.empty() || std::ranges::count(wish.addresses, address, lower_case) > 0)
      add_message(books, address, subject, body_about(books, job, terms));
  }
}

}  // namespace

void add_mail_wish(BooksState& books, std::int64_t job, const MailWish& wish) {
  books.store.run("INSERT INTO mail_wishes (job, wish) VALUES ($1, $2)", job, to_json(wish));
}

std::optional<MailWish> mail_wish_of(BooksState& books, std::int64_t job) {
  auto row = books.store.query("SELECT wish FROM mail_wishes WHERE job = $1", job);
  return row.next() ? std::optional{stored<MailWish>(row.text(0))} : std::nullopt;
}

void mail_news_of(BooksState& books, const JobRow& job) {
  const Status& status = job.status;
  const bool has_ended = is_final(status.state);
  if (!books.settings.sends_mail || (!job.started && !has_ended)) return;
  const auto wish = mail_wish_of(books, job.id);
  if (!wish) return;
  if (job.started && wants(*wish, MailEvent::begin) &&
      books.store.integer(
          "UPDATE mail_wishes SET told_begin = 1 WHERE job = $1 AND told_begin = 0 RETURNING job",
          job.id))
    tell(books, job, *wish, "began");
  const bool is_requeued = !has_ended && is_one_of(status.reason_code, ReasonCode::requeued,
                                                   ReasonCode::preempted, ReasonCode::node_failure);
  if (is_requeued && wants(*wish, MailEvent::requeue) &&
      books.store.integer(
          "UPDATE mail_wishes SET told_requeue = 1 WHERE job = $1 AND told_requeue = 0"
          " RETURNING job",
          job.id))
    tell(books, job, *wish, "was requeued");
  if (has_ended && wants_end(books, job, *wish))
    tell(books, job, *wish, fmt::format("ended as {}", name_of(status.state)));
}

}  // namespace spillway::ledger
