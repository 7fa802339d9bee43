#include "ledger/server/service.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "adapters/log/log.hpp"
#include "core/base/text.hpp"
#include "ledger/portal/portal.hpp"

namespace spillway::ledger {
namespace {

constexpr std::int64_t ticks_per_sweep = Seconds{1} / Service::tick_period;
constexpr Seconds trouble_log_period{30};
constexpr std::size_t writes_per_turn = 64;
constexpr std::size_t bytes_per_turn = limits::mib;

std::unexpected<http::Response> refuse(Error error) {
  return std::unexpected(response_of(problem_of(std::move(error))));
}

std::expected<const Route*, http::Response> route_for(const http::Head& head) {
  std::vector<std::string_view> methods;
  for (const Route& route : routes()) {
    if (!matches(route.path, head.path)) continue;
    if (route.method == (head.method == "HEAD" ? "GET" : head.method)) return &route;
    methods.push_back(route.method);
  }
  if (methods.empty()) {
    return refuse({Reason::not_found, fmt::format("there is no route {}", in_quotes(head.target)),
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
std::invoke_result_t<Work> without_exceptions(Work work) {
  try {
    return work();
  } catch (const std::exception& problem) {
    return fail(Reason::internal, problem.what(),
                "check the database, or restore it from a backup");
  }
}

}  // namespace

Service::Service(Books& books, const Clock& clock, http::Server& server,
                 std::int64_t calls_per_second)
    : books_(books),
      clock_(clock),
      server_(server),
      authenticator_(books, clock),
      relay_(clock, [this](std::string topic) { news_.insert(std::move(topic)); }),
      streams_(books, clock),
      throttle_(calls_per_second) {
  books_.listen({.feed_grew = [this](const std::string& site) { news_.insert(feed_topic(site)); },
                 .job_changed = [this](const std::string& job) { news_.insert(job_topic(job)); },
                 .warn_admin = [](const std::string& news) { log::warn("{}", news); }});
}

Service::~Service() { streams_.close_all(); }

void Service::turn_away() {
  for (auto& [party, queue] : std::exchange(queues_, {})) {
    for (const Pending& pending : queue) pending.exchange->respond(not_serving());
  }
  for (auto& [topic, pending] : std::exchange(long_polls_, {}))
    pending.exchange->respond(not_serving());
}

http::Response not_serving() {
  auto response = response_of(
      problem_of({Reason::unavailable, "this ledger is standing by, or cannot reach its database",
                  "try again, or name the market's other ledgers too"}));
  response.headers.emplace_back("Retry-After", "1");
  return response;
}

void Service::take_turns_soon() {
  server_.soon([this, life = std::weak_ptr{life_}] {
    if (!life.expired()) take_turns();
  });
}

http::Response Service::refusal(int status, Error error) {
  return response_of({status, std::move(error)});
}

std::expected<http::Admission, http::Response> Service::admit(http::Head head) {
  if (auto page = portal_file(head)) return std::unexpected(std::move(*page));
  auto found = route_for(head);
  if (!found) return std::unexpected(std::move(found.error()));
  const Route& route = **found;
  Identity identity;
  if (!route.roles.empty()) {
    auto checked = authenticator_.check(head);
    if (!checked) return std::unexpected(response_to(std::move(checked.error())));
    identity = std::move(*checked);
    if (identity.party.role != Role::admin) books_.note_contact(identity.party.name);
    // A runaway member must not keep its tenant from revoking it.
    const std::string throttled_as =
        identity.party.name + (identity.party.delegation ? "/members" : "");
    if (!throttle_.allows(throttled_as, clock_.ticks())) {
      auto response = refusal(429, {Reason::unavailable,
                                    fmt::format("'{}' is over the limit of {} calls a second",
                                                throttled_as, throttle_.per_second()),
                                    "call less often"});
      response.headers.emplace_back("Retry-After", "1");
      return std::unexpected(std::move(response));
    }
    if (std::ranges::count(route.roles, identity.party.role) == 0) {
      return refuse(wrong_role(route, identity.party));
    }
    if (identity.party.delegation && !route.for_members) {
      return refuse({Reason::forbidden,
                     "the key of a member or a workflow can only run jobs and move files",
                     "use the tenant's own key"});
    }
    if (identity.session && !route.for_sessions) {
      return refuse(
          {Reason::forbidden, "a session of the portal cannot do this", "use the command line"});
    }
  }
  std::string client = identity.party.name;
  auto viewer = books_.viewer_for(identity.party);
  if (!viewer) return std::unexpected(response_to(problem_of(viewer.error())));
  const auto wait = count_in(head, "wait");
  if (!wait) return refuse(wait.error());

  Pending pending{.route = &route,
                  .call = {books_, relay_, authenticator_.sessions(), [this] { return info(); },
                           std::move(identity.party), std::move(*viewer),
                           std::move(identity.session), std::move(head)},
                  .deadline = clock_.ticks() + std::min(Seconds{*wait}, limits::long_poll)};
  return http::Admission{route.body_bytes_max,
                         [this, life = std::weak_ptr{life_}, pending = std::move(pending),
                          hash = std::move(identity.body_sha256)](
                             std::string body, std::shared_ptr<http::Exchange> exchange) mutable {
                           if (life.expired()) return exchange->respond(not_serving());
                           pending.call.body = std::move(body);
                           pending.exchange = std::move(exchange);
                           if (!hash || sha256_hex(pending.call.body) == hash) {
                             arrive(std::move(pending));
                           } else {
                             respond(pending, fail(Reason::unauthenticated,
                                                   "the body is not the one that was signed"));
                           }
                         },
                         std::move(client)};
}

void Service::arrive(Pending pending) {
  if (queues_.empty()) take_turns_soon();
  queues_[pending.call.caller.name].push_back(std::move(pending));
}

// A party's turn is some writes, and one read.
void Service::take_turns() {
  std::vector<Pending> writes;
  for (auto& [party, queue] : queues_) {
    std::size_t bytes = 0;
    for (std::size_t taken = 0; !queue.empty() && taken < writes_per_turn && bytes < bytes_per_turn;
         ++taken) {
      Pending pending = std::move(queue.front());
      queue.pop_front();
      if (pending.route->method == "GET" || pending.route->relays) {
        read(std::move(pending));
        break;
      }
      bytes += pending.call.body.size();
      writes.push_back(std::move(pending));
    }
  }
  std::erase_if(queues_, [](const auto& entry) { return entry.second.empty(); });
  if (!queues_.empty()) take_turns_soon();
  wake_long_polls();  // Reading a log asks the site for it, and the relay has news too.
  if (!writes.empty()) commit(std::move(writes));
}

void Service::read(Pending pending) {
  auto answer = without_exceptions([&] { return pending.route->serve(pending.call); });
  if (answer && answer->is_partial) {
    if (!pending.exchange->abandoned()) arrive(std::move(pending));
  } else if (answer && !answer->awaits.empty() && clock_.ticks() < pending.deadline) {
    long_polls_.emplace(std::move(answer->awaits), std::move(pending));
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
                             if (each.route->prepare) each.route->prepare(each.call);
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
      answers.push_back(without_exceptions([&] {
        prepared[index].get();
        return writes[index].route->serve(writes[index].call);
      }));
    }
  });
  if (helper.valid()) helper.wait();
  if (!committed) answers.assign(writes.size(), fail(committed.error()));
  wake_long_polls();
  for (std::size_t index = 0; index < writes.size(); ++index) {
    respond(writes[index], std::move(answers[index]));
  }
}

void Service::wake_long_polls() {
  while (!news_.empty()) {
    const std::string topic = std::move(news_.extract(news_.begin()).value());
    std::vector<Pending> woken;
    while (auto node = long_polls_.extract(topic)) woken.push_back(std::move(node.mapped()));
    for (Pending& each : woken) {
      // Reading the feed for a site that has hung up would count its jobs as handed over.
      if (!each.exchange->abandoned()) read(std::move(each));
    }
  }
}

void Service::tick() {
  for (const auto& [topic, pending] : long_polls_) {
    if (pending.deadline <= clock_.ticks()) news_.insert(topic);
  }
  wake_long_polls();
  if (++ticks_ % ticks_per_sweep == 0) sweep();
}

void Service::sweep() {
  authenticator_.forget_old();
  // Serving each long poll anew lets go of those that hung up, counts a waiting site as present,
  // and keeps a site sending a log that someone waits for.
  for (const auto& entry : long_polls_) news_.insert(entry.first);
  wake_long_polls();
  const auto closed = without_exceptions([&] {
    streams_.sweep();
    return books_.sweep();
  });
  if (!closed) {
    log_trouble(closed.error());
    return;
  }
  for (const auto& [job, status] : *closed) {
    log::warn("job {} {}: {}", job, name_of(status.state), status.reason);
  }
  wake_long_polls();
}

void Service::respond(const Pending& pending, Result<Answer> answer) {
  if (const auto& end = pending.call.stream; answer && end) {
    const auto room = streams_.check_room(*end);
    if (room) {
      return pending.exchange->upgrade(
          [this, end, life = std::weak_ptr{life_}](const std::shared_ptr<http::WebSocket>& socket) {
            life.expired() ? socket->close({}) : streams_.add(*end, socket);
          });
    }
    answer = fail(room.error());
  }
  if (answer) {
    const char* type = pending.route->relays ? parcel_type : json_type;
    pending.exchange->respond(response_of(200, type, std::move(answer->body)));
    return;
  }
  if (answer.error().reason == Reason::out_of_sequence)
    log::warn("site {} is out of sequence: {}", pending.call.caller.name, answer.error().cause);
  pending.exchange->respond(response_to(problem_of(std::move(answer.error()))));
}

// For whatever the books have answered.
http::Response Service::response_to(Problem problem) {
  if (problem.status >= 500) {
    log_trouble(problem.error);
    // The cause names the ledger's own files, and the fix is for its admin.
    problem.error.cause = "the ledger cannot use its database just now";
    problem.error.fix = "try again later, and tell the ledger's admin if it lasts";
  }
  return response_of(problem);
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
          .epoch = authenticator_.epoch(),
          .uptime = authenticator_.uptime(),
          .features = books_.features()};
}

}  // namespace spillway::ledger
