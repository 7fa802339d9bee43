#include "cli/transfer/remote.hpp"

#include "core/jws.hpp"

namespace spillway::cli {

Result<Remote::Answer> Remote::attempt(Errand& errand, std::string_view data) {
  // The first try may only fetch a ticket, as after a restart of the site.
  for (int tries = 0; tries < 2; ++tries) {
    errand.ticket = ticket_;
    errand.number = ++number_;
    const auto parcel =
        client_.send_errand(site_, wrap({sign_jws(Signed::errand, to_json(errand), key_), data}));
    if (!parcel) return fail(parcel.error());
    const auto [line, content] = unwrap(*parcel);
    auto answer = from_json<ErrandAnswer>(line);
    if (!answer) return fail(Reason::invalid, "in the site's answer, " + answer.error().cause);
    if (answer->error) return fail(std::move(*answer->error));
    if (answer->ticket.empty()) return Answer{std::move(*answer), std::string{content}};
    ticket_ = answer->ticket;
  }
  return fail(Reason::unavailable, "the site keeps asking for a new ticket");
}

Remote::Answer Remote::run(Errand errand, std::string_view data) {
  errand.job_folder = job_folder_;
  return must(patience_([&] { return attempt(errand, data); }));
}

void Remote::list(const std::string& path, bool recursive,
                  const std::function<void(std::vector<FileEntry>&)>& each) {
  Errand errand{.deed = Deed::list, .path = {path}, .recursive = recursive};
  for (bool more = true; more;) {
    Answer page = run(errand);
    if (page.entries.empty()) return;
    more = page.more && page.entries.back().path != errand.after;
    errand.after = page.entries.back().path;
    each(page.entries);
  }
}

}  // namespace spillway::cli
