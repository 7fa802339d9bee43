// What a program can do. Sites, ledgers and clients are upgraded at different times, so each lists
// its features, and is sent nothing that needs another.
#pragma once

#include <string>
#include <vector>

#include "core/base/names.hpp"

namespace spillway {

enum class Feature {
  // What a request may need of its site and its ledger.
  arrays,
  dependencies,
  inputs,
  secrets,
  members,
  workflows,
  max_cost,
  reruns,
  moves,
  pull_secrets,
  runs,
  // Between the programs.
  signed_answers,  // A site signs what it answers about files.
  chain_heads,     // A ledger keeps the heads that sites sign.
  hand_back,       // A restored ledger takes back the requests that it has lost.
  tenant_keys,     // A ledger's feed tells a site of its tenants' new keys.
  input_lists,     // A site keeps the list of a job's inputs.
  log_ends,        // A ledger keeps the end of a long log too.
  mail,            // A ledger's admin has named a mail server.
  labels,          // A ledger keeps the names that a job was given beside its request.
  amendments,      // A job can be changed.
  job_calls,       // A site passes signals on. Its offer says whether it also opens streams.
  streams,         // A ledger relays them.
  billing,         // A ledger keeps tenants' billing details, and lists payments.
};

constexpr auto names_of(Feature) {
  return words("arrays", "dependencies", "inputs", "secrets", "members", "workflows", "max_cost",
               "reruns", "moves", "pull_secrets", "runs", "signed_answers", "chain_heads",
               "hand_back", "tenant_keys", "input_lists", "log_ends", "mail", "labels",
               "amendments", "job_calls", "streams", "billing");
}

// As words, so that a list passes whole through a program that does not know all of them.
using Features = std::vector<std::string>;

Features own_features();  // Those that need no setting.

// A program that lists nothing has what a request could need in version 0.1.0.
bool supports(const Features& listed, Feature feature);

}  // namespace spillway
