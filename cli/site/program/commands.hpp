// What the operator's commands do. Their options and help are in cli/site/commands.cpp.
#pragma once

#include "cli/framework/command.hpp"
#include "daemon/admin/command.hpp"

namespace spillway::cli {

int show_status(const Arguments& arguments);
int init_site(const Arguments& arguments);
int enrol_site(const Arguments& arguments);
int run_doctor(const Arguments& arguments);
int list_jobs(const Arguments& arguments);
int show_job(const Arguments& arguments);
int cancel_job(const Arguments& arguments);
int show_report(const Arguments& arguments);
int add_tenant(const Arguments& arguments);
int remove_tenant(const Arguments& arguments);
int show_or_set_limits(const Arguments& arguments);
int show_audit(const Arguments& arguments);
int close_month(const Arguments& arguments);
int credit_job(const Arguments& arguments);
int back_up(const Arguments& arguments);
int restore(const Arguments& arguments);
int reconcile_at_site(const Arguments& arguments);

// For the commands that only pass a verb on, and print the answer.
int tell_daemon(Verb verb, const Arguments& arguments);
void print_answer(AdminAnswer answer);

std::string line_of(const AuditEntry& entry);

}  // namespace spillway::cli
