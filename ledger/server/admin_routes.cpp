// The routes by which the admin oversees the market.
#include "ledger/input_limits.hpp"
#include "ledger/server/serving.hpp"

namespace spillway::ledger {
namespace {

const std::string& subject(const ApiCall& call) { return call.head.path.at(2); }

Result<Answer> parties(ApiCall& call) { return answer(call.books.parties(after(call))); }
Result<Answer> audit(ApiCall& call) { return answer(call.books.audit(after(call))); }
Result<Answer> resume(ApiCall& call) { return answer(call.books.resume(subject(call))); }

template <auto act>
Result<Answer> with_reason(ApiCall& call) {
  return with_body<AdminReason>(
      call, [&](const AdminReason& body) { return (call.books.*act)(subject(call), body.reason); });
}

Result<Answer> transfer(ApiCall& call) {
  return with_body<DisputeTransfer>(
      call, [&](const DisputeTransfer& body) { return call.books.transfer(body); });
}

Result<Answer> set_fee(ApiCall& call) {
  return with_body<Fee>(call, [&](Fee body) { return call.books.set_fee(body); });
}

}  // namespace

std::vector<Route> admin_routes() {
  using enum Role;
  constexpr std::size_t small = limits::small_body_bytes;
  return {in_portal({"GET", "/v1/parties", {admin, finance}, 0, of_whole_market<parties>}),
          in_portal({"GET", "/v1/audit", {admin, finance}, 0, of_whole_market<audit>}),
          {"POST", "/v1/parties/{name}/suspend", {admin}, small, with_reason<&Books::suspend>},
          {"POST", "/v1/parties/{name}/resume", {admin}, small, resume},
          {"POST", "/v1/jobs/{id}/close", {admin}, small, with_reason<&Books::close_job>},
          {"POST", "/v1/transfers", {admin}, small, transfer},
          {"PUT", "/v1/fee", {admin}, small, set_fee}};
}

}  // namespace spillway::ledger
