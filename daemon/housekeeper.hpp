// Has the folders and journal rows of ended jobs removed after their retention, and each tenant's
// files measured.
#pragma once

#include "daemon/context.hpp"

namespace spillway {

class Housekeeper {
 public:
  explicit Housekeeper(Context& context) : context_(context) {}

  void notice_tenants();

  // Inside the step's transaction.
  void consider(const Job& job);

  void act();

 private:
  struct Round {
    Ticks due;
    bool busy = false;
  };

  void tidy(const std::string& tenant, Round& round);

  void prune();
  [[nodiscard]] Timestamp earlier_clock() const;

  Context& context_;
  Ticks prune_at_{};
  std::map<std::string, Round> rounds_;  // By tenant.
};

}  // namespace spillway
