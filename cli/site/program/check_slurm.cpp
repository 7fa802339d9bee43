// Holds Slurm's settings against the site's.
#include <fmt/format.h>

#include <set>

#include "cli/site/program/checks.hpp"
#include "core/base/text.hpp"
#include "daemon/market/offer.hpp"

namespace spillway::cli {
namespace {

bool lists(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::any_of(
      names, [&](const std::string& each) { return lower_case(each) == lower_case(name); });
}

void check_access(CheckReport& report, const Config& config, const Cluster& cluster,
                  const Examination& slurm) {
  constexpr std::chrono::days soon{7};
  report.pass("slurm",
              fmt::format("controller {} accepts our {}, through libslurm {}", cluster.version,
                          config.slurm.auth == SlurmAuth::jwt ? "JWT" : "munge key",
                          slurm.library_version));
  if (!slurm.token_expiry) return;
  const std::string expires = "the JWT expires at " + to_rfc3339(*slurm.token_expiry);
  if (*slurm.token_expiry > SystemClock{}.now() + soon) return report.pass("token", expires);
  report.warn("token", expires,
              fmt::format("have a timer write 'scontrol token lifespan=SECONDS' to {}",
                          config.slurm.token_file));
}

void check_partitions(CheckReport& report, const Config& config, const Cluster& cluster) {
  std::vector<std::string> problems;
  const Offering offering = make_offering(config, cluster, problems);
  for (const std::string& problem : problems)
    report.fail("partitions", problem, "compare with 'sinfo --summarize'");
  for (const Partition& partition : cluster.partitions) {
    const auto wanted = config.partitions.find(partition.name);
    if (wanted == config.partitions.end()) continue;
    std::set<std::string> unpriced;
    for (const NodeShape& shape : partition.shapes) {
      for (const auto& [type, count] : shape.gpus) {
        if (!wanted->second.prices.gpu_hour.contains(type)) unpriced.insert(type);
      }
    }
    if (unpriced.empty()) continue;
    report.warn("partitions",
                fmt::format("in {}, GPUs of type {} have no price, so they are not on offer",
                            partition.name, fmt::join(unpriced, ", ")),
                "add them to its gpu_hour, where \"0\" gives them away");
  }
  report.otherwise("partitions",
                   fmt::format("Slurm has the {} on offer", offering.partitions.size()));
}

void check_purge_age(CheckReport& report, const Examination& slurm) {
  const Seconds enough = slurm.has_accounting ? Seconds{60} : Seconds{3600};
  const std::string finding = slurm.purge_age == Seconds{} ? "Slurm never forgets an ended job"
                                                           : "Slurm forgets an ended job after " +
                                                                 format_duration(slurm.purge_age);
  if (slurm.purge_age == Seconds{} || slurm.purge_age >= enough)
    return report.pass("purge age", finding);
  report.warn(
      "purge age",
      finding + (slurm.has_accounting ? ", so results often wait for slurmdbd"
                                      : ", so a longer outage of the daemon leaves use unbilled"),
      fmt::format("set MinJobAge={} in slurm.conf{}", enough.count(),
                  slurm.has_accounting ? "" : ", or run slurmdbd"));
}

void check_classes(CheckReport& report, const Config& config, const Examination& slurm) {
  for (const auto& [name, each] : config.classes) {
    if (!each.qos.empty() && !lists(slurm.qos, each.qos)) {
      report.fail("classes",
                  fmt::format("Slurm has no QOS {}, which class {} names", each.qos, name),
                  "sacctmgr add qos " + each.qos);
    }
    if (each.preemptible == true && !slurm.preempts) {
      report.warn("classes",
                  fmt::format("class {} is sold as preemptible, but Slurm preempts nothing", name),
                  "set PreemptType and PreemptMode in slurm.conf");
    }
  }
  if (!config.classes.empty()) report.otherwise("classes", "Slurm has what each class names");
}

void check_accounts(CheckReport& report, const Config& config, const Examination& slurm) {
  std::map<std::string, std::string> accounts;  // By user. Empty for its default.
  for (const std::string& user : config.pool.users) accounts[user];
  for (const auto& [name, tenant] : config.tenants)
    accounts[tenant.user] = lower_case(tenant.account);
  std::map<std::string, std::string> users;  // By account.
  std::vector<std::string> unlimited;
  for (const auto& [user, account] : accounts) {
    const auto own = slurm.associations.contains(user) ? slurm.associations.at(user)
                                                       : std::vector<Association>{};
    const auto found = std::ranges::find_if(own, [&, &wanted = account](const Association& each) {
      return wanted.empty() ? each.is_default : each.account == wanted;
    });
    const std::string fix =
        fmt::format("sacctmgr add account {0}; sacctmgr add user {1} account={0}",
                    account.empty() ? user : account, user);
    if (found == own.end()) {
      const std::string finding = fmt::format("user {} has no Slurm account{}{}", user,
                                              account.empty() ? "" : " ", account);
      slurm.enforces_accounts
          ? report.fail("accounts", finding + ", so Slurm refuses its jobs", fix)
          : report.warn("accounts", finding + ", so its jobs run outside Slurm's fair share", fix);
      continue;
    }
    if (const auto [first, is_new] = users.try_emplace(found->account, user); !is_new) {
      report.warn(
          "accounts",
          fmt::format("users {} and {} share the account {}", first->second, user, found->account),
          "give each tenant an account of its own");
    }
    if (!found->has_limits) unlimited.push_back(found->account);
    for (const auto& [name, each] : config.classes) {
      if (each.qos.empty() || lists(found->qos, each.qos)) continue;
      report.warn("accounts", fmt::format("user {} may not use the QOS of class {}", user, name),
                  fmt::format("sacctmgr modify user {} set qos+={}", user, each.qos));
    }
  }
  report.otherwise("accounts", "each tenant has a Slurm account of its own");
  if (unlimited.empty()) return;
  report.warn("hard bounds",
              fmt::format("Slurm sets no limit on {} tenant account(s), such as {}",
                          unlimited.size(), unlimited.front()),
              fmt::format("sacctmgr modify account {} set GrpTRES=cpu=N GrpSubmitJobs=N",
                          unlimited.front()));
}

void check_hard_bounds(CheckReport& report, const Examination& slurm) {
  const auto require = [&](bool holds, const char* finding, const char* fix) {
    if (!holds) report.warn("hard bounds", finding, fix);
  };
  const auto constrains = [&](const char* key) {
    return slurm.task_plugins.contains("cgroup") && slurm.cgroup.contains(key) &&
           slurm.cgroup.at(key) == "yes";
  };
  require(slurm.process_tracking.contains("cgroup"), "a job's processes can outlive it",
          "set ProctrackType=proctrack/cgroup in slurm.conf");
  require(constrains("ConstrainCores") && constrains("ConstrainRAMSpace") &&
              constrains("ConstrainDevices"),
          "no cgroup keeps a job to its CPUs, memory and GPUs",
          "set TaskPlugin=task/cgroup in slurm.conf, and ConstrainCores, ConstrainRAMSpace and "
          "ConstrainDevices in cgroup.conf");
  require(slurm.has_accounting && slurm.enforces_limits,
          "Slurm enforces no association limits, so only spillwayd bounds a tenant",
          "run slurmdbd, and set AccountingStorageEnforce=limits,qos in slurm.conf");
  require(slurm.hides_jobs, "a tenant's job can list everyone's jobs",
          "set PrivateData=jobs,usage,users,accounts in slurm.conf");
  report.otherwise("hard bounds", "cgroups, association limits and PrivateData are set");
}

void check_site_rules(CheckReport& report, const Config& config, const Examination& slurm) {
  for (const std::string& hook : slurm.sbatch_hooks) {
    report.warn(
        "site rules",
        fmt::format("tenants' jobs do not go through sbatch, so they meet no rule at submit of {}",
                    hook),
        "put the rules that must bind them into job_submit.lua");
  }
  if (slurm.hidden_prolog_seconds > 0 && config.slurm.auth == SlurmAuth::jwt) {
    report.warn("prolog",
                fmt::format("under JWT the daemon cannot see when a node's Prolog ends, so it "
                            "takes the job's word, up to the {} s of BatchStartTimeout",
                            slurm.hidden_prolog_seconds),
                "set PrologFlags=Alloc in slurm.conf, without NoHold");
  }
}

void check_extras(CheckReport& report, const Config& config, const Examination& slurm) {
  std::set<std::string> reservations{config.pool.terms.reservation};
  for (const auto& [name, tenant] : config.tenants) reservations.insert(tenant.reservation);
  for (const std::string& name : reservations) {
    if (name.empty() || lists(slurm.reservations, name)) continue;
    report.fail("reservations", "Slurm has no reservation " + name,
                "create it with 'scontrol create reservation', or take it out of the config");
  }
  if (!config.idle.after) return;
  if (slurm.use_gathering.empty() || slurm.use_gathering.ends_with("none")) {
    report.warn("idle", "Slurm measures no CPU use, so no idle job is found",
                "set JobAcctGatherType=jobacct_gather/cgroup in slurm.conf");
  }
  const bool sells_gpus = std::ranges::any_of(
      config.partitions, [](const auto& each) { return !each.second.prices.gpu_hour.empty(); });
  if (sells_gpus && config.idle.gpu_command.empty() &&
      !slurm.tracked_resources.contains("gpuutil")) {
    report.warn("idle", "Slurm records no use of GPUs, so no idle GPU job is found",
                "name a gpu_command under [idle]");
  }
}

}  // namespace

std::optional<Cluster> check_slurm(CheckReport& report, const Config& config,
                                   const Launcher& launcher) {
  Loop loop;
  const auto scheduler = make_slurm_scheduler(loop, launcher);
  const auto cluster = await<Cluster>(loop, [&](const auto& reply) { scheduler->survey(reply); });
  if (!report.need("slurm", cluster)) return std::nullopt;
  const auto slurm = examine_slurm(launcher);
  if (!report.need("slurm", slurm)) return *cluster;
  check_access(report, config, *cluster, *slurm);
  const auto view = await<QueueView>(loop, [&](const auto& reply) { scheduler->watch({}, reply); });
  if (report.need("slurm", view)) check_clock(report, "the controller's clock", view->now);
  check_partitions(report, config, *cluster);
  check_purge_age(report, *slurm);
  check_classes(report, config, *slurm);
  check_site_rules(report, config, *slurm);
  check_extras(report, config, *slurm);
  if (slurm->has_accounting) check_accounts(report, config, *slurm);
  check_hard_bounds(report, *slurm);
  return *cluster;
}

}  // namespace spillway::cli
