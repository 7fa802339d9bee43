#include "adapters/slurm/worker/session.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "adapters/loop/loop.hpp"
#include "adapters/process/launcher.hpp"
#include "adapters/process/program.hpp"
#include "adapters/slurm/strings.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::slurm {
namespace {

constexpr const char* renew_token =
    "write a new one to the file, as from 'scontrol token lifespan=SECONDS'; no restart is needed";

// A controller that refuses our protocol does not say which is its own, so the site's tools are
// asked.
std::string versions() {
  const auto tool = run_program({"scontrol", "--version"}, tool_environment(), Seconds{5});
  const std::string said = tool && tool->passed ? one_line(tool->output) : "";
  return fmt::format(
      "this worker has libslurm {0}, which needs a controller of {1} or of the next two releases, "
      "and {2}; "
      "if they differ, build Spillway against the site's Slurm",
      built_for(), built_for().substr(0, built_for().rfind('.')),
      said.empty() ? "'slurmctld -V' shows the controller's" : "this host's scontrol is " + said);
}

Result<std::string> read_token(const std::string& path) {
  const auto file = read_file(path, limits::key_file_bytes);
  if (!file) {
    return fail(Reason::unavailable, "there is no token for Slurm: " + file.error().cause,
                renew_token);
  }
  auto jwt = jwt_in(*file);
  if (!jwt) {
    return fail(Reason::unavailable, fmt::format("{} does not hold a token", path), renew_token);
  }
  return std::move(*jwt);
}

}  // namespace

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs between commands.
Result<void> Session::begin_command() {
  if (ftruncate(STDERR_FILENO, 0) != 0) {
    return fail(Reason::internal, "the worker's output is not a file", "let spillwayd start it");
  }
  if (started_) return {};
  // libslurm would wait a minute for the file to appear.
  if (const char* conf = std::getenv("SLURM_CONF"); conf != nullptr && access(conf, R_OK) != 0) {
    return fail(Reason::unavailable, fmt::format("cannot read {}: {}", conf, errno_text()),
                "name the site's slurm.conf as conf under [slurm], or in SLURM_CONF");
  }
  if (uses_jwt()) {
    auto token = token_.empty() ? read_token(token_file_) : token_;
    if (!token) return fail(token.error());
    token_ = std::move(*token);
    setenv("SLURM_JWT", token_.c_str(), 1);
  }
  setenv("SLURM_BITSTR_LEN", "0", 1);  // Else a long list of an array's tasks is cut short.
  slurm_init(nullptr);
  started_ = true;
  return {};
}
std::vector<std::string> tool_environment() {
  std::vector<std::string> environment{"PATH=/usr/local/bin:/usr/bin:/bin:" SPILLWAY_SLURM_BIN};
  for (const char* name : {"SLURM_CONF", "SLURM_CONF_SERVER"}) {
    if (const char* value = std::getenv(name))
      environment.push_back(fmt::format("{}={}", name, value));
  }
  return environment;
}
// NOLINTEND(concurrency-mt-unsafe)

std::optional<Timestamp> Session::token_expiry() const { return expiry_of(token_); }

std::map<uid_t, std::string> Session::by_uid(const std::vector<std::string>& names) {
  constexpr Millis time_for_asking{200};
  const Ticks deadline = SystemClock{}.ticks() + time_for_asking;
  for (std::size_t asked = 0; asked < names.size() && SystemClock{}.ticks() < deadline; ++asked) {
    const std::string& name = names[next_look_up_++ % names.size()];
    if (uids_.contains(name)) continue;
    if (const auto user = tenant(name)) uids_[name] = user->uid;
  }
  std::map<uid_t, std::string> found;
  for (const std::string& name : names) {
    if (const auto known = uids_.find(name); known != uids_.end()) found[known->second] = name;
  }
  return found;
}

bool Session::token_changed() const {
  return started_ && uses_jwt() && read_token(token_file_) != token_;
}

Result<std::string> Session::token_of(const std::string& user) {
  constexpr Seconds lifespan{600};
  const std::string path = tenant_tokens_ + "/" + user;
  if (has_tenant_tokens() && access(path.c_str(), F_OK) == 0) {
    auto token = read_token(path);
    const auto expiry = token ? expiry_of(*token) : std::nullopt;
    if (token && (!expiry || *expiry > SystemClock{}.now())) return token;
    return fail(Reason::forbidden, fmt::format("{} holds no valid token", path), renew_token);
  }
  const Ticks now = SystemClock{}.ticks();
  if (const auto made = made_tokens_.find(user);
      made != made_tokens_.end() && now - made->second.second < lifespan / 2) {
    return made->second.first;
  }
  if (void* made = slurm_fetch_token(std::string{user}.data(), lifespan.count())) {
    made_tokens_[user] = {static_cast<const char*>(made), now};
    slurm_xfree(&made);
    return made_tokens_[user].first;
  }
  // Slurm does not say why, so see whether it answers at all.
  if (const auto conf = load_conf(); !conf) return fail(conf.error());
  if (geteuid() != 0) return token_;  // An ordinary user's daemon serves only that user.
  return fail(
      Reason::forbidden,
      fmt::format("Slurm makes no token for the user {}, whose jobs must be submitted with "
                  "one of its own",
                  in_quotes(user)),
      "give Slurm a jwt_key and this daemon the token of root or SlurmUser, or keep a token "
      "for each tenant's user in [slurm] tenant_tokens");
}

Result<UnixUser> Session::tenant(const std::string& name) const {
  if (std::ranges::find(users_, name) == users_.end()) {
    return fail(Reason::forbidden, fmt::format("the Unix user {} is no tenant's", in_quotes(name)),
                "add the tenant to the configuration and reload it");
  }
  return find_tenant_user(name);
}

std::string Session::name_of(uid_t uid) {
  if (const auto known = names_.find(uid); known != names_.end()) return known->second;
  const auto user = find_user(uid);
  if (!user) return {};
  if (std::ranges::find(users_, user->name) != users_.end()) return names_[uid] = user->name;
  // A directory may know one uid by several names.
  const auto alias = std::ranges::find_if(users_, [&](const std::string& name) {
    const auto other = find_user(name);
    return other && other->uid == uid;
  });
  return names_[uid] = alias == users_.end() ? user->name : *alias;
}

std::string Session::fix_for(int code, const std::string& detail) const {
  if (detail.contains("Munge")) return "check that munged runs here, with the cluster's key";
  if (code == SLURMCTLD_COMMUNICATIONS_CONNECTION_ERROR) {
    return "check that slurmctld runs where slurm.conf says";
  }
  if (code == SLURM_PROTOCOL_SOCKET_IMPL_TIMEOUT) return "check whether Slurm is overloaded";
  if (code == ECONNREFUSED || code == ESLURM_DB_CONNECTION) {
    return "check that slurmdbd and its database run";
  }
  // Slurm hangs up without a word on a client that it cannot authenticate or understand.
  return fmt::format("check that Slurm runs and accepts {}, and compare versions: {}",
                     uses_jwt() ? "the token in " + token_file_ : "this host's munge key",
                     versions());
}

std::unexpected<Error> Session::failure(std::string_view doing) const {
  const int code = errno;
  if (const auto expiry = expiry_of(token_); expiry && *expiry <= SystemClock{}.now()) {
    return fail(Reason::unavailable,
                fmt::format("cannot {}: the token in {} expired at {}", doing, token_file_,
                            to_rfc3339(*expiry)),
                renew_token);
  }
  const std::string detail = libslurm_output();
  return fail(Reason::unavailable,
              fmt::format("cannot {}: {}{}", doing, slurm_strerror(code),
                          detail.empty() ? "" : " (" + detail + ")"),
              fix_for(code, detail));
}

Result<Conf> Session::load_conf() const {
  slurm_conf_t* conf = nullptr;
  if (slurm_load_ctl_conf(0, &conf) != SLURM_SUCCESS || conf == nullptr) {
    return failure("read Slurm's settings");
  }
  return Conf{conf};
}

Result<Partitions> Session::load_partitions() const {
  partition_info_msg_t* answer = nullptr;
  if (slurm_load_partitions(0, &answer, SHOW_ALL | SHOW_LOCAL) != SLURM_SUCCESS ||
      answer == nullptr)
    return failure("list Slurm's partitions");
  return Partitions{answer};
}

Result<Reservations> Session::load_reservations() const {
  reserve_info_msg_t* answer = nullptr;
  if (slurm_load_reservations(0, &answer) != SLURM_SUCCESS || answer == nullptr)
    return failure("list Slurm's reservations");
  return Reservations{answer};
}

Result<Nodes> Session::load_nodes() const {
  node_info_msg_t* nodes = nullptr;
  if (slurm_load_node(0, &nodes, SHOW_ALL | SHOW_DETAIL | SHOW_LOCAL) != SLURM_SUCCESS ||
      nodes == nullptr) {
    return failure("list Slurm's nodes");
  }
  return Nodes{nodes};
}

std::string libslurm_output() { return one_line(tail_of(STDERR_FILENO)); }

std::string built_for() {
  return fmt::format("{}.{:02}.{}", SLURM_VERSION_MAJOR(SLURM_VERSION_NUMBER),
                     SLURM_VERSION_MINOR(SLURM_VERSION_NUMBER),
                     SLURM_VERSION_MICRO(SLURM_VERSION_NUMBER));
}

bool has_accounting(const slurm_conf_t& conf) {
  return text(conf.accounting_storage_type).ends_with("slurmdbd");
}

}  // namespace spillway::slurm
