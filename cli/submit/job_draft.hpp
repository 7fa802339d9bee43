// All that a tenant asks of `spillway submit`, from its command line, environment and files.
#pragma once

#include <memory>

#include "adapters/sbatch/sbatch.hpp"
#include "cli/files/upload.hpp"
#include "cli/framework/retry.hpp"
#include "cli/submit/site_choice.hpp"
#include "core/request/secrets.hpp"

namespace spillway::cli {

inline constexpr std::chrono::days usual_lifetime{7};

struct JobDraft {
  Arguments options;
  sbatch::Submission job;
  std::string site;         // Empty for the best.
  std::string site_source;  // The variable or the file, if it is the tenant's default.
  std::string any_gpu;      // A manifest's name for its GPUs, if it gives them no type.
  std::optional<Seconds> lifetime;
  std::optional<Seconds> move_after;
  std::optional<Money> ceiling;
  bool has_set_runs = false;    // The tenant has said how many runs it pays for.
  std::optional<Money> budget;  // For a workflow.
  std::string script_path;      // Of its own file at the site, if it has one there.
  Variables secrets;
  std::unique_ptr<Upload> upload;
  bool is_interactive = false;  // Only a site that is so will do.
  bool is_hashed = false;
  std::vector<std::string> intent_parts;
  Retry retry = Retry::brief();

  [[nodiscard]] std::string intent() const { return sha256_hex(to_json(intent_parts)); }
  void tell(const std::vector<std::string>& notices) const;
};

sbatch::Environment environment();

// Ours, beside sbatch's.
std::vector<Parameter> own_parameters();
Parameter workload_option();
sbatch::CommandLine read_command_line(const std::vector<std::string>& words,
                                      const std::vector<Parameter>& parameters = own_parameters());
// For a command whose one word is a job's id, with options on both sides of it.
std::pair<sbatch::CommandLine, std::string> read_options_around_id(
    std::vector<std::string> words, const std::vector<Parameter>& parameters,
    std::string_view command);
JobDraft read_draft(const sbatch::CommandLine& line);
// Its two halves, between which the job itself is filled in.
JobDraft start_draft(const sbatch::CommandLine& line);
void finish_draft(JobDraft& draft);

// Reads what --send names, once. Until then the job has no inputs, and its intent lacks them.
void hash_files(JobDraft& draft);

Timestamp expiry_of(const JobDraft& draft, Timestamp now);

// What the ledger is to be asked for. It tells of mail that will not come.
std::optional<MailWish> mail_wish_of(JobDraft& draft, ledger::Client& client,
                                     const ledger::Info& info);

// Tells the draft's notices. If it asks only for a dry run, shows that and returns true.
bool ends_in_dry_run(JobDraft& draft);

}  // namespace spillway::cli
