// spillway site
#include "cli/site/commands.hpp"

#include <fmt/core.h>

#include "cli/finance/selection.hpp"
#include "cli/framework/programs.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

Parameter config_option() {
  return {option, "--config", fmt::format("The daemon's settings ({})", config_path_in_help),
          "FILE"};
}

Command init_command() {
  return {
      .name = "init",
      .summary = "Write a working config, and its keys, from what Slurm reports",
      .parameters = {{required_option, "--workspace",
                      "For jobs' folders; every compute node must see it", "DIR"},
                     {option, "--ledger", "The market; by default one on this machine", "URL"},
                     {option, "--name", "The site's name; by default Slurm's ClusterName", "NAME"},
                     {option, "--trial-user", "Runs a first job; by default, you", "USER"},
                     {option, "--token-file", "Use this JWT, not munge", "FILE"},
                     {option, "--state-dir", "For the journal (/var/lib/spillway)", "DIR"},
                     config_option()},
      .example = "sudo spillway site init --workspace /shared/spillway",
      .details = "It offers only Slurm's default partition, and overwrites no file."};
}

Command enrol_command() {
  return {.name = "enrol",
          .summary = "Add the site and its tenants to a ledger whose admin you are",
          .parameters = {{option, "--credit", "Give each tenant this much, once", "AMOUNT"},
                         {option, "--key",
                          "The admin's key; by default admin.key beside the config", "FILE"},
                         config_option()},
          .example = "sudo spillway site enrol --credit 10",
          .details = "It is safe to repeat."};
}

Command doctor_command() {
  return {
      .name = "doctor",
      .summary = "Check the whole setup, and say how to fix what is wrong; exits 1 on a failure",
      .parameters = {{option, "--wait", "For the test job (60s); 0s runs none", "DURATION"},
                     config_option(),
                     json_flag()},
      .example = "sudo spillway site doctor",
      .details =
          "It runs one small, unbilled job as a tenant, to see the workspace from a compute node."};
}

Command limits_command() {
  return {
      .name = "limits",
      .summary = "Show use against each limit, or change one at once",
      .parameters = {{optional_word, "KEY", "As in the config file, with its table in front"},
                     {optional_word, "VALUE", "As in the config file, or 'none' for no limit"},
                     {flag, "--reset", "Go back to the file's value"},
                     config_option(),
                     json_flag()},
      .example = "spillway site limits tenants.acme.max_cpus 64",
      .details =
          "A change is kept in the journal, and holds over reloads and restarts until --reset.\n"
          "A lower limit ends no job: admission waits until use has fallen below it."};
}

Command audit_command() {
  return {.name = "audit",
          .summary = "Print the log of admissions, refusals and operators' actions",
          .parameters = {{option, "--after", "Only the entries that follow this one", "NUMBER"},
                         {option, "--tenant", "Only those about this tenant", "NAME"},
                         config_option(),
                         {flag, "--json", "Print one JSON object a line"}},
          .example = "spillway site audit --tenant acme"};
}

Command close_command() {
  return {
      .name = "close",
      .summary = "Close a month for good, with a signed statement and an invoice for each tenant",
      .parameters = {{word, "MONTH", "One that has ended in UTC, such as 2026-03"},
                     {flag, "--dry-run", "Only show the payers, the tax and the amounts"},
                     {flag, "--offline", "Do without the billing details that the ledger has"},
                     config_option(),
                     market_option()},
      .example = "sudo spillway site close 2026-03",
      .details =
          "It is safe to repeat. What is signed or credited later appears in the next month, as a "
          "correction."};
}

Command credit_command() {
  return {
      .name = "credit",
      .summary = "Give a tenant back some or all of what an ended job cost",
      .parameters = {{word, "JOB", "Its id on the market"},
                     {optional_word, "AMOUNT", "By default, all of it"},
                     {required_option, "--reason", "The tenant sees it on its statement", "TEXT"},
                     {option, "--reference",
                      "A repeat of it credits nothing; by default, a hash of the rest", "TEXT"},
                     config_option(),
                     market_option()},
      .example = "sudo spillway site credit 1234 2.50 --reason 'slow file system'"};
}

Parameter job_word() { return {word, "JOB", "Its id on the market, or ID_TASK"}; }

Command site_jobs_command() {
  return {.name = "jobs",
          .summary = "List the market's jobs, with their tenants, users, Slurm ids and earnings",
          .parameters = {{option, "--slurm", "Only the one that has had this id in Slurm", "ID"},
                         {option, "--tenant", "Only this tenant's", "NAME"},
                         config_option(),
                         json_flag()},
          .example = "sudo spillway site jobs --slurm 48211"};
}

Command site_show_command() {
  return {.name = "show",
          .summary = "Show one job with its script, attempts, folder and audit entries",
          .parameters = {job_word(), config_option(), market_option(), json_flag()},
          .example = "sudo spillway site show 1234"};
}

Command site_cancel_command() {
  return {.name = "cancel",
          .summary = "End one job, whether it waits or runs",
          .parameters = {job_word(),
                         {required_option, "--reason", "The tenant reads it", "TEXT"},
                         config_option(),
                         market_option()},
          .example = "sudo spillway site cancel 1234 --reason 'it scans our network'",
          .details = "Time that has run is charged. 'spillway site credit' gives it back."};
}

Command site_report_command() {
  return {
      .name = "report",
      .summary = "Show who got the capacity, what the market earned, and what it cost local users",
      .parameters = {{option, "--from", "The first day, in UTC; by default 30 days are shown",
                      "DAY"},
                     {option, "--to", "The last day; by default today", "DAY"},
                     config_option(),
                     json_flag()},
      .example = "sudo spillway site report --from 2026-03-01 --to 2026-03-31",
      .details =
          "BLOCKED counts the local jobs that a market job kept waiting. Each wait runs from then "
          "to the job's start."};
}

Command add_tenant_command() {
  return {
      .name = "tenant add",
      .summary = "Take on a tenant",
      .parameters =
          {{word, "NAME", "As the ledger knows it, or will"},
           {word, "KEY", "Its public key's file; get it from the tenant"},
           {required_option, "--user", "The Unix user of its jobs, which nobody else has", "USER"},
           {option, "--account", "Their Slurm account; by default the user's own", "NAME"},
           {option, "--credit", "Give it this much, once, if you are the ledger's admin", "AMOUNT"},
           config_option()},
      .example = "sudo spillway site tenant add acme acme.key.pub --user acme",
      .details =
          "It adds a table to the config, reloads the daemon, and prints the commands for what it "
          "may not do itself.\nIt is safe to repeat."};
}

Command remove_tenant_command() {
  return {
      .name = "tenant remove",
      .summary = "Take a tenant off the site; its jobs in Slurm go on, and the rest are cancelled",
      .parameters = {{word, "NAME", "One of the config, or of the pool"},
                     {flag, "--cancel", "End its jobs in Slurm too"},
                     {flag, "--erase", "The same, and delete its files and its scripts for good"},
                     config_option()},
      .example = "sudo spillway site tenant remove acme --erase",
      .details = "Signed records stay. The tenant does not come back through the pool."};
}

}  // namespace

Group site_group() {
  const Parameter config = config_option();
  const Parameter tenant{optional_word, "TENANT", "Only this one"};
  Group group{
      "site",
      "Set up and look after a site",
      {{.name = "status",
        .summary = "Show the running daemon's health, jobs and unsent reports",
        .parameters = {config, json_flag()},
        .example = "spillway site status"},
       init_command(),
       enrol_command(),
       doctor_command(),
       site_jobs_command(),
       site_show_command(),
       site_cancel_command(),
       site_report_command(),
       add_tenant_command(),
       remove_tenant_command(),
       limits_command(),
       {.name = "reload",
        .summary = "Read the config file again, as on SIGHUP; a bad one changes nothing",
        .parameters = {config},
        .example = "spillway site reload"},
       {.name = "drain",
        .summary = "Admit no more jobs; those in Slurm go on, and the rest wait",
        .parameters = {config},
        .example = "spillway site drain"},
       {.name = "suspend",
        .summary = "The same for one tenant",
        .parameters = {{word, "TENANT", "Its name"}, config},
        .example = "spillway site suspend acme"},
       {.name = "resume",
        .summary = "End a drain, or a tenant's suspension",
        .parameters = {tenant, config},
        .example = "spillway site resume"},
       {.name = "cancel-all",
        .summary = "Cancel every market job, running or waiting, and drain",
        .parameters = {tenant, config},
        .example = "spillway site cancel-all",
        .details = "With a tenant, it cancels that one's jobs and suspends it. Time that has "
                   "run is charged."},
       audit_command(),
       close_command(),
       credit_command(),
       {.name = "backup",
        .summary = "Copy the journal, also while the daemon runs",
        .parameters = {{word, "FILE", "Where to write; never overwritten"}, config},
        .example = "spillway site backup journal-monday.db"},
       {.name = "restore",
        .summary = "Replace the journal with a backup, while the daemon is stopped",
        .parameters = {{word, "FILE", "What 'site backup' wrote"}, config},
        .example = "spillway site restore journal-monday.db"}}};
  for (Command& command : group.commands) command.run = run_in_site_program;
  return group;
}

}  // namespace spillway::cli
