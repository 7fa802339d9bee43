#include "cli/files/remote.hpp"

#include <fmt/core.h>

#include <mutex>

#include "cli/files/lanes.hpp"
#include "core/crypto/jws.hpp"

namespace spillway::cli {

// A refusal needs no signature: the ledger has its own, and can always withhold an answer.
Result<std::string_view> Remote::vouched(std::string_view file_call, std::string_view text) {
  if (!site_.signs) return text;
  if (!is_signed_answer(text)) {
    auto refusal = from_json<FileAnswer>(unwrap(text).line).value_or(FileAnswer{}).error;
    if (refusal && refusal->reason == Reason::invalid) {
      refusal->fix = fmt::format(
          "if its operator confirms that the site runs version 0.1.0, run 'spillway trust accept "
          "--unsigned {} FILE'",
          site_.name);
    }
    if (refusal) return fail(std::move(*refusal));
  } else if (claimed_signer(Signed::answer, unwrap(text).line) != site_.key) {
    static std::mutex one_at_a_time;
    const std::scoped_lock lock(one_at_a_time);
    site_.key = trust_.site(site_.name).key;  // It may have been handed over meanwhile.
  }
  const auto parcel = open_answer(file_call, text, site_.key);
  if (parcel) return parcel;
  return fail(
      Reason::unauthenticated,
      fmt::format("this answer is not from site '{}': {}", site_.name, parcel.error().cause),
      "tell the site's operator and the ledger's admin");
}

Result<Remote::Answer> Remote::attempt(FileCall& file_call, std::string_view data) {
  // The first try may only fetch a ticket, as after a restart of the site.
  for (int tries = 0; tries < 2; ++tries) {
    file_call.ticket = ticket_;
    file_call.number = ++number_;
    if (site_.signs) file_call.challenge = random_hex(16);
    const std::string asked = sign_jws(Signed::file_call, to_json(file_call), key_);
    wrap_into(parcel_, {asked, data});
    const auto text = client_.send_file_call(site_.name, parcel_);
    const auto parcel = text ? vouched(asked, *text) : fail(text.error());
    if (!parcel) return fail(parcel.error());
    const auto [line, content] = unwrap(*parcel);
    auto answer = from_json<FileAnswer>(line);
    if (!answer) return fail(Reason::invalid, "in the site's answer, " + answer.error().cause);
    if (answer->error) return fail(std::move(*answer->error));
    if (answer->ticket.empty()) return Answer{std::move(*answer), std::string{content}};
    ticket_ = answer->ticket;
  }
  return fail(Reason::unavailable, "the site keeps asking for a new ticket");
}

Remote::Answer Remote::run(FileCall file_call, std::string_view data) {
  file_call.job_folder = job_folder_;
  return must(retry_([&] { return attempt(file_call, data); }));
}

Result<Remote::Answer> Remote::try_once(FileCall file_call) {
  file_call.job_folder = job_folder_;
  return attempt(file_call, {});
}

void Remote::side_by_side(std::size_t count,
                          const std::function<void(Remote&, std::size_t)>& work) {
  if (count <= lanes_max) {
    for (std::size_t at = 0; at < count; ++at) work(*this, at);
    return;
  }
  run_lanes(count, [&](const auto& for_each_number) {
    ledger::Client client = client_.twin();
    Remote lane{client, trust_, key_, site_, job_folder_};
    for_each_number([&](std::size_t at) { work(lane, at); });
  });
}

void Remote::list(const std::string& path, bool recursive,
                  const std::function<void(std::vector<FileEntry>&)>& each) {
  FileCall file_call{.action = FileAction::list, .path = {path}, .recursive = recursive};
  for (bool more = true; more;) {
    Answer page = run(file_call);
    if (page.entries.empty()) return;
    more = page.more && page.entries.back().path != file_call.after;
    file_call.after = page.entries.back().path;
    each(page.entries);
  }
}

}  // namespace spillway::cli
