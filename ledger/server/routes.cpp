#include "ledger/server/routes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "ledger/input_limits.hpp"
#include "ledger/server/serving.hpp"

namespace spillway::ledger {
namespace {

const std::string& job_id(const Visit& visit) { return visit.head.path.at(2); }

Result<Answer> health(Visit&) { return Answer{R"({"status":"ok"})"}; }
Result<Answer> info(Visit& visit) { return Answer{to_json(visit.info())}; }
Result<Answer> offers(Visit& visit) { return answer(visit.books.offers(after(visit))); }
Result<Answer> whoami(Visit& visit) { return Answer{to_json(visit.caller)}; }

Result<Answer> balance(Visit& visit) {
  return answer(visit.caller.delegation ? visit.books.allowance(visit.caller.key)
                                        : visit.books.balance(visit.viewer.name));
}

Result<Answer> add_member(Visit& visit) {
  return with_body<SignedGrant>(visit, [&](const SignedGrant& body) {
    return visit.books.add_member(visit.caller.name, body.grant);
  });
}

Result<Answer> members(Visit& visit) {
  return answer(visit.books.members(visit.caller.name, after(visit)));
}

Result<Answer> revoke_member(Visit& visit) {
  return answer(visit.books.revoke_member(visit.caller.name, visit.head.path.at(2)));
}

// For the routes that take any job of the tenant.
template <Result<Answer> (*serve)(Visit&)>
Result<Answer> in_sight(Visit& visit) {
  if (!visit.caller.delegation) return serve(visit);
  const auto seen = visit.books.job(visit.caller, job_id(visit));
  return seen ? serve(visit) : fail(seen.error());
}

Result<Answer> add_party(Visit& visit) {
  return with_body<Party>(visit, [&](const Party& party) { return visit.books.add_party(party); });
}

void open_posting(Visit& visit) {
  auto posting = body_of<Posting>(visit);
  visit.posting = posting ? Result<OpenedRequest>{std::in_place, std::move(posting->signed_request),
                                                  visit.caller.key}
                          : fail(posting.error());
}

Result<Answer> post(Visit& visit) {
  const Result<OpenedRequest>& opened = visit.posting.value();
  return opened ? answer(visit.books.post(visit.caller.name, *opened)) : fail(opened.error());
}

Result<Answer> jobs(Visit& visit) {
  if (!visit.head.query.contains("request_id")) {
    const auto limit = count_in(visit.head, "limit");
    if (!limit) return fail(limit.error());
    const std::string state = parameter(visit.head, "state");
    if (!state.empty() && state != "open" && state != "unsuccessful") {
      return fail(Reason::invalid, "the parameter 'state' cannot be " + in_quotes(state),
                  "use open or unsuccessful");
    }
    std::optional<Timestamp> since;
    if (const std::string text = parameter(visit.head, "since"); !text.empty()) {
      const auto time = parse_rfc3339(text);
      if (!time) return fail(time.error());
      since = *time;
    }
    return answer(
        visit.books.jobs(visit.viewer, {.after = after(visit),
                                        .newest_first = parameter(visit.head, "order") == "newest",
                                        .only_open = state == "open",
                                        .limit = *limit,
                                        .only_unsuccessful = state == "unsuccessful",
                                        .text = parameter(visit.head, "q"),
                                        .since = since,
                                        .parent = parameter(visit.head, "parent")}));
  }
  if (visit.caller.role != Role::tenant) {
    return fail(Reason::forbidden, "request ids belong to a tenant", "call with the tenant's key");
  }
  const auto found =
      visit.books.job_by_request_id(visit.caller.name, parameter(visit.head, "request_id"));
  if (!found) return fail(found.error());
  Page<Job> page;
  if (*found && visit.books.job(visit.caller, (*found)->id)) page.items.push_back(**found);
  return Answer{to_json(page)};
}

Result<Answer> job(Visit& visit) {
  const auto found = visit.books.job(visit.viewer, job_id(visit));
  return answer(found, found && !is_final(found->status.state) ? job_topic(found->id) : "");
}

Result<Answer> tasks(Visit& visit) {
  return answer(visit.books.tasks(visit.viewer, job_id(visit), after(visit)));
}

Result<Answer> cancel(Visit& visit) {
  return answer(visit.books.cancel(visit.caller.name, job_id(visit)));
}

template <bool on_hold>
Result<Answer> set_hold(Visit& visit) {
  return answer(visit.books.set_hold(visit.caller.name, job_id(visit), on_hold));
}

Result<TaskIndex> task_index(const Visit& visit) {
  const std::string& text = visit.head.path.at(4);
  if (const auto index = parse_integer(text)) return *index;
  return fail(Reason::not_found, fmt::format("there is no task {}", in_quotes(text)),
              "give its index");
}

Result<Answer> task(Visit& visit) {
  const auto index = task_index(visit);
  if (!index) return fail(index.error());
  const auto found = visit.books.task(visit.viewer, job_id(visit), *index);
  return answer(found,
                found && !is_final(found->status.status.state) ? job_topic(job_id(visit)) : "");
}

Result<Answer> cancel_task(Visit& visit) {
  const auto index = task_index(visit);
  if (!index) return fail(index.error());
  return answer(visit.books.cancel_task(visit.caller.name, job_id(visit), *index));
}

// A site's silence is part of the answer, since a 503 would speak of the ledger itself.
Result<Answer> send_file_call(Visit& visit) {
  const std::string& site = visit.head.path.at(2);
  if (!visit.trip) {
    const auto known = visit.books.balance(site);
    if (!known && known.error().reason != Reason::not_found) return fail(known.error());
    if (!known || known->role != Role::site) {
      return fail(Reason::not_found, fmt::format("there is no site {}", in_quotes(site)),
                  "'spillway offers' lists the sites");
    }
    // A workflow's site holds its key, and must not reach the tenant's files at another.
    if (const auto& granted = visit.caller.delegation; granted && !granted->head.empty()) {
      const auto head = visit.books.job(visit.caller, granted->head);
      if (!head) return fail(head.error());
      if (head->site != site)
        return fail(Reason::forbidden, "a workflow can reach files only at its own site");
    }
    if (visit.session && visit.session->pass.empty()) {
      return fail(Reason::forbidden, "this session may not read files",
                  "run 'spillway login' without --no-files");
    }
    auto handovers = visit.books.handovers(visit.caller.name);
    if (!handovers) return fail(handovers.error());
    visit.trip = visit.relay.send(site,
                                  {.tenant = visit.caller.name,
                                   .handovers = std::move(*handovers),
                                   .pass = visit.session ? visit.session->pass : "",
                                   .grants = visit.caller.delegation.value_or(Delegation{}).grants},
                                  std::move(visit.body));
  }
  Relay::Trip& trip = *visit.trip;
  if (trip.answer) return Answer{std::move(*trip.answer)};
  const auto silence =
      fmt::format("site '{}' {}", site, trip.fetched ? "has not answered" : "is offline");
  return Answer{refusal_parcel({Reason::unavailable, silence, "try again later"}),
                visit.relay.is_overdue(trip) ? "" : Relay::trip_topic(trip)};
}

Result<Answer> fetch_file_call(Visit& visit) {
  std::string parcel = visit.relay.fetch(visit.caller.name);
  const bool none = parcel.empty();
  return Answer{std::move(parcel), none ? Relay::site_topic(visit.caller.name) : ""};
}

Result<Answer> answer_file_call(Visit& visit) {
  visit.relay.answer(visit.caller.name, visit.head.path.at(3), std::move(visit.body));
  return Answer{};
}

Result<Answer> read_log(Visit& visit) {
  const auto task = count_in(visit.head, "task");
  if (!task) return fail(task.error());
  const auto offset = count_in(visit.head, "offset");
  if (!offset) return fail(offset.error());
  const std::string word = parameter(visit.head, "stream");
  const auto stream = word.empty() ? Stream::out : from_name<Stream>(word);
  if (!stream) {
    return fail(Reason::invalid, fmt::format("{} is not a stream", in_quotes(word)),
                "use out or err");
  }
  const auto log = visit.books.log(visit.caller.name, {job_id(visit), *task, *stream, *offset});
  if (!log) return fail(log.error());
  const bool site_answered = std::exchange(visit.site_owes_log, !log->fresh) && log->fresh;
  const bool has_news = !log->data.data.empty() || log->complete || site_answered;
  return answer(log, has_news ? "" : job_topic(job_id(visit)));
}

// For the routes of a site's daemon.
template <Result<Answer> (*serve)(Visit&), bool greets = false>
Result<Answer> by_its_daemon(Visit& visit) {
  const auto admitted =
      visit.books.admit_daemon(visit.caller.name, parameter(visit.head, "daemon"), greets);
  return admitted ? serve(visit) : fail(admitted.error());
}

Result<Answer> greet(Visit& visit) {
  visit.relay.recall(visit.caller.name);
  return answer(visit.books.greet(visit.caller.name));
}

Result<Answer> publish(Visit& visit) {
  return with_body<Offering>(visit, [&](const Offering& offering) {
    return visit.books.publish(visit.caller.name, offering);
  });
}

Features features_of(const Visit& visit) {
  const std::string list = parameter(visit.head, "features");
  const auto words = split_at(list, ',');
  return list.empty() ? Features{} : Features{words.begin(), words.end()};
}

Result<Answer> feed(Visit& visit) {
  const auto page = visit.books.feed(visit.caller.name, after(visit), features_of(visit));
  return answer(page, page && page->cursor == after(visit) ? feed_topic(visit.caller.name) : "");
}

Result<Answer> report(Visit& visit) {
  return with_body<ReportBatch>(visit, [&](const ReportBatch& batch) {
    return visit.books.report(visit.caller.name, batch);
  });
}

Result<Answer> take_back(Visit& visit) {
  return with_body<std::vector<ReturnedJob>>(
      visit, [&](const auto& jobs) { return visit.books.take_back(visit.caller.name, jobs); });
}

Result<Answer> set_aside(Visit& visit) {
  return answer(visit.books.set_aside(visit.viewer, after(visit)));
}

Result<Answer> live_grants(Visit& visit) {
  return answer(visit.books.live_grants(visit.caller.name, after(visit)));
}

Result<Answer> rotate(Visit& visit) {
  return with_body<Rotation>(
      visit, [&](const Rotation& body) { return visit.books.rotate(visit.caller.name, body); });
}

Result<Answer> records(Visit& visit) {
  const auto seq = count_in(visit.head, "after");
  if (!seq) return fail(seq.error());
  return answer(visit.books.records_after(visit.caller.name, *seq));
}

Result<Answer> statements(Visit& visit) {
  const auto seq = count_in(visit.head, "after");
  if (!seq) return fail(seq.error());
  return answer(visit.books.statements_after(visit.caller.name, *seq));
}

Result<Answer> store_logs(Visit& visit) {
  return with_body<std::vector<LogChunk>>(
      visit, [&](const auto& chunks) { return visit.books.store_logs(visit.caller.name, chunks); });
}

}  // namespace

std::span<const Route> routes() {
  using enum Role;
  static const auto table = [] {
    const std::vector everyone{admin, site, tenant, finance};
    constexpr std::size_t small = limits::small_body_bytes;
    std::vector<Route> all{
        {"GET", "/healthz", {}, 0, health},
        {"GET", "/v1/info", {}, 0, info},
        {"GET", "/v1/offers", {}, 0, offers},
        delegated(in_portal({"GET", "/v1/whoami", everyone, 0, whoami})),
        delegated(in_portal({"GET", "/v1/balance", {site, tenant, finance}, 0, balance})),
        {"POST", "/v1/parties", {admin}, small, add_party},
        {"POST", "/v1/members", {tenant}, small, add_member},
        in_portal({"GET", "/v1/members", {tenant}, 0, members}),
        {"POST", "/v1/members/{name}/revoke", {tenant}, small, revoke_member},
        {"GET", "/v1/grants", {tenant}, 0, live_grants},
        {"POST", "/v1/rotations", {tenant}, limits::rotation_body_bytes, rotate},
        {"GET", "/v1/set-aside", {admin, site, finance}, 0, set_aside},
        delegated({.method = "POST",
                   .path = "/v1/jobs",
                   .roles = {tenant},
                   .body_bytes_max = limits::posting_body_bytes,
                   .serve = post,
                   .prepare = open_posting}),
        delegated(in_portal({"GET", "/v1/jobs", everyone, 0, jobs})),
        delegated(in_portal({"GET", "/v1/jobs/{id}", everyone, 0, job})),
        delegated(in_portal({"GET", "/v1/jobs/{id}/tasks", everyone, 0, tasks})),
        delegated(in_portal({"POST", "/v1/jobs/{id}/cancel", {tenant}, small, in_sight<cancel>})),
        delegated({"POST", "/v1/jobs/{id}/hold", {tenant}, small, in_sight<set_hold<true>>}),
        delegated({"POST", "/v1/jobs/{id}/release", {tenant}, small, in_sight<set_hold<false>>}),
        delegated({"GET", "/v1/jobs/{id}/tasks/{task}", everyone, 0, task}),
        delegated(
            {"POST", "/v1/jobs/{id}/tasks/{task}/cancel", {tenant}, small, in_sight<cancel_task>}),
        delegated(in_portal({"GET", "/v1/jobs/{id}/log", {tenant}, 0, in_sight<read_log>})),
        delegated(in_portal({"POST",
                             "/v1/sites/{name}/errands",
                             {tenant},
                             limits::parcel_bytes,
                             send_file_call,
                             true})),
        {"GET", "/v1/site", {site}, 0, by_its_daemon<greet, true>},
        {"PUT", "/v1/site/offering", {site}, limits::offering_body_bytes, by_its_daemon<publish>},
        {"GET", "/v1/site/feed", {site}, 0, by_its_daemon<feed>},
        {"POST", "/v1/site/reports", {site}, limits::reports_body_bytes, by_its_daemon<report>},
        {"POST", "/v1/site/jobs", {site}, limits::returned_body_bytes, by_its_daemon<take_back>},
        {"GET", "/v1/site/records", {site}, 0, by_its_daemon<records>},
        {"GET", "/v1/site/statements", {site}, 0, by_its_daemon<statements>},
        {"POST", "/v1/site/logs", {site}, limits::logs_body_bytes, by_its_daemon<store_logs>},
        {"GET", "/v1/site/errands", {site}, 0, by_its_daemon<fetch_file_call>, true},
        {"POST",
         "/v1/site/errands/{id}",
         {site},
         limits::parcel_bytes,
         by_its_daemon<answer_file_call>,
         true},
    };
    std::ranges::move(finance_routes(), std::back_inserter(all));
    return all;
  }();
  return table;
}

Result<std::int64_t> count_in(const http::Head& head, const std::string& name) {
  const std::string text = parameter(head, name);
  const auto number = text.empty() ? 0 : parse_integer(text);
  if (number && *number >= 0) return *number;
  return fail(Reason::invalid,
              fmt::format("the parameter '{}' cannot be {}", name, in_quotes(text)),
              "give a whole number from 0 up");
}

}  // namespace spillway::ledger
