#include "adapters/slurm/worker/submitter.hpp"

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "adapters/files/environment.hpp"
#include "adapters/process/channel.hpp"
#include "adapters/process/launcher.hpp"
#include "adapters/slurm/strings.hpp"
#include "core/base/input_limits.hpp"

namespace spillway::slurm {

static void describe(Json& json, Sending& sending) {
  json.field("submission", sending.submission);
  json.sparse("purpose", sending.purpose);
  json.sparse("updated", sending.updated);
  json.sparse("excluded_nodes", sending.excluded_nodes);
}

namespace {

constexpr Call<Sending, SubmitAnswer> send_call{"send"};

Result<std::string> nodes_with_other_gpus(const Session& session,
                                          const std::vector<std::string>& types) {
  const auto nodes = session.load_nodes();
  if (!nodes) return fail(nodes.error());
  const auto is_listed = [&](const auto& gpus) {
    return std::ranges::count(types, gpus.first) > 0;
  };
  std::string names;
  for (const node_info_t& node : std::span{(*nodes)->node_array, (*nodes)->record_count}) {
    if (node.name == nullptr || std::ranges::all_of(parse_gres(text(node.gres)), is_listed))
      continue;
    names.append(names.empty() ? "" : ",").append(node.name);
  }
  return names;
}

SubmitAnswer sites_fault(Answer answer, const Error& error) {
  return {
      .answer = answer,
      .message = "the site cannot submit jobs as your Unix user; its operator's log has the cause",
      .for_operator = to_string(error)};
}

SubmitAnswer not_yet(const Error& error) { return sites_fault(Answer::later, error); }

}  // namespace

class Submitter::Deputy {
 public:
  Deputy(const std::string& token_file, const std::string& user, std::string token)
      : token_(std::move(token)), user_(user) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
    socket_ = Fd{ends[0]};
    const Fd theirs{ends[1]};
    std::vector<std::string> command{"spillway-worker", std::string{deputy_option}, token_file,
                                     user};
    std::vector<std::string> environment = tool_environment();
    environment.push_back("SLURM_JWT=" + token_);
    posix_spawn_file_actions_t actions{};
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, theirs.get(), channel_fd);
    errno = posix_spawn(&pid_, "/proc/self/exe", &actions, nullptr, pointers_to(command).data(),
                        pointers_to(environment).data());
    if (errno != 0) pid_ = 0;
    posix_spawn_file_actions_destroy(&actions);
  }
  Deputy(const Deputy&) = delete;

  ~Deputy() {
    if (pid_ == 0) return;
    kill(pid_, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
  }

  // Input between calls means that it has died.
  [[nodiscard]] bool can_serve(const std::string& user, const std::string& token) const {
    return pid_ != 0 && user == user_ && token == token_ &&
           !has_input(socket_.get(), Deadline::clock::now());
  }

  // The daemon has the deadline: it kills the worker, and the deputy dies with that.
  [[nodiscard]] Result<SubmitAnswer> send(const Sending& sending) const {
    auto sent = send_frame(socket_.get(), send_call.name, Deadline::max());
    if (sent) sent = send_frame(socket_.get(), to_json(sending), Deadline::max());
    const auto answer =
        sent ? receive_frame(socket_.get(), limits::mib, Deadline::max()) : fail(sent.error());
    auto outcome = answer ? from_json<Outcome<SubmitAnswer>>(*answer) : fail(answer.error());
    if (!outcome) {
      return fail(Reason::unavailable,
                  "the process that submits as a tenant " + outcome.error().cause + ": " +
                      libslurm_output(),
                  "check that this host can start processes");
    }
    if (outcome->error) return fail(std::move(*outcome->error));
    return std::move(*outcome->value);
  }

 private:
  std::string token_;
  std::string user_;
  Fd socket_;
  pid_t pid_ = 0;
};

Submitter::Submitter() = default;
Submitter::~Submitter() = default;

void Submitter::dismiss_deputy() { deputy_.reset(); }

Result<SubmitAnswer> Submitter::submit(Session& session, Sending sending) {
  const Submission& submission = sending.submission;
  const auto user = session.tenant(submission.user);
  if (!user) {
    if (user.error().reason == Reason::not_found) return not_yet(user.error());
    return sites_fault(Answer::refused, user.error());
  }
  if (submission.token.empty() || token_in(submission.token) != submission.token) {
    return SubmitAnswer{.answer = Answer::refused, .message = "the job has no valid token"};
  }
  if (submission.gpu_types) {
    auto nodes = nodes_with_other_gpus(session, *submission.gpu_types);
    if (!nodes) return fail(nodes.error());
    sending.excluded_nodes = std::move(*nodes);
  }

  for (const std::string& node : submission.avoided_nodes)
    sending.excluded_nodes.append(sending.excluded_nodes.empty() ? "" : ",").append(node);
  if (!session.uses_jwt()) {
    if (geteuid() == user->uid) return send(session, sending, *user);
    Result<SubmitAnswer> answer;
    const auto acted = act_as(*user, [&] { answer = send(session, sending, *user); });
    return acted ? answer : not_yet(acted.error());
  }
  auto token = session.token_of(submission.user);
  if (!token && token.error().reason == Reason::forbidden) return not_yet(token.error());
  if (!token) return fail(token.error());
  if (!deputy_ || !deputy_->can_serve(submission.user, *token)) {
    deputy_ = std::make_unique<Deputy>(session.token_file(), submission.user, std::move(*token));
  }
  return deputy_->send(sending);
}

void serve_as_deputy(const std::string& token_file, const std::string& user) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  Session session{token_file, {}, {user}, environment_variable("SLURM_JWT")};
  Service service;
  service.on(send_call, [&](const Sending& sending) -> Result<SubmitAnswer> {
    if (auto begun = session.begin_command(); !begun) return fail(begun.error());
    const auto own = session.tenant(sending.submission.user);
    return own ? send(session, sending, *own) : not_yet(own.error());
  });
  while (service.answer_next()) {
  }
}

}  // namespace spillway::slurm
