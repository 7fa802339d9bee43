// spillway get, and spillway files put, ls, get and rm
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "cli/files/commands.hpp"
#include "cli/files/download.hpp"
#include "cli/files/upload.hpp"
#include "cli/framework/paging.hpp"
#include "cli/framework/retry.hpp"
#include "cli/jobs/job_name.hpp"
#include "core/base/byte_sizes.hpp"
#include "core/base/text.hpp"
#include "core/ports/workspace.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

std::string only_site(ledger::Client& client, const Lineage& tenant) {
  std::vector<std::string> sites;
  auto offers = all_offers(client);
  const auto is_closed = [&](const ledger::Offer& offer) {
    return !serves(offer.offering, tenant);
  };
  if (!std::ranges::all_of(offers, is_closed)) std::erase_if(offers, is_closed);
  sites.reserve(offers.size());
  for (const ledger::Offer& offer : offers) sites.push_back(offer.offering.site);
  if (sites.size() == 1) return sites.front();
  if (sites.empty()) throw Failure{Reason::not_found, "no site has published an offer"};
  throw Failure{Reason::invalid, "each site has a home of its own for you",
                fmt::format("choose one with --site: {}", fmt::join(sites, ", "))};
}

// A command's way to one site's files.
class SiteFiles {
 public:
  explicit SiteFiles(const Arguments& arguments)
      : arguments_(arguments), client_(connect(arguments)), trust_(arguments, client_) {}

  // An array's tasks share one folder.
  ledger::Job job_named(const std::string& text) {
    const std::string id = must(parse_job_name(text)).id;
    ledger::Job job = must(Retry::brief()([&] { return client_.job(id); }));
    trust_.check_job(id, job);
    return job;
  }

  Remote folder_of(const ledger::Job& job) {
    return at(job.site, folder_name(job.id, job.request));
  }

  // The job that has made the folder in which this one works.
  ledger::Job first_run_of(const ledger::Job& job) {
    const auto first = job.rerun_of.empty() ? fail(Error{}) : client_.job(job.rerun_of);
    return first.value_or(job);
  }

  Fetching fetching() {
    return {.quiet = arguments_.has("--quiet"),
            .memory = trust_.has_memory() ? &trust_.memory() : nullptr};
  }

  Fetching fetching_from(const ledger::Job& job, Remote& folder) {
    Fetching from = fetching();
    const ledger::Job first = first_run_of(job);
    from.job = job.id;
    from.folder = folder_name(first.id, first.request);
    const bool is_listed =
        std::ranges::any_of(all_offers(client_), [&](const ledger::Offer& offer) {
          return offer.offering.site == job.site &&
                 supports(offer.offering.features, Feature::input_lists);
        });
    from.inputs =
        is_listed ? JobInputs::listed_at(folder, first.posted_at) : JobInputs{first.posted_at};
    return from;
  }

  // A job that has not ended needs its folder.
  void check_unused(const ledger::Job& job) {
    const auto refuse = [](const ledger::Job& user) {
      throw Failure{Reason::conflict, fmt::format("job {} has not ended", user.id),
                    "cancel it first, as it works in that folder"};
    };
    if (!is_final(job.status.state)) refuse(job);
    const std::string& first = job.rerun_of.empty() ? job.id : job.rerun_of;
    for_each_item(
        [&](const std::string& after) {
          return client_.search({.after = after, .only_open = true});
        },
        [&](const ledger::Job& open) {
          if (open.rerun_of == first) refuse(open);
        });
  }

  // A job that has moved has left its inputs behind.
  void remove_from_earlier_sites(const ledger::Job& job) {
    for (const auto& [site, request] : trust_.requests_of(job.id)) {
      if (site == job.site) continue;
      const auto removed = at(site, folder_name(job.id, request))
                               .try_once({.action = FileAction::remove, .recursive = true});
      if (!removed && removed.error().reason != Reason::not_found)
        say(fmt::format("site '{}' may still have its inputs: {}", site, removed.error().cause));
    }
  }

  // The folder of --job, or else the home.
  Remote remote() {
    if (arguments_.has("--job")) return folder_of(job_named(arguments_.get("--job")));
    const auto [site, source] = setting_of(arguments_, site_setting);
    return at(source.empty() ? only_site(client_, caller_if_known(arguments_)) : site, "");
  }

 private:
  Remote at(const std::string& site, std::string folder) {
    return {client_, trust_, caller_key(arguments_), trust_.site(site), std::move(folder)};
  }

  const Arguments& arguments_;
  ledger::Client client_;
  Trust trust_;
};

// Empty for the top.
std::string remote_path(const std::string& text) {
  auto names = split_at(text, '/');
  if (!names.empty() && names.front() == "~") names.erase(names.begin());
  std::erase_if(names, [](std::string_view name) { return name.empty() || name == "."; });
  std::string path = fmt::to_string(fmt::join(names, "/"));
  if (!text.starts_with('/') && (path.empty() || is_plain_path(path))) return path;
  throw Failure{Reason::invalid, in_quotes(text) + " is not a path inside your folder at the site",
                "use a relative path without '..'; your shell expands a ~ to your home here"};
}

bool names_a_folder(const std::string& text) {
  return text.empty() || text == "." || text == "~" || text.ends_with('/');
}

int get_results(const Arguments& arguments) {
  SiteFiles files{arguments};
  const ledger::Job job = files.job_named(arguments.get("ID"));
  if (!is_final(job.status.state)) {
    say(fmt::format("job {} is {}, so its files may still change", job.id,
                    name_of(job.status.state)));
  }
  Remote remote = files.folder_of(job);
  Fetching fetching = files.fetching_from(job, remote);
  fetching.local = arguments.get("DIR");
  fetching.with_inputs = arguments.has("--all");
  fetching.only_news = true;
  download(remote, fetching);
  return 0;
}

int put(const Arguments& arguments) {
  const std::string local = arguments.get("LOCAL");
  const std::string target = arguments.get("REMOTE");
  const std::array sources{Source{
      local,
      remote_path(names_a_folder(target) ? "./" + remote_path(target) + "/" + last_name(local)
                                         : target)}};
  SiteFiles files{arguments};
  Remote remote = files.remote();
  Upload upload{sources, all_key_paths(arguments), Ignores::disregarded, arguments.has("--quiet")};
  for (const std::string& notice : upload.notices()) say(notice);
  upload.check_room(remote, Upload::Into::home);
  upload.hash();
  const std::string summary = upload.send(remote, Upload::Into::home);
  if (!arguments.has("--quiet")) say(summary);
  return 0;
}

int get(const Arguments& arguments) {
  const std::string path = remote_path(arguments.get("REMOTE"));
  std::filesystem::path local = arguments.get("LOCAL", ".");
  SiteFiles files{arguments};
  Remote remote = files.remote();
  if (!path.empty()) {
    const auto entries = remote.run({.action = FileAction::list, .path = {path}}).entries;
    const bool is_file = !entries.empty() && entries.front().kind != FileKind::folder;
    std::error_code absent;
    if (names_a_folder(local) || (is_file && is_directory(local, absent))) local /= last_name(path);
  }
  Fetching fetching = arguments.has("--job")
                          ? files.fetching_from(files.job_named(arguments.get("--job")), remote)
                          : files.fetching();
  fetching.path = path;
  fetching.local = local;
  download(remote, fetching);
  return 0;
}

// For people and scripts, where the wire has bytes.
struct Listed {
  FileEntry entry;
  [[nodiscard]] Timestamp modified() const { return from_unix(entry.modified_ns / 1'000'000'000); }
};
void describe(Json& json, Listed& listed) {
  Timestamp modified = listed.modified();
  json.field("path", listed.entry.path.data);
  json.field("kind", listed.entry.kind);
  json.field("size", listed.entry.size);
  json.field("modified_at", modified);
  json.sparse("target", listed.entry.target.data);
}

std::vector<std::string> row_of(const Listed& listed) {
  const FileEntry& entry = listed.entry;
  std::string name = entry.path.data + (entry.kind == FileKind::folder ? "/" : "");
  if (entry.kind == FileKind::link) name += " -> " + entry.target.data;
  return {entry.kind == FileKind::file ? format_bytes(entry.size) : "-",
          to_rfc3339(listed.modified()), name};
}

int list(const Arguments& arguments) {
  const std::string path = remote_path(arguments.get("REMOTE"));
  const bool json = arguments.has("--json");
  SiteFiles files{arguments};
  Remote remote = files.remote();
  JsonArray array;
  Table table{{">SIZE", "MODIFIED", "PATH"}};
  remote.list(path, arguments.has("--recursive"), [&](std::vector<FileEntry>& entries) {
    for (FileEntry& entry : entries) {
      if (entry.path.data == path && entry.kind == FileKind::folder) continue;
      const Listed listed{std::move(entry)};
      json ? array.add(listed) : table.add(row_of(listed));
    }
  });
  json ? array.close() : print(table.empty() ? "It is empty.\n" : table.text());
  return 0;
}

int remove_files(const Arguments& arguments) {
  std::vector<std::string> paths;
  const bool recursive = arguments.has("--recursive");
  for (const std::string& text : arguments.all("REMOTE")) {
    paths.push_back(remote_path(text));
    if (text.empty() || (paths.back().empty() && !(arguments.has("--job") && recursive))) {
      throw Failure{Reason::invalid, in_quotes(text) + " would remove everything",
                    "name what to remove; a job's whole folder goes with --job ID -r ."};
    }
  }
  SiteFiles files{arguments};
  if (arguments.has("--job") && std::ranges::count(paths, "") > 0) {
    const ledger::Job job = files.job_named(arguments.get("--job"));
    files.check_unused(job);
    files.remove_from_earlier_sites(job);
  }
  Remote remote = files.remote();
  for (const std::string& path : paths)
    remote.run({.action = FileAction::remove, .path = {path}, .recursive = recursive});
  return 0;
}

struct Quotas {
  Occupancy home;
  Occupancy scratch;
};
void describe(Json& json, Quotas& quotas) {
  json.field("home", quotas.home);
  json.field("scratch", quotas.scratch);
}

int quota(const Arguments& arguments) {
  SiteFiles files{arguments};
  const auto found = files.remote().run({.action = FileAction::measure});
  Table table{{"FOLDER", ">USED", ">QUOTA"}};
  table.add({"home", format_bytes(found.home.used), format_bytes(found.home.quota)});
  table.add({"scratch", format_bytes(found.scratch.used), format_bytes(found.scratch.quota)});
  arguments.has("--json") ? print_json(Quotas{found.home, found.scratch}) : print(table.text());
  return 0;
}

Parameter quiet_flag() { return {flag, "--quiet", "Show no progress", "", 'q'}; }

}  // namespace

Group files_group() {
  const Parameter site{option, "--site", "Whose home; needed if there are several", "NAME"};
  const Parameter job{option, "--job", "Work in this job's folder instead", "ID"};
  const Parameter recursive{flag, "--recursive", "Folders too, with all that they hold", "", 'r'};
  const char* targets =
      "A target that ends in / is the folder to put it in. Any other is the copy's name.";
  return {
      .name = "files",
      .summary = "Manage your lasting home at a site, which is each job's $HOME",
      .commands = {
          {.name = "put",
           .summary = "Upload a file or folder",
           .parameters = with_connection({{word, "LOCAL", "What to send"},
                                          {optional_word, "REMOTE", "Where to"},
                                          site,
                                          quiet_flag()}),
           .example = "spillway files put genome.fa data/",
           .run = put,
           .details = targets},
          {.name = "ls",
           .summary = "List files",
           .parameters = with_connection(
               {{optional_word, "REMOTE", "A folder or file"}, recursive, site, job, json_flag()}),
           .example = "spillway files ls -r data",
           .run = list},
          {.name = "get",
           .summary = "Download a file or folder",
           .parameters = with_connection({{word, "REMOTE", "What to fetch"},
                                          {optional_word, "LOCAL", "Where to"},
                                          site,
                                          job,
                                          quiet_flag()}),
           .example = "spillway files get --job 12 model.pt",
           .run = get,
           .details = targets},
          {.name = "rm",
           .summary = "Remove files",
           .parameters =
               with_connection({{word_list, "REMOTE", "What to remove"}, recursive, site, job}),
           .example = "spillway files rm -r data",
           .run = remove_files},
          {.name = "quota",
           .summary = "Show what you keep at the site, and how much you may",
           .parameters = with_connection({site, json_flag()}),
           .example = "spillway files quota",
           .run = quota}}};
}

Command get_command() {
  return {.name = "get",
          .summary = "Fetch what a job has made or changed, with its logs",
          .parameters = with_connection(
              {{word, "ID", "The job"},
               {word, "DIR", "Where to; it is created"},
               {flag, "--all", "Also the inputs that it left alone, where DIR lacks them"},
               {option, "--site", "Fail unless the job is at this site", "NAME"},
               quiet_flag()}),
          .example = "spillway get 12 results",
          .run = get_results,
          .details =
              "Your own edits are never lost. Run it again to go on after a break.\n"
              "`spillway files get --job` fetches one file."};
}

}  // namespace spillway::cli
