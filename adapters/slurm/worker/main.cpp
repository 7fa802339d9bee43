// spillway-worker: carries out the daemon's commands through libslurm, one at a time.
#include <fmt/core.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "adapters/slurm/calls.hpp"
#include "adapters/slurm/worker/submitter.hpp"

namespace spillway::slurm {
namespace {

template <class Argument, class Value, class Command>
void offer(Service& service, Session& session, Call<Argument, Value> call, Command command) {
  service.on(call, [&session, command](const Argument& argument) -> Result<Value> {
    if (auto begun = session.begin_command(); !begun) return fail(begun.error());
    if constexpr (std::is_same_v<Argument, Nothing>) {
      return command(session);
    } else {
      return command(session, argument);
    }
  });
}

int run(char** argv, const std::vector<std::string>& arguments) {
  if (arguments == std::vector<std::string>{"--version"}) {
    fmt::print("spillway-worker {} for Slurm {}\n", SPILLWAY_VERSION, built_for());
    return 0;
  }
  prctl(PR_SET_DUMPABLE, 0);  // A core file would hold the token.
  prctl(PR_SET_NAME, "spillway-worker");
  if (arguments.size() == 3 && arguments[0] == deputy_option) {
    serve_as_deputy(arguments[1], arguments[2]);
    return 0;
  }
  if (arguments.size() == 5 && arguments[0] == step_option) {
    const Error error = become_step(arguments[1], arguments[2], arguments[3], arguments[4]);
    fmt::print(stderr, "{}\n", error.cause);
    return 1;
  }
  if (arguments.size() < 4 || arguments[0] != serve_option) {
    fmt::print(stderr, "spillway-worker is started by the spillwayd of its own release, {}\n",
               SPILLWAY_VERSION);
    return 2;
  }
  Session session{arguments[1], arguments[2], {arguments.begin() + 4, arguments.end()}};
  const auto gpu_command = from_json<std::vector<std::string>>(arguments[3]).value();
  Submitter submitter;
  Service service;
  offer(service, session, survey_call, survey);
  offer(service, session, submit_call,
        [&](Session&, const Submission& job) { return submitter.submit(session, {job}); });
  offer(service, session, change_call,
        [&](Session&, const Change& order) { return change(session, submitter, order); });
  offer(service, session, watch_call, watch);
  offer(service, session, census_call, take_census);
  offer(service, session, accounting_call, read_accounting);
  offer(service, session, intervene_call, intervene);
  offer(service, session, probe_call, probe);
  offer(service, session, examine_call, examine);
  offer(service, session, measure_call,
        [&](Session&, const UseQuery& query) { return measure(query, gpu_command); });
  while (has_input(channel_fd, Deadline::max())) {
    // The call stays in the socket, for the new program to answer.
    if (session.token_changed()) {
      submitter.dismiss_deputy();
      return execv("/proc/self/exe", argv);
    }
    if (!service.answer_next()) break;
  }
  return 0;
}

}  // namespace
}  // namespace spillway::slurm

int main(int argc, char** argv) try {
  return spillway::slurm::run(argv, {argv + 1, argv + argc});
} catch (const std::exception& problem) {
  std::fputs(problem.what(), stderr);
  return 1;
}
