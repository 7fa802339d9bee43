#include "cli/submit/job_draft.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "adapters/files/files.hpp"
#include "adapters/kubernetes/translate.hpp"
#include "adapters/loop/loop.hpp"
#include "adapters/sbatch/dates.hpp"
#include "cli/submit/container_options.hpp"
#include "cli/submit/paid_runs.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

std::string read_script(const sbatch::CommandLine& line) {
  if (line.wrap) return {};
  if (!line.file.empty()) return must(read_file(line.file, limits::script_bytes));
  if (isatty(STDIN_FILENO) == 1) say("reading the script from the terminal; end it with Ctrl-D");
  return must(read_to_end(STDIN_FILENO, "standard input", limits::script_bytes));
}

void read_workflow(JobDraft& draft) {
  const Arguments& options = draft.options;
  if (options.has("--workflow") != options.has("--budget")) {
    throw Failure{Reason::invalid, "--workflow and --budget go together",
                  "give both: the budget is what the jobs that the head submits may cost in all"};
  }
  draft.job.spec.workflow = options.has("--workflow");
  if (draft.job.spec.workflow)
    draft.budget = value_of("--budget", parse_money(options.get("--budget")));
}

// A manifest becomes a script first, so options override it as they would #SBATCH lines.
void read_job(JobDraft& draft, sbatch::CommandLine line, const sbatch::Environment& variables) {
  if (draft.options.has("--entrypoint")) {
    draft.job = read_entrypoint_job(draft.options, std::move(line), variables);
    return;
  }
  kubernetes::Translation source{read_script(line)};
  if (kubernetes::is_manifest(source.script, line.file)) {
    const std::string file = line.file.empty() ? "standard input" : line.file;
    source = must(kubernetes::translate(source.script, file, draft.options.get("--workload")));
    line.file = file + " as translated";
  } else if (draft.options.has("--workload")) {
    throw Failure{Reason::invalid, "--workload picks from a manifest, and this is a script",
                  "leave it out"};
  }
  draft.job = must(sbatch::read_job(line, source.script, variables));
  draft.job.notices.insert(draft.job.notices.begin(), source.notices.begin(), source.notices.end());
}

// Those of a translated script, which only some options may override.
void read_needs(JobDraft& draft) {
  JobSpec& spec = draft.job.spec;
  auto needs = kubernetes::needs_of(spec.script.data);
  if (needs.images.empty()) return;
  const auto refuse_if = [](bool given, const char* what, const char* fix) {
    if (given) throw Failure{Reason::invalid, fmt::format("a manifest takes no {}", what), fix};
  };
  refuse_if(!spec.arguments.empty(), "arguments",
            "put options before the file's name, and arguments in its args");
  refuse_if(draft.options.has("--image"), "--image", "change the image in the file");
  refuse_if(draft.options.has("--workflow"), "--workflow", "a workflow's head is a script");
  refuse_if(spec.signal.has_value(), "--signal",
            "leave it out: containers get SIGTERM at the time limit");
  refuse_if(!spec.input.empty(), "--input", "have the command open the file");
  if (spec.resources.nodes < needs.nodes) {
    throw Failure{Reason::invalid, fmt::format("the manifest's pods need {} nodes", needs.nodes),
                  "leave --nodes and --ntasks out"};
  }
  spec.images = std::move(needs.images);
  draft.any_gpu = std::move(needs.any_gpu);
}

void read_own_options(JobDraft& draft) {
  const Arguments& options = draft.options;
  // An empty value is most often a shell variable that was not set.
  for (const char* name : {"--site", "--request-id", "--class"}) {
    const std::string value = options.get(name, "unset");
    if (value.empty() || value.size() > limits::label_bytes || printable(value) != value ||
        !is_utf8(value)) {
      throw Failure{Reason::invalid, fmt::format("{} cannot be {}", name, in_quotes(value)),
                    fmt::format("use 1 to {} printable characters", limits::label_bytes)};
    }
  }
  draft.site = options.get("--site");
  if (options.has("--expires"))
    draft.lifetime = value_of("--expires", parse_duration(options.get("--expires")));
  if (draft.lifetime == Seconds{}) {
    throw Failure{Reason::invalid, "--expires leaves no time to start", "give more, such as 1h"};
  }
  if (options.has("--ceiling"))
    draft.ceiling = value_of("--ceiling", parse_money(options.get("--ceiling")));
  if (draft.ceiling && options.has("--max-cost")) {
    throw Failure{Reason::invalid, "--ceiling and --max-cost both say what the job may cost",
                  "give one: only --max-cost may be less than a full run of every task"};
  }
  if (options.has("--move-after"))
    draft.move_after = value_of("--move-after", parse_duration(options.get("--move-after")));
  if (draft.move_after == Seconds{} ||
      draft.move_after >= draft.lifetime.value_or(usual_lifetime)) {
    throw Failure{Reason::invalid, "--move-after must lie between now and the job's expiry",
                  "give a time such as 30m, or a longer --expires"};
  }
  if (draft.move_after && options.has("--site-key")) {
    throw Failure{Reason::invalid, "--site-key is one site's, and --move-after needs several",
                  "pin each with `spillway trust accept` instead"};
  }
}

// No message shows a value, nor what may be one.
void read_secrets(JobDraft& draft, const sbatch::Environment& variables) {
  for (const std::string& list : draft.options.all("--secret")) {
    if (list.empty() || list.contains('=')) {
      throw Failure{Reason::invalid, "--secret takes a variable's name, and no value",
                    "set the variable first: other users of this machine can read a command line"};
    }
    for (const std::string_view each : split_at(list, ',')) {
      const auto found = variables.find(std::string{each});
      if (found == variables.end() || !is_utf8(found->second)) {
        throw Failure{Reason::invalid,
                      "--secret names a variable that is not set here, or is not UTF-8 text",
                      "export it, and give its name without a $"};
      }
      draft.secrets.insert(*found);
      draft.job.spec.secrets[found->first] = {};  // Sealed once the site is known.
      draft.job.spec.sealed_for.erase(found->first);
    }
  }
}

constexpr std::size_t files_part = 3;  // Of the intent.

void list_files(JobDraft& draft) {
  std::vector<Source> sources;
  for (const std::string& path : draft.options.all("--send"))
    sources.push_back(source_for_job(path));
  if (sources.empty()) return;
  draft.upload = std::make_unique<Upload>(
      sources, all_key_paths(draft.options),
      draft.options.has("--no-ignore") ? Ignores::disregarded : Ignores::honoured, draft.job.quiet);
  std::ranges::copy(draft.upload->notices(), std::back_inserter(draft.job.notices));
}

// A job's folder holds only what is sent, and Slurm fails a launch without its input.
void check_input(const JobDraft& draft) {
  const JobSpec& spec = draft.job.spec;
  if (spec.input.empty() || !spec.site_folder.empty() || spec.rerun_of || spec.inputs ||
      spec.input.find_first_of("%\\") != std::string::npos)
    return;
  if (draft.upload && draft.upload->has(fmt::format("./{}/{}", spec.folder, spec.input))) return;
  throw Failure{
      Reason::not_found,
      fmt::format("--input names {}, which is not among the files sent", in_quotes(spec.input)),
      "add it with --send"};
}

std::string path_at_site(const JobDraft& draft, const sbatch::CommandLine& line) {
  const std::string& file = line.file;
  if (file.empty() || !images_of(draft.job.spec).empty() || !is_utf8(file)) return {};
  if (!line.site_folder.empty()) return std::filesystem::absolute(file).lexically_normal();
  const bool is_sent = stays_inside(file) && draft.upload && draft.upload->has("./" + file);
  return is_sent ? std::filesystem::path{file}.lexically_normal().string() : "";
}

}  // namespace

sbatch::Environment environment() {
  sbatch::Environment variables;
  for (char* const* each = environ; *each != nullptr; ++each) {
    const std::string_view entry = *each;
    const std::size_t equals = entry.find('=');
    if (equals != std::string_view::npos)
      variables.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }
  return variables;
}

void JobDraft::tell(const std::vector<std::string>& notices) const {
  if (job.quiet) return;
  for (const std::string& notice : notices) say(notice);
}

Parameter workload_option() {
  return {option, "--workload", "Which of a manifest's workloads, if it has several", "NAME"};
}

std::vector<Parameter> own_parameters() {
  std::vector<Parameter> all = with_connection(
      {{option, "--site", "Where to run; else your default site, or the best that fits", "NAME"},
       {option, "--send", "Put this file or folder into the job's folder; repeatable", "PATH"},
       {flag, "--no-ignore", "Also send .git, and what git or .spillwayignore ignores"},
       workload_option(),
       {option, "--secret", "Pass this variable, sealed to the site's key; repeatable", "NAME"},
       {option, "--site-key", "Trust this key of the site for this job, whatever is remembered",
        "FILE"},
       {option, "--request-id", "A repeat with this id returns the first job", "ID"},
       {option, "--project", "Your own tag, repeated in the job's usage records", "TEXT"},
       {option, "--class", "A priority class that `spillway offers` shows", "NAME"},
       {option, "--expires", "Give up if it has not started by then (7d)", "DURATION"},
       {option, "--ceiling", "The most to pay; by default, for one full run", "AMOUNT"},
       {option, "--runs", "Pay for up to this many runs, so that the job can requeue itself", "N"},
       {option, "--max-cost", "The most that all tasks may cost; only this is held", "AMOUNT"},
       {option, "--move-after", "Move to the next site if it has not started by then", "DURATION"},
       {flag, "--workflow", "The script is a workflow's head, and submits jobs with sbatch"},
       {option, "--budget", "The most that a workflow's jobs may cost, beside the head", "AMOUNT"},
       {flag, "--dry-run", "Post nothing; show the request, its highest cost and the sites"},
       json_flag()});
  const std::vector<Parameter> for_images = container_parameters();
  all.insert(std::ranges::find(all, "--workload", &Parameter::name), for_images.begin(),
             for_images.end());
  return all;
}

sbatch::CommandLine read_command_line(const std::vector<std::string>& words,
                                      const std::vector<Parameter>& parameters) {
  std::vector<sbatch::OwnOption> own;
  own.reserve(parameters.size());
  for (const Parameter& each : parameters) {
    own.push_back({std::string_view{each.name}.substr(2), each.kind == option});
  }
  return must(sbatch::read_command_line(words, own));
}

std::pair<sbatch::CommandLine, std::string> read_options_around_id(
    std::vector<std::string> words, const std::vector<Parameter>& parameters,
    std::string_view command) {
  const sbatch::CommandLine start = read_command_line(words, parameters);
  if (!start.file.empty()) words.erase(words.end() - std::ssize(start.arguments) - 1);
  sbatch::CommandLine line = read_command_line(words, parameters);
  if (!line.help && !line.version && (start.file.empty() || !line.file.empty() || line.wrap)) {
    throw Failure{Reason::invalid, fmt::format("{} takes one job's id, and options", command),
                  "for another script or other arguments, use `spillway submit`"};
  }
  return {std::move(line), start.file};
}

JobDraft start_draft(const sbatch::CommandLine& line) {
  JobDraft draft;
  for (const auto& [name, values] : line.own) draft.options.given["--" + name] = values;
  read_own_options(draft);
  return draft;
}

JobDraft read_draft(const sbatch::CommandLine& line) {
  JobDraft draft = start_draft(line);
  read_job(draft, line, environment());
  read_needs(draft);
  draft.job.spec.project = setting_of(draft.options, project_setting).value;
  read_workflow(draft);
  finish_draft(draft);
  draft.script_path = path_at_site(draft, line);
  return draft;
}

void finish_draft(JobDraft& draft) {
  const Arguments& options = draft.options;
  JobSpec& spec = draft.job.spec;
  spec.priority_class = lower_case(options.get("--class", spec.priority_class));
  if (draft.job.labels.partition.empty()) draft.job.labels.partition = spec.partition;
  read_container_options(draft, environment());
  read_runs(draft);
  if (options.has("--max-cost"))
    spec.max_cost = value_of("--max-cost", parse_money(options.get("--max-cost")));
  read_secrets(draft, environment());
  must(check_spec(spec));
  list_files(draft);
  check_input(draft);

  // It leaves out what differs between repeats, and secrets' values, which a hash would let one
  // guess.
  draft.intent_parts = {to_json(spec),        draft.site,
                        draft.job.begin,      "",
                        draft.job.labels.qos, draft.options.get("--budget")};
  if (draft.move_after) draft.intent_parts.push_back(format_duration(*draft.move_after));
  if (!draft.job.begin.empty()) {
    const auto now = SystemClock{}.now();
    spec.conditions.begin = must(sbatch::parse_time(draft.job.begin, now, sbatch::Looking::ahead));
  }
}

void hash_files(JobDraft& draft) {
  if (!draft.upload || draft.is_hashed) return;
  draft.upload->hash();
  draft.is_hashed = true;
  // Those of a resubmitted job come first, so that the new files replace them.
  Inputs all = draft.job.spec.inputs.value_or(Inputs{});
  const Inputs& sent = draft.upload->inputs();
  all.pages.insert(all.pages.end(), sent.pages.begin(), sent.pages.end());
  draft.job.spec.inputs = {std::move(all.pages), all.files + sent.files, all.bytes + sent.bytes};
  draft.intent_parts.at(files_part) = draft.upload->fingerprint();
}

std::optional<MailWish> mail_wish_of(JobDraft& draft, ledger::Client& client,
                                     const ledger::Info& info) {
  const MailWish& wish = draft.job.mail;
  if (wish.events.empty()) return std::nullopt;
  if (!supports(info.features, Feature::mail)) {
    draft.tell({"--mail-type is ignored: this ledger sends no mail"});
    return std::nullopt;
  }
  const auto known = client.addresses();
  if (!known) return wish;
  // A tenant's list has its members' addresses too.
  const bool is_member = client.whoami().value_or(ledger::Party{}).delegation.has_value();
  const auto is_confirmed = [&](const std::string& address) {
    return std::ranges::any_of(*known, [&](const ledger::MailAddress& each) {
      return each.confirmed && (is_member || each.member.empty()) &&
             (address.empty() || each.address == address);
    });
  };
  if (wish.addresses.empty() && !is_confirmed(""))
    draft.tell({"no mail comes until you confirm an address; run `spillway mail add ADDRESS`"});
  for (const std::string& address : wish.addresses) {
    if (!is_confirmed(address))
      draft.tell({fmt::format("{0} gets no mail until you confirm it; run `spillway mail add {0}`",
                              address)});
  }
  return wish;
}

// A job that waits for its tenant or for other jobs gets all the time that there is.
Timestamp expiry_of(const JobDraft& draft, Timestamp now) {
  const Conditions& conditions = draft.job.spec.conditions;
  const Timestamp latest = now + limits::request_lifetime;
  const bool waits = conditions.held || conditions.singleton || !conditions.dependencies.empty();
  const Timestamp begin = std::max(now, conditions.begin.value_or(now));
  Timestamp expiry = waits ? latest : std::min<Timestamp>(begin + usual_lifetime, latest);
  if (draft.lifetime) expiry = now + *draft.lifetime;
  if (begin < expiry) return expiry;
  throw Failure{Reason::invalid,
                fmt::format("the job would expire at {}, before its --begin of {}",
                            to_rfc3339(expiry), to_rfc3339(begin)),
                fmt::format("give a longer --expires, of at most {}d, or an earlier --begin",
                            limits::request_lifetime / std::chrono::days{1})};
}

}  // namespace spillway::cli
