#include "cli/jobs/posted_request.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "cli/framework/retry.hpp"
#include "cli/framework/wording.hpp"
#include "core/base/text.hpp"
#include "core/request/amendment.hpp"
#include "core/request/grant.hpp"

namespace spillway::cli {
namespace {

// One word to a shell.
std::string word_of(std::string_view text) {
  const auto is_plain = [](char each) {
    return std::isalnum(static_cast<unsigned char>(each)) != 0 ||
           std::string_view{"%+,-./:=@_"}.contains(each);
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string{text};
  std::string word = "'";
  for (const char each : text) word += each == '\'' ? R"('\'')" : std::string{each};
  return word + "'";
}

std::string options_of(const PostedRequest& posted) {
  const JobRequest& request = posted.request;
  const JobSpec& spec = request.spec;
  std::vector<std::string> options;
  const auto add = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) options.push_back(fmt::format("--{}={}", name, word_of(value)));
  };
  add("job-name", spec.name);
  add("site", request.site);
  add("partition", spec.partition);
  add("class", spec.priority_class);
  add("project", spec.project);
  const std::string sizes =
      as_options(spec.resources, spec.array) + " " + as_options(spec.conditions);
  for (const std::string_view option : split_at(trimmed(sizes), ' '))
    options.push_back(word_of(option));
  add("chdir", spec.site_folder + spec.folder);
  add("input", spec.input);
  add("output", spec.output);
  add("error", spec.error);
  add("open-mode", spec.append ? "append" : "");
  if (spec.requeue) options.emplace_back("--requeue");
  add("signal", as_option(spec.signal));
  const Container container = spec.container.value_or(Container{});
  add("image", container.image);
  add("workdir", container.workdir);
  if (container.runs == Runs::entrypoint) options.emplace_back("--entrypoint");
  std::vector<std::string> variables;
  variables.reserve(spec.environment.size());
  for (const auto& [name, value] : spec.environment) {
    if (name != script_path_variable) variables.push_back(fmt::format("{}={}", name, value));
  }
  add("export", fmt::to_string(fmt::join(variables, ",")));
  for (const auto& secret : spec.secrets) add("secret", secret.first);
  const MailWish mail = posted.mail.value_or(MailWish{});
  std::vector<std::string_view> events;
  std::ranges::transform(mail.events, std::back_inserter(events), name_of<MailEvent>);
  add("mail-type", fmt::to_string(fmt::join(events, ",")));
  add("mail-user", fmt::to_string(fmt::join(mail.addresses, ",")));
  if (spec.workflow) options.emplace_back("--workflow");
  if (request.move) add("move-after", fmt::format("{}s", request.move->after.count()));
  if (spec.runs) {
    add("runs", std::to_string(*spec.runs));
  } else {
    add(spec.max_cost ? "max-cost" : "ceiling", to_string(spec.max_cost.value_or(request.ceiling)));
  }
  return fmt::to_string(fmt::join(options, " "));
}

}  // namespace

PostedRequest posted_request_of(ledger::Client& client, const ledger::Job& job) {
  Retry retry = Retry::brief();  // NOLINT(misc-const-correctness): calling it changes it
  if (!supports(must(retry([&] { return client.info(); })).features, Feature::reruns)) {
    throw Failure{Reason::not_offered, "this ledger does not give a job's script back",
                  "ask its admin to upgrade Spillway"};
  }
  ledger::Posting posting = must(retry([&] { return client.posting_of(job.id); }));
  if (digest_of(posting.signed_request) != job.request) {
    throw Failure{Reason::conflict,
                  fmt::format("the ledger gave another request than job {}'s", job.id),
                  "try again, as the job may just have moved"};
  }
  JobRequest request = must(peek_request(posting.signed_request));
  if (!posting.amendment.empty()) {
    const Amendment terms = must(open_amendment(posting.amendment)).terms;
    if (terms.request != job.request)
      throw Failure{Reason::conflict, "the ledger gave an amendment of another job"};
    request = amended(std::move(request), terms);
  }
  return {std::move(posting.signed_request), std::move(request), std::move(posting.mail),
          std::move(posting.amendment)};
}

void check_signers(const PostedRequest& posted, const ledger::Job& job, const ledger::Party& caller,
                   const Arguments& options) {
  const PublicKey own = caller_key(options).public_key();
  Lineage trusted = caller.delegation ? Lineage{own} : lineage_for({.key = own}, options);
  for (const PublicKey& key : Lineage{trusted}) {
    const auto grants = open_grants(posted.request.grants, key);
    if (grants && !grants->empty()) trusted.push_back(grants->back().key);
  }
  const bool is_own = verify_among(trusted, Signed::request, posted.text).has_value();
  // The key that granted to a member may have changed that member's job.
  if (is_own && !posted.request.grants.empty())
    trusted.push_back(claimed_signer(Signed::grant, posted.request.grants.front()).value_or(own));
  if (is_own && posted.request.site == job.site &&
      (posted.amendment.empty() || verify_among(trusted, Signed::amendment, posted.amendment)))
    return;
  throw Failure{
      Reason::forbidden,
      fmt::format("job {} was not signed by this key, or by one that it vouches for", job.id),
      fmt::format("read it with `spillway show --script {}`, and submit it anew", job.id)};
}

void print_script(const PostedRequest& posted, bool json) {
  if (json) return print_json(posted.request);
  const JobSpec& spec = posted.request.spec;
  std::vector<std::string> arguments;
  std::ranges::transform(spec.arguments, std::back_inserter(arguments), word_of);
  // As comments after its end, they leave the script one that runs.
  std::string text = spec.script.data;
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  text += "\n# Options:   " + printable(options_of(posted)) + "\n";
  if (!arguments.empty())
    text += "# Arguments: " + printable(fmt::to_string(fmt::join(arguments, " "))) + "\n";
  print(isatty(STDOUT_FILENO) == 1 ? TerminalFilter{}.add(text) : text);
}

}  // namespace spillway::cli
