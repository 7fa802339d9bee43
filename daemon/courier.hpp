// Runs tenants' errands on their files. It shares no state with the engine, and runs on a loop of
// its own, so that a transfer delays no job.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>

#include "core/errand.hpp"
#include "daemon/author.hpp"
#include "daemon/site.hpp"

namespace spillway {

class Courier {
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

  Courier(Tenancy tenancy, const Clock& clock, ErrandSource& source, FileKeeper& keeper)
      : tenancy_(std::move(tenancy)), clock_(clock), source_(source), keeper_(keeper) {}

  // Call it after any reply, and else once the time that it returns has passed.
  Millis step();

 private:
  struct Ticket {
    std::string text;
    Ticks used_at;
    std::int64_t last_number = 0;
  };
  struct Customer {
    std::deque<Ticket> tickets;  // The one used last is the last.
    std::size_t under_way = 0;
    // Of the last folder that a delegate asked for, so that a download asks the engine only once.
    std::optional<std::pair<std::string, JobAuthor>> last_author;
  };
  struct Opened {
    Errand errand;
    std::optional<Grant> grant;  // To the key that signed it, unless that is the tenant's own.
  };

  void take(const Consignment& consignment, const Parcel& parcel);
  [[nodiscard]] Result<Opened> open(const Site& site, const Consignment& label,
                                    std::string_view line) const;
  [[nodiscard]] Result<Errand> open_by_pass(std::string_view pass, const Consignment& label,
                                            std::string_view line) const;
  [[nodiscard]] std::optional<Error> welcome(const Consignment& label,
                                             std::string_view signed_errand) const;
  Result<void> check_reach(const std::string& tenant, const Grant& grant,
                           const std::string& folder);
  bool punch(Customer& customer, const Errand& errand) const;
  std::string issue(Customer& customer) const;
  void answer(const std::string& id, std::string parcel);

  Tenancy tenancy_;
  const Clock& clock_;
  ErrandSource& source_;
  FileKeeper& keeper_;
  std::map<std::string, Customer> customers_;
  std::size_t under_way_ = 0;  // Until the market has the answer.
  bool fetching_ = false;
  Ticks fetch_at_{};
};

}  // namespace spillway
