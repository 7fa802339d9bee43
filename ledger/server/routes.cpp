#include "ledger/server/routes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "ledger/input_limits.hpp"
#include "ledger/server/serving.hpp"

namespace spillway::ledger {
namespace {

const std::string& job_id(const ApiCall& call) { return call.head.path.at(2); }

Result<Answer> health(ApiCall&) { return Answer{R"({"status":"ok"})"}; }
Result<Answer> info(ApiCall& call) { return Answer{to_json(call.info())}; }
Result<Answer> offers(ApiCall& call) { return answer(call.books.offers(after(call))); }
Result<Answer> whoami(ApiCall& call) { return Answer{to_json(call.caller)}; }

Result<Answer> balance(ApiCall& call) {
  return answer(call.caller.delegation ? call.books.allowance(call.caller.key)
                                       : call.books.balance(call.viewer.name));
}

Result<Answer> add_member(ApiCall& call) {
  return with_body<SignedGrant>(call, [&](const SignedGrant& body) {
    return call.books.add_member(call.caller.name, body.grant);
  });
}

Result<Answer> members(ApiCall& call) {
  return answer(call.books.members(call.caller.name, after(call)));
}

Result<Answer> revoke_member(ApiCall& call) {
  return answer(call.books.revoke_member(call.caller.name, call.head.path.at(2)));
}

Result<Answer> addresses(ApiCall& call) { return answer(call.books.addresses(call.caller)); }

template <auto change>
Result<Answer> change_address(ApiCall& call) {
  return with_body<MailAddress>(call, [&](const MailAddress& body) {
    return (call.books.*change)(call.caller, body.address);
  });
}

Result<Answer> confirm_address(ApiCall& call) {
  return with_body<MailCode>(call, [&](const MailCode& body) {
    return call.books.confirm_address(call.caller, body.code);
  });
}

// For the routes that take any job of the tenant.
template <Result<Answer> (*serve)(ApiCall&)>
Result<Answer> if_visible(ApiCall& call) {
  if (!call.caller.delegation) return serve(call);
  const auto seen = call.books.job(call.caller, job_id(call));
  return seen ? serve(call) : fail(seen.error());
}

Result<Answer> add_party(ApiCall& call) {
  return with_body<Party>(call, [&](const Party& party) { return call.books.add_party(party); });
}

void open_posting(ApiCall& call) {
  auto posting = body_of<Posting>(call);
  call.posting = posting
                     ? Result<OpenedPosting>{std::in_place, std::move(*posting), call.caller.key}
                     : fail(posting.error());
}

Result<Answer> post(ApiCall& call) {
  const Result<OpenedPosting>& opened = call.posting.value();
  return opened ? answer(call.books.post(call.caller.name, *opened)) : fail(opened.error());
}

Result<Answer> jobs(ApiCall& call) {
  const auto limit = count_in(call.head, "limit");
  if (!limit) return fail(limit.error());
  const auto state = word_in(call.head, "state", {"open", "unsuccessful"});
  if (!state) return fail(state.error());
  const auto order = word_in(call.head, "order", {"newest"});
  if (!order) return fail(order.error());
  std::optional<Timestamp> since;
  if (const std::string text = parameter(call.head, "since"); !text.empty()) {
    const auto time = parse_rfc3339(text);
    if (!time) return fail(time.error());
    since = *time;
  }
  if (!call.head.query.contains("request_id")) {
    return answer(call.books.jobs(call.viewer, {.after = after(call),
                                                .newest_first = *order == "newest",
                                                .only_open = *state == "open",
                                                .limit = *limit,
                                                .only_unsuccessful = *state == "unsuccessful",
                                                .text = parameter(call.head, "q"),
                                                .since = since,
                                                .parent = parameter(call.head, "parent")}));
  }
  if (call.caller.role != Role::tenant) {
    return fail(Reason::forbidden, "request ids belong to a tenant", "call with the tenant's key");
  }
  const auto found =
      call.books.job_by_request_id(call.caller.name, parameter(call.head, "request_id"));
  if (!found) return fail(found.error());
  Page<Job> page;
  if (*found && call.books.job(call.caller, (*found)->id)) page.items.push_back(**found);
  return Answer{to_json(page)};
}

Result<Answer> job(ApiCall& call) {
  const auto found = call.books.job(call.viewer, job_id(call));
  bool lingers = found && !is_final(found->status.state);
  const auto until = word_in(call.head, "until", {"started", "answered"});
  if (!until) return fail(until.error());
  if (lingers && *until == "started") lingers = is_before_start(found->status.state);
  if (lingers && *until == "answered")
    lingers = found->amendment && found->amendment->outcome == AmendmentOutcome::proposed;
  return answer(found, lingers ? job_topic(found->id) : "");
}

Result<Answer> amend(ApiCall& call) {
  return with_body<SignedAmendment>(call, [&](const SignedAmendment& body) {
    return call.books.amend(call.caller, job_id(call), body.amendment);
  });
}

Result<Answer> posting(ApiCall& call) {
  return answer(call.books.posting_of(call.caller, job_id(call)));
}

Result<Answer> tasks(ApiCall& call) {
  const std::string word = parameter(call.head, "state");
  const auto state = from_name<JobState>(word);
  if (!state && !word.empty()) {
    return fail(Reason::invalid, "the parameter 'state' cannot be " + in_quotes(word),
                "use a job's state, such as failed");
  }
  return answer(call.books.tasks(call.viewer, job_id(call), after(call), state));
}

Result<Answer> task_counts(ApiCall& call) {
  return answer(call.books.task_counts(call.viewer, job_id(call)));
}

Result<Answer> cancel(ApiCall& call) {
  return answer(call.books.cancel(call.caller.name, job_id(call)));
}

template <bool on_hold>
Result<Answer> set_hold(ApiCall& call) {
  return answer(call.books.set_hold(call.caller.name, job_id(call), on_hold));
}

Result<TaskIndex> task_index(const ApiCall& call) {
  const std::string& text = call.head.path.at(4);
  if (const auto index = parse_integer(text)) return *index;
  return fail(Reason::not_found, fmt::format("there is no task {}", in_quotes(text)),
              "give its index");
}

Result<Answer> task(ApiCall& call) {
  const auto index = task_index(call);
  if (!index) return fail(index.error());
  const auto found = call.books.task(call.viewer, job_id(call), *index);
  return answer(found,
                found && !is_final(found->status.status.state) ? job_topic(job_id(call)) : "");
}

Result<Answer> cancel_task(ApiCall& call) {
  const auto index = task_index(call);
  if (!index) return fail(index.error());
  return answer(call.books.cancel_task(call.caller.name, job_id(call), *index));
}

// A site's silence is part of the answer, since a 503 would speak of the ledger itself.
Result<Answer> send_file_call(ApiCall& call) {
  const std::string& site = call.head.path.at(2);
  if (!call.relayed) {
    const auto known = call.books.balance(site);
    if (!known && known.error().reason != Reason::not_found) return fail(known.error());
    if (!known || known->role != Role::site) {
      return fail(Reason::not_found, fmt::format("there is no site {}", in_quotes(site)),
                  "'spillway offers' lists the sites");
    }
    // A workflow's site holds its key, and must not reach the tenant's files at another.
    if (const auto& granted = call.caller.delegation; granted && !granted->head.empty()) {
      const auto head = call.books.job(call.caller, granted->head);
      if (!head) return fail(head.error());
      if (head->site != site)
        return fail(Reason::forbidden, "a workflow can reach files only at its own site");
    }
    if (call.session && call.session->pass.empty()) {
      return fail(Reason::forbidden, "this session may not read files",
                  "run 'spillway login' without --no-files");
    }
    auto handovers = call.books.handovers(call.caller.name);
    if (!handovers) return fail(handovers.error());
    const auto credit = call.books.balance(call.caller.name);
    if (!credit) return fail(credit.error());
    call.relayed = call.relay.send(site,
                                   {.tenant = call.caller.name,
                                    .handovers = std::move(*handovers),
                                    .pass = call.session ? call.session->pass : "",
                                    .grants = call.caller.delegation.value_or(Delegation{}).grants,
                                    .is_unfunded = credit->available + credit->held <= Money{}},
                                   std::move(call.body));
  }
  Relay::RelayedCall& relayed = *call.relayed;
  if (relayed.answer) return Answer{std::move(*relayed.answer)};
  const auto silence =
      fmt::format("site '{}' {}", site, relayed.fetched ? "has not answered" : "is offline");
  return Answer{refusal_parcel({Reason::unavailable, silence, "try again later"}),
                call.relay.is_overdue(relayed) ? "" : Relay::call_topic(relayed)};
}

Result<Answer> fetch_file_call(ApiCall& call) {
  std::string parcel = call.relay.fetch(call.caller.name);
  const bool none = parcel.empty();
  return Answer{std::move(parcel), none ? Relay::site_topic(call.caller.name) : ""};
}

Result<Answer> answer_file_call(ApiCall& call) {
  call.relay.answer(call.caller.name, call.head.path.at(3), std::move(call.body));
  return Answer{};
}

Result<Answer> join_stream(ApiCall& call) {
  const auto job = call.books.job(call.caller, job_id(call));
  if (!job) return fail(job.error());
  const std::string& name = call.head.path.at(4);
  if (!call.head.wants_websocket || !is_sha256(name)) {
    return fail(Reason::invalid, "this route takes only a WebSocket, for a stream's name",
                "let any proxy before the ledger pass the headers Upgrade and Connection on");
  }
  if (is_final(job->status.state))
    return fail(Reason::conflict, fmt::format("job {} has ended", job->id));
  call.stream = {call.caller, job->id, job->tenant, name};
  return Answer{};
}

Result<Answer> read_log(ApiCall& call) {
  const auto task = count_in(call.head, "task");
  if (!task) return fail(task.error());
  const auto offset = count_in(call.head, "offset");
  if (!offset) return fail(offset.error());
  const auto stream = word_in(call.head, "stream", {"out", "err"});
  if (!stream) return fail(stream.error());
  const auto end = word_in(call.head, "end", {"1"});
  if (!end) return fail(end.error());
  const auto log = call.books.log(
      call.caller.name,
      {job_id(call), *task, *stream == "err" ? Stream::err : Stream::out, *offset, *end == "1"});
  if (!log) return fail(log.error());
  const bool site_answered = std::exchange(call.site_owes_log, !log->fresh) && log->fresh;
  const bool has_news = !log->data.data.empty() || log->complete || site_answered;
  return answer(log, has_news ? "" : job_topic(job_id(call)));
}

// For the routes of a site's daemon.
template <Result<Answer> (*serve)(ApiCall&), bool greets = false>
Result<Answer> by_its_daemon(ApiCall& call) {
  const auto admitted =
      call.books.admit_daemon(call.caller.name, parameter(call.head, "daemon"), greets);
  return admitted ? serve(call) : fail(admitted.error());
}

Result<Answer> greet(ApiCall& call) {
  call.relay.fail_fetched(call.caller.name);
  return answer(call.books.greet(call.caller.name));
}

Result<Answer> publish(ApiCall& call) {
  return with_body<Offering>(call, [&](const Offering& offering) {
    return call.books.publish(call.caller.name, offering);
  });
}

Features features_of(const ApiCall& call) {
  const std::string list = parameter(call.head, "features");
  const auto words = split_at(list, ',');
  return list.empty() ? Features{} : Features{words.begin(), words.end()};
}

Result<Answer> feed(ApiCall& call) {
  const auto page = call.books.feed(call.caller.name, after(call), features_of(call));
  return answer(page, page && page->cursor == after(call) ? feed_topic(call.caller.name) : "");
}

Result<Answer> report(ApiCall& call) {
  return with_body<ReportBatch>(
      call, [&](const ReportBatch& batch) { return call.books.report(call.caller.name, batch); });
}

Result<Answer> take_back(ApiCall& call) {
  return with_body<std::vector<ReturnedJob>>(
      call, [&](const auto& jobs) { return call.books.take_back(call.caller.name, jobs); });
}

Result<Answer> set_aside(ApiCall& call) {
  return answer(call.books.set_aside(call.viewer, after(call)));
}

Result<Answer> live_grants(ApiCall& call) {
  return answer(call.books.live_grants(call.caller.name, after(call)));
}

Result<Answer> rotate(ApiCall& call) {
  return with_body<Rotation>(
      call, [&](const Rotation& body) { return call.books.rotate(call.caller.name, body); });
}

Result<Answer> records(ApiCall& call) {
  const auto seq = count_in(call.head, "after");
  if (!seq) return fail(seq.error());
  return answer(call.books.records_after(call.caller.name, *seq));
}

Result<Answer> site_statements(ApiCall& call) {
  const auto seq = count_in(call.head, "after");
  if (!seq) return fail(seq.error());
  return answer(call.books.statements_after(call.caller.name, *seq));
}

Result<Answer> store_logs(ApiCall& call) {
  return with_body<std::vector<LogChunk>>(
      call, [&](const auto& chunks) { return call.books.store_logs(call.caller.name, chunks); });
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
        delegated({"GET", "/v1/addresses", {tenant}, 0, addresses}),
        delegated({"POST", "/v1/addresses", {tenant}, small, change_address<&Books::add_address>}),
        delegated({"POST", "/v1/addresses/confirm", {tenant}, small, confirm_address}),
        delegated({"POST",
                   "/v1/addresses/remove",
                   {tenant},
                   small,
                   change_address<&Books::remove_address>}),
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
        delegated(in_portal({"GET", "/v1/jobs/{id}/request", {tenant}, 0, posting})),
        delegated(in_portal({"GET", "/v1/jobs/{id}/task-counts", everyone, 0, task_counts})),
        delegated(in_portal({"GET", "/v1/jobs/{id}/tasks", everyone, 0, tasks})),
        delegated(in_portal({"POST", "/v1/jobs/{id}/cancel", {tenant}, small, if_visible<cancel>})),
        delegated({"POST", "/v1/jobs/{id}/hold", {tenant}, small, if_visible<set_hold<true>>}),
        delegated({"POST", "/v1/jobs/{id}/release", {tenant}, small, if_visible<set_hold<false>>}),
        delegated({"POST", "/v1/jobs/{id}/amendments", {tenant}, small, amend}),
        delegated(in_portal({"GET", "/v1/jobs/{id}/tasks/{task}", everyone, 0, task})),
        delegated({"POST",
                   "/v1/jobs/{id}/tasks/{task}/cancel",
                   {tenant},
                   small,
                   if_visible<cancel_task>}),
        delegated({"GET", "/v1/jobs/{id}/streams/{name}", {tenant, site}, 0, join_stream}),
        delegated(in_portal({"GET", "/v1/jobs/{id}/log", {tenant}, 0, if_visible<read_log>})),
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
        {"GET", "/v1/site/statements", {site}, 0, by_its_daemon<site_statements>},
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
    std::ranges::move(admin_routes(), std::back_inserter(all));
    return all;
  }();
  return table;
}

bool matches(std::string_view pattern, const std::vector<std::string>& path) {
  for (const std::string& segment : path) {
    if (pattern.empty()) return false;
    const std::string_view part = pattern.substr(1, pattern.find('/', 1) - 1);
    if (part != segment && !part.starts_with('{')) return false;
    pattern.remove_prefix(part.size() + 1);
  }
  return pattern.empty();
}

http::Response response_of(int status, const char* content_type, std::string body) {
  return {.status = status,
          .headers = {{"Content-Type", content_type},
                      {"Cache-Control", "no-store"},
                      {"X-Content-Type-Options", "nosniff"}},
          .body = std::move(body)};
}

http::Response response_of(const Problem& problem) {
  auto response =
      response_of(static_cast<int>(problem.status), "application/problem+json", to_json(problem));
  if (problem.status == 401) response.headers.emplace_back("WWW-Authenticate", "Spillway");
  return response;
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
