// Runs tenants' file calls on their files. It shares no state with the engine, and runs on a loop
// of its own, so that a transfer delays no job.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>

#include "core/transfer/file_call.hpp"
#include "daemon/files/job_access.hpp"
#include "daemon/state/outage.hpp"
#include "daemon/state/site.hpp"

namespace spillway {

// Who has made a job call, and on which job.
struct JobCaller {
  std::string tenant;
  std::string folder;
  std::optional<Grant> grant;  // To the key that signed it, unless that is the tenant's own.
  PublicKey tenants_key;       // That signed the call or its grant. It may follow the next.
  PublicKey pinned_key;
};
using RunJobCall = std::function<void(const JobCaller&, const JobCall&, const Reply<JobAnswer>&)>;

class FileService {
 public:
  // The engine's side, which any thread may call.
  struct Tenancy {
    std::function<std::shared_ptr<const Site>()> site;
    std::function<bool(const std::string& tenant, const PublicKey& key)>
        lease;  // Whether the tenant has a user now, or soon will.
    std::function<Result<std::optional<JobAuthor>>(const std::string& tenant,
                                                   const std::string& folder)>
        author_of;
  };

  FileService(Tenancy tenancy, const Clock& clock, FileCallSource& source,
              TenantFiles& tenant_files, RunJobCall run_job_call)
      : tenancy_(std::move(tenancy)),
        clock_(clock),
        source_(source),
        tenant_files_(tenant_files),
        run_job_call_(std::move(run_job_call)) {}

  // Call it after any reply, and else once the time that it returns has passed.
  Millis step();

 private:
  struct Ticket {
    std::string text;
    Ticks used_at;
    std::int64_t last_number = 0;
  };
  struct Tenant {
    std::deque<Ticket> tickets;  // The one used last is the last.
    std::size_t under_way = 0;
    // Of the last folder that a delegate asked for, so that a download asks the engine only once.
    std::optional<std::pair<std::string, JobAuthor>> last_author;
    std::optional<Outage> outage;
  };
  struct Opened {
    FileCall file_call;
    std::optional<Grant> grant;  // To the key that signed it, unless that is the tenant's own.
  };

  void take(const FileCallLabel& label, const Parcel& parcel);
  [[nodiscard]] Result<Opened> open(const Site& site, const FileCallLabel& label,
                                    std::string_view line) const;
  [[nodiscard]] Result<FileCall> open_by_pass(std::string_view pass, const FileCallLabel& label,
                                              std::string_view line) const;
  [[nodiscard]] std::optional<Error> serve_from_pool(const FileCallLabel& label,
                                                     std::string_view signed_file_call) const;
  Result<void> check_reach(const std::string& tenant, const Grant& grant,
                           const std::string& folder);
  Error note_site_fault(const std::string& tenant, const Error& error);
  bool use_ticket(Tenant& caller, const FileCall& file_call) const;
  std::string issue_ticket(Tenant& caller) const;
  void answer(const std::string& id, std::string parcel);

  Tenancy tenancy_;
  const Clock& clock_;
  FileCallSource& source_;
  TenantFiles& tenant_files_;
  RunJobCall run_job_call_;
  std::map<std::string, Tenant> tenants_;
  std::size_t under_way_ = 0;  // Until the market has the answer.
  bool fetching_ = false;
  Ticks fetch_at_{};
};

}  // namespace spillway
