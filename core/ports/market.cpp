#include "core/ports/market.hpp"

namespace spillway {

void describe(Json& json, Greeting& greeting) {
  json.field("id", greeting.id);
  json.field("currency", greeting.currency);
  json.field("site", greeting.site);
  json.field("now", greeting.now);
  json.field("last_report", greeting.last_report);
  json.field("usage", greeting.usage);
  json.sparse("statements", greeting.statements);
  json.sparse("version", greeting.version);
  json.sparse("features", greeting.features);
}

static void describe_known(Json& json, FeedEntry& entry) {
  json.field("kind", entry.kind);
  json.field("job", entry.job);
  json.field("request", entry.request);
  json.sparse("posted_at", entry.posted_at);
  json.sparse("handovers", entry.handovers);
  json.sparse("tenant", entry.tenant);
  json.sparse("signed_request", entry.signed_request);
  json.sparse("cancelled", entry.cancelled);
  json.sparse("task", entry.task);
  json.sparse("held", entry.held);
  json.sparse("precedents", entry.precedents);
  json.sparse("cancelled_at", entry.cancelled_at);
  json.sparse("unfunded", entry.is_unfunded);
  json.sparse("withheld", entry.is_withheld);
  json.sparse("amendment", entry.amendment);
  json.sparse("proposal", entry.proposal);
}

void describe(Json& json, FeedEntry& entry) {
  const auto problem = Json::attempt([&] { describe_known(json, entry); });
  if (!problem) return;
  entry = {.unreadable = Unreadable{*problem, json.source()}};
  // So much lets a site reject a request that it does not understand.
  Json::attempt([&] {
    json.field("job", entry.job);
    json.field("kind", entry.kind);
    json.field("tenant", entry.tenant);
    json.field("signed_request", entry.signed_request);
  });
}

void describe(Json& json, FeedPage& page) {
  json.field("entries", page.entries);
  json.field("cursor", page.cursor);
  json.field("more", page.more);
  json.field("now", page.now);
}

void describe(Json& json, Report& report) {
  json.field("number", report.number);
  auto problem = Json::attempt([&] {
    json.sparse("status", report.status);
    json.sparse("usage", report.usage);
    json.sparse("statement", report.statement);
  });
  if (!json.reading()) return;
  if (!problem && !report.status && report.usage.empty() && report.statement.empty())
    problem = "it is of a kind that this version does not know";
  if (problem)
    report = {.number = report.number, .unreadable = Unreadable{*problem, json.source()}};
}

void describe(Json& json, ReportBatch& batch) {
  json.field("after", batch.after);
  json.field("reports", batch.reports);
  json.sparse("cursor", batch.cursor);
  json.sparse("heads", batch.heads);
}

void describe(Json& json, ReturnedJob& job) {
  json.field("job", job.job);
  json.field("request", job.request);
  json.sparse("signed_request", job.signed_request);
  json.sparse("posted_at", job.posted_at);
  json.sparse("ended", job.ended);
  json.sparse("held", job.held);
  json.sparse("handovers", job.handovers);
}

void describe(Json& json, LogChunk& chunk) {
  json.field("request", chunk.request);
  json.field("task", chunk.task);
  json.field("stream", chunk.stream);
  json.field("offset", chunk.offset);
  json.field("data", chunk.data);
  json.sparse("at_end", chunk.at_end);
  json.sparse("complete", chunk.complete);
  json.sparse("truncated", chunk.truncated);
  json.sparse("skips", chunk.skips);
}

}  // namespace spillway
