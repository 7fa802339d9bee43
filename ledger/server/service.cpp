#include "ledger/server/service.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "adapters/log/log.hpp"
#include "core/base/text.hpp"
#include "ledger/portal/portal.hpp"

namespace spillway::ledger {
namespace {

constexpr Millis tick_period{250};  // How exactly a long poll keeps its deadline.
constexpr Seconds sweep_period{1};
constexpr Seconds trouble_log_period{30};
constexpr std::size_t writes_per_turn = 64;
constexpr std::size_t bytes_per_turn = limits::mib;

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

std::unexpected<http::Response> turn_away(Error error) {
  return std::unexpected(response_of(problem_of(std::move(error))));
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

std::expected<const Route*, http::Response> route_for(const http::Head& head) {
  std::vector<std::string_view> methods;
  for (const Route& route : routes()) {
    if (!matches(route.path, head.path)) continue;
    if (route.method == (head.method == "HEAD" ? "GET" : head.method)) return &route;
    methods.push_back(route.method);
  }
  if (methods.empty()) {
    return turn_away({Reason::not_found,
                      fmt::format("there is no route {}", in_quotes(head.target)),
                      "check the ledger's URL; the API is under /v1"});
  }
  const std::string allowed = fmt::format("{}", fmt::join(methods, ", "));
  auto response = response_of(
      {405,
       {Reason::invalid, "this route has no method " + in_quotes(head.method), "use " + allowed}});
  response.headers.emplace_back("Allow", allowed);
  return std::unexpected(std::move(response));
}

Error wrong_role(const Route& route, const Party& caller) {
  std::vector<std::string_view> roles;
  roles.reserve(route.roles.size());
  for (const Role role : route.roles) roles.push_back(name_of(role));
  return {Reason::forbidden,
          fmt::format("{} {} is not for the {} key of '{}'", route.method, route.path,
                      name_of(caller.role), caller.name),
          fmt::format("call with the {} key", fmt::join(roles, " or "))};
}

// One damaged row must not take the market down.
template <class Work>
std::invoke_result_t<Work> contained(Work work) {
  try {
    return work();
  } catch (const std::exception& problem) {
    return fail(Reason::internal, problem.what(), "tell the ledger's operator");
  }
}

}  // namespace

Service::Service(Books& books, const Clock& clock, http::Server& server,
                 std::int64_t calls_per_second)
    : books_(books),
      clock_(clock),
      server_(server),
      gate_(books, clock),
      relay_(clock, [this](std::string topic) { news_.insert(std::move(topic)); }),
      throttle_(calls_per_second) {
  books_.listen({.feed_grew = [this](const std::string& site) { news_.insert(feed_topic(site)); },
                 .job_changed = [this](const std::string& job) { news_.insert(job_topic(job)); },
                 .noteworthy = [](const std::string& news) { log::warn("{}", news); }});
  server_.every(tick_period, [this] { tick(); });
  server_.every(sweep_period, [this] { sweep(); });
}

http::Response Service::refusal(int status, Error error) {
  return response_of({status, std::move(error)});
}

std::expected<http::Admission, http::Response> Service::admit(http::Head head) {
  if (auto page = portal_file(head)) return std::unexpected(std::move(*page));
  auto found = route_for(head);
  if (!found) return std::unexpected(std::move(found.error()));
  const Route& route = **found;
  Pass pass;
  if (!route.roles.empty()) {
    auto checked = gate_.check(head);
    if (!checked) return std::unexpected(response_of(checked.error()));
    pass = std::move(*checked);
    // A runaway member must not keep its tenant from revoking it.
    const std::string spender = pass.party.name + (pass.party.delegation ? "/members" : "");
    if (!throttle_.allows(spender, clock_.ticks())) {
      auto response = refusal(429, {Reason::unavailable,
                                    fmt::format("'{}' is over the limit of {} calls a second",
                                                spender, throttle_.per_second()),
                                    "call less often"});
      response.headers.emplace_back("Retry-After", "1");
      return std::unexpected(std::move(response));
    }
    if (std::ranges::count(route.roles, pass.party.role) == 0) {
      return turn_away(wrong_role(route, pass.party));
    }
    if (pass.party.delegation && !route.for_members) {
      return turn_away({Reason::forbidden,
                        "the key of a member or a workflow can only run jobs and move files",
                        "use the tenant's own key"});
    }
    if (pass.session && !route.for_sessions) {
      return turn_away(
          {Reason::forbidden, "a session of the portal cannot do this", "use the command line"});
    }
  }
  std::string client = pass.party.name;
  auto viewer = books_.viewer_for(pass.party);
  if (!viewer) return turn_away(viewer.error());
  const auto wait = count_in(head, "wait");
  if (!wait) return turn_away(wait.error());

  Pending pending{
      .route = &route,
      .visit = {books_, relay_, gate_.sessions(), [this] { return info(); }, std::move(pass.party),
                std::move(*viewer), std::move(pass.session), std::move(head)},
      .deadline = clock_.ticks() + std::min(Seconds{*wait}, limits::long_poll)};
  return http::Admission{route.body_bytes_max,
                         [this, pending = std::move(pending), hash = std::move(pass.body_sha256)](
                             std::string body, std::shared_ptr<http::Exchange> exchange) mutable {
                           pending.visit.body = std::move(body);
                           pending.exchange = std::move(exchange);
                           if (!hash || sha256_hex(pending.visit.body) == hash) {
                             arrive(std::move(pending));
                           } else {
                             respond(pending, fail(Reason::unauthenticated,
                                                   "the body is not the one that was signed"));
                           }
                         },
                         std::move(client)};
}

void Service::arrive(Pending pending) {
  if (lines_.empty()) server_.soon([this] { take_turns(); });
  lines_[pending.visit.caller.name].push_back(std::move(pending));
}

// A party's turn is some writes, and one read.
void Service::take_turns() {
  std::vector<Pending> writes;
  for (auto& [party, line] : lines_) {
    std::size_t bytes = 0;
    for (std::size_t taken = 0; !line.empty() && taken < writes_per_turn && bytes < bytes_per_turn;
         ++taken) {
      Pending pending = std::move(line.front());
      line.pop_front();
      if (pending.route->method == "GET" || pending.route->relays) {
        read(std::move(pending));
        break;
      }
      bytes += pending.visit.body.size();
      writes.push_back(std::move(pending));
    }
  }
  std::erase_if(lines_, [](const auto& entry) { return entry.second.empty(); });
  if (!lines_.empty()) server_.soon([this] { take_turns(); });
  wake_parked();  // Reading a log asks the site for it, and the relay has news too.
  if (!writes.empty()) commit(std::move(writes));
}

void Service::read(Pending pending) {
  auto answer = contained([&] { return pending.route->serve(pending.visit); });
  if (answer && !answer->awaits.empty() && clock_.ticks() < pending.deadline) {
    parked_.emplace(std::move(answer->awaits), std::move(pending));
  } else {
    respond(pending, std::move(answer));
  }
}

void Service::commit(std::vector<Pending> writes) {
  std::vector<std::packaged_task<void()>> preparations;
  std::vector<std::future<void>> prepared;
  prepared.reserve(writes.size());
  for (Pending& each : writes) {
    prepared.push_back(preparations
                           .emplace_back([&each] {
                             if (each.route->prepare) each.route->prepare(each.visit);
                           })
                           .get_future());
  }
  // Another core checks the later signatures while this one books the earlier jobs.
  const auto prepare_all = [&] {
    for (auto& preparation : preparations) preparation();
  };
  std::future<void> helper;
  if (std::ranges::count_if(writes, [](const Pending& each) { return each.route->prepare; }) > 1) {
    helper = std::async(std::launch::async, prepare_all);
  } else {
    prepare_all();
  }

  std::vector<Result<Answer>> answers;
  const auto committed = books_.together([&] {
    for (std::size_t index = 0; index < writes.size(); ++index) {
      answers.push_back(contained([&] {
        prepared[index].get();
        return writes[index].route->serve(writes[index].visit);
      }));
    }
  });
  if (helper.valid()) helper.wait();
  if (!committed) answers.assign(writes.size(), fail(committed.error()));
  wake_parked();
  for (std::size_t index = 0; index < writes.size(); ++index) {
    respond(writes[index], std::move(answers[index]));
  }
}

void Service::wake_parked() {
  while (!news_.empty()) {
    const std::string topic = std::move(news_.extract(news_.begin()).value());
    std::vector<Pending> woken;
    while (auto node = parked_.extract(topic)) woken.push_back(std::move(node.mapped()));
    for (Pending& each : woken) {
      // Reading the feed for a site that has hung up would count its jobs as handed over.
      if (!each.exchange->abandoned()) read(std::move(each));
    }
  }
}

void Service::tick() {
  for (const auto& [topic, pending] : parked_) {
    if (pending.deadline <= clock_.ticks()) news_.insert(topic);
  }
  wake_parked();
}

void Service::sweep() {
  gate_.forget_old();
  // Serving each long poll anew lets go of those that hung up, counts a waiting site as present,
  // and keeps a site sending a log that someone waits for.
  for (const auto& entry : parked_) news_.insert(entry.first);
  wake_parked();
  const auto closed = contained([&] { return books_.sweep(); });
  if (!closed) {
    log_trouble(closed.error());
    return;
  }
  for (const auto& [job, status] : *closed) {
    log::warn("job {} {}: {}", job, name_of(status.state), status.reason);
  }
  wake_parked();
}

void Service::respond(const Pending& pending, Result<Answer> answer) {
  if (answer) {
    const char* type = pending.route->relays ? parcel_type : json_type;
    pending.exchange->respond(response_of(200, type, std::move(answer->body)));
    return;
  }
  Problem problem = problem_of(std::move(answer.error()));
  if (problem.status >= 500) {
    log_trouble(problem.error);
    // The cause names the ledger's own files, and the fix is for its operator.
    problem.error.cause = "the ledger cannot use its database just now";
    problem.error.fix = "try again later; the ledger's log has the cause, such as a full disk";
  } else if (problem.error.reason == Reason::out_of_sequence) {
    log::warn("site {} is out of sequence: {}", pending.visit.caller.name, problem.error.cause);
  }
  pending.exchange->respond(response_of(problem));
}

void Service::log_trouble(const Error& error) {
  if (trouble_logged_at_ && clock_.ticks() - *trouble_logged_at_ < trouble_log_period) return;
  trouble_logged_at_ = clock_.ticks();
  log::error("{}", to_string(error));
}

Info Service::info() const {
  return {.id = books_.id(),
          .currency = books_.currency(),
          .version = SPILLWAY_VERSION,
          .now = clock_.now(),
          .epoch = gate_.epoch(),
          .uptime = gate_.uptime(),
          .features = own_features()};
}

}  // namespace spillway::ledger
