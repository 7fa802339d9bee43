// One submit of a job that reached Slurm, or may have.
//
//   Journaled -> Preparing -> Prepared -> Submitting -> Known -> Superseded
//                                                   \-> Unanswered -> Known or Superseded
#pragma once

#include <optional>
#include <string>
#include <variant>

#include "core/ports/scheduler.hpp"

namespace spillway {

struct Attempt {
  // The first four are "in flight". The journal has them all as unanswered, since after a crash
  // any of them may have been sent.
  struct Journaled {};  // It may leave the daemon once the step has committed.
  struct Preparing {};  // The workspace is making its folder, and naming it as the owner.
  struct Prepared {
    Launch launch;
  };
  struct Submitting {};
  struct Unanswered {};  // It is looked for by its token.
  struct Known {
    SlurmJobId job{};
  };
  struct Superseded {  // `owner` names a later attempt.
    std::optional<SlurmJobId> job;
  };
  using State =
      std::variant<Journaled, Preparing, Prepared, Submitting, Unanswered, Known, Superseded>;

  template <class... States>
  [[nodiscard]] bool is() const {
    return (std::holds_alternative<States>(state) || ...);
  }
  [[nodiscard]] bool is_in_flight() const {
    return is<Journaled, Preparing, Prepared, Submitting>();
  }
  [[nodiscard]] bool is_superseded() const { return is<Superseded>(); }
  [[nodiscard]] std::optional<SlurmJobId> slurm_job() const {
    if (const auto* known = std::get_if<Known>(&state)) return known->job;
    return is_superseded() ? std::get<Superseded>(state).job : std::nullopt;
  }

  std::int64_t number = 0;
  std::string token;
  State state = Unanswered{};

  // How it was submitted.
  Timestamp sent_at;
  Timestamp controller_started;
  // A controller that has just restarted may give out the id of a job that it forgot, and then take
  // that job's end for this one's.
  bool after_restart = false;
  // Where the site sells priority: as submitted, or else as Slurm first showed it.
  std::optional<std::string> qos;
  std::int64_t nice = 0;
  bool requeues_failed_launch = false;  // So a run that ends as cancelled was cancelled by someone.
  std::vector<std::string> avoided_nodes;  // Where earlier attempts could not start.
  // It names its cluster, and its wrapper answers pings. That is not known of an attempt of version
  // 0.1.0, nor of one that a restored journal has found in Slurm.
  bool has_current_form = false;
  std::optional<Seconds> grace;  // That its wrapper gives when it must yield.
  bool yields = false;           // Its partition's jobs did, when it was submitted.
  bool has_deadline = false;     // Of ours, at which Slurm drops it unstarted.

  // What amendments have made of it.
  bool is_outdated = false;  // It has the terms of before one, and must make way for another.
  // A controller that crashes may come back with one of these time limits.
  std::vector<std::int64_t> former_minutes;
  Timestamp retimed_under;

  // What Slurm has shown of it.
  std::optional<Timestamp> seen_under;  // The start of the controller that last did.
  std::optional<Demand> granted;        // What the site's submit plugin made of the request.
};

}  // namespace spillway
