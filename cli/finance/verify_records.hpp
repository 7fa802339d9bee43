// Checks a file of signed usage records, one a line.
#pragma once

#include <iosfwd>

#include "core/billing/verify.hpp"

namespace spillway::cli {

struct TenantTotal {
  std::int64_t records = 0;
  Money amount;
};
void describe(Json& json, TenantTotal& total);

// A file that held no fault.
struct Verified {
  std::int64_t records = 0;
  Coverage coverage = Coverage::site;
  std::string site;
  std::string currency;
  Timestamp start;
  Timestamp end;
  std::map<std::string, TenantTotal> tenants;
  Money amount;
  ChainHead last;
  std::string statement;  // Its number.
  std::optional<Timestamp> head_at;
  bool complete = false;  // The statement or the head proves that none is missing at the end.
};
void describe(Json& json, Verified& verified);

struct Fault {
  std::optional<std::int64_t> line;
  std::optional<std::int64_t> seq;  // What the record claims, if it can be read at all.
  Error error;
};
void describe(Json& json, Fault& fault);

// What the site has signed about where the records end.
struct Proof {
  std::optional<Statement> statement;
  std::optional<SignedHead> head;
  std::optional<Periods> months;  // With a head: the file holds just these.
};

// Stops at the first fault. A file with no record is one, unless the proof says so.
std::expected<Verified, Fault> verify_records(std::istream& file, const Lineage& site_keys,
                                              const Proof& proof = {});

}  // namespace spillway::cli
