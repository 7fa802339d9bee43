// A file child's life: it makes the tenant's folders, becomes the tenant, and answers calls.
#include <fmt/core.h>
#include <sys/prctl.h>

#include <algorithm>
#include <filesystem>

#include "adapters/workspace/calls.hpp"
#include "adapters/workspace/file_calls.hpp"
#include "adapters/workspace/mark.hpp"
#include "adapters/workspace/owners.hpp"
#include "adapters/workspace/workspace.hpp"
#include "core/base/text.hpp"

namespace spillway {
namespace workspace {
namespace {

using Missing = TenantFolders::Missing;

bool is_file_call(std::string_view call) {
  return call == read_files_call.name || call == write_files_call.name;
}

// For any other call a missing folder means an outage, which a new one would hide.
bool creates_folders(std::string_view call) {
  return call == prepare_call.name || call == stage_call.name || call == write_files_call.name;
}

// `work` gets the scratch folder and the argument.
template <class Argument, class Value, class Work>
void offer_job_call(Service& service, const TenantFolders& tenant_folders,
                    Call<Argument, Value> call, Work work) {
  service.on(call, [&tenant_folders, call, work](const Argument& argument) -> Result<Value> {
    const JobFolder& folder = argument.folder;
    if (folder.user != tenant_folders.terms.user || !is_plain_name(folder.name)) {
      return fail(
          Reason::forbidden,
          fmt::format("tenant {} cannot have the folder {} as the user {}", tenant_folders.tenant,
                      in_quotes(folder.name), in_quotes(folder.user)),
          "keep a tenant's user for as long as it has jobs");
    }
    const auto scratch =
        tenant_folders.scratch(creates_folders(call.name) ? Missing::create : Missing::fail);
    Result<Value> result = scratch ? work(*scratch, argument) : fail(scratch.error());
    if (result || result.error().reason != Reason::not_found) return result;
    const Error& error = result.error();
    if (!scratch) return fail(Reason::unavailable, error.cause, error.fix);
    // It now goes to the operator, who needs the real path.
    return fail(Reason::unavailable,
                fmt::format("{} (scratch is {})", error.cause, scratch->path()), error.fix);
  });
}

Result<WorkspaceSettings::Tenant> terms_for(const WorkspaceSettings& settings,
                                            const std::string& tenant, const std::string& user) {
  const auto configured = settings.tenants.find(tenant);
  const bool named = configured != settings.tenants.end();
  if (!is_plain_name(tenant) || (named ? configured->second.user != user
                                       : std::ranges::count(settings.pool_users, user) == 0)) {
    return fail(
        Reason::forbidden,
        fmt::format("{} is no tenant here with the user {}", in_quotes(tenant), in_quotes(user)),
        "keep a tenant and its user in the configuration for as long as it has jobs");
  }
  WorkspaceSettings::Tenant terms = named ? configured->second : settings.pool_terms;
  terms.user = user;
  return terms;
}

// A tenant who could stop this child could fake a hang, which closes the site and frees time.
Result<void> serve_looks(const TenantFolders& tenant_folders) {
  if (auto became = become(tenant_folders.user, Reach::out_of_reach); !became) return became;
  Service service;
  service.on(volumes_call, [&](const Nothing&) -> Result<Space> {
    for (const std::string& folder : tenant_folders.settings.folders()) {
      if (auto marked = check_mark(folder, tenant_folders.settings.stand_in_mark); !marked)
        return Space{.absence = marked.error()};
    }
    return Quotas{tenant_folders}.volumes();
  });
  while (service.answer_next()) {
  }
  return {};
}

// Returns only if the child cannot take up its work, or the daemon has hung up.
Result<void> serve(const WorkspaceSettings& settings, const Order& order) {
  prctl(PR_SET_NAME, "spillway-files");
  const std::size_t colon = order.subject.find(':');
  const std::string tenant = order.subject.substr(0, colon);
  const auto terms = terms_for(settings, tenant, order.subject.substr(colon + 1));
  if (!terms) return fail(terms.error());
  const auto user = find_tenant_user(terms->user, settings.least_uid);
  if (!user) return fail(user.error());
  const TenantFolders tenant_folders{settings, tenant, *user, *terms};
  if (order.first_call == volumes_call.name) return serve_looks(tenant_folders);
  // Without root, all tenants have the one user.
  if (geteuid() == 0 || !settings.tenants.contains(tenant)) {
    if (auto own = check_sole_tenant(owners_in(settings.folders()), *user, tenant); !own)
      return own;
  }
  if (creates_folders(order.first_call)) tenant_folders.create_as_root();
  if (auto became = become(*user); !became) return became;

  Quotas quotas{tenant_folders};
  Service service;
  offer_job_call(service, tenant_folders, prepare_call,
                 [&](const Folder& scratch, const Preparation& preparation) -> Result<Launch> {
                   if (auto within = quotas.allow_jobs(scratch); !within)
                     return fail(within.error());
                   return prepare(scratch, tenant_folders, preparation);
                 });
  offer_job_call(service, tenant_folders, inspect_call, inspect);
  offer_job_call(service, tenant_folders, read_log_call, read_log);
  offer_job_call(service, tenant_folders, stage_call,
                 [&](const Folder& scratch, const Staging& staging) {
                   return stage(scratch, quotas, staging);
                 });
  service.on(tidy_call,
             [&](const Tidying& tidying) { return tidy(tenant_folders, quotas, tidying); });
  service.on(count_call, [&](const Nothing&) { return quotas.count(); });
  for (const RawCall call : {read_files_call, write_files_call}) {
    service.on(call, [&](std::string_view parcel) {
      return run_file_call(tenant_folders, quotas, parcel);
    });
  }
  while (service.answer_next()) {
  }
  return {};
}

}  // namespace
}  // namespace workspace

Role workspace_role(WorkspaceSettings settings) {
  for (std::string* path : {&settings.dir, &settings.home_dir}) {
    if (!path->empty()) *path = std::filesystem::absolute(*path);
    while (path->size() > 1 && path->ends_with('/')) path->pop_back();
  }
  return {workspace::role_name, [fixed = std::move(settings)](const Order& order) {
            auto served = workspace::serve(fixed, order);
            if (served) return;
            // Whatever keeps a child from its work is for the operator to mend.
            if (workspace::is_file_call(order.first_call) &&
                served.error().reason != Reason::unavailable)
              served.error().reason = Reason::internal;
            refuse_service(served.error());
          }};
}

}  // namespace spillway
