// An input's first line is a site's offering and the rest a tenant's spec, both in JSON. Each party
// quotes from figures that another has chosen.
#include "core/request/quote.hpp"
#include "tests/fuzz/target.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace spillway;
  using namespace spillway::fuzz;
  const std::string_view text = text_of(data, size);
  const auto offering = document<Offering>(cut(text, '\n').first);
  const auto spec = document<JobSpec>(cut(text, '\n').second);
  if (!offering || !spec || !accepted(check_spec(*spec))) return 0;
  const auto quoted = quote(*spec, *offering);
  if (!accepted(quoted)) return 0;

  for (const std::string& notice : quoted->notices) require_readable(notice);
  require(check_spec(quoted->spec).has_value(), "a settled spec is well formed", text);
  require(quoted->ceiling >= Money{} && quoted->ceiling <= money_max, "a ceiling is in range",
          text);
  const JobRequest request{.site = offering->site,
                           .spec = quoted->spec,
                           .prices = quoted->prices,
                           .preemptible = quoted->preemptible,
                           .currency = offering->currency,
                           .ceiling = quoted->ceiling};
  const auto checked = check_terms(request, *offering);
  require(checked && checked->ceiling == quoted->ceiling, "the site agrees with the tenant's quote",
          checked ? "another ceiling" : checked.error().cause);
  return 0;
}
