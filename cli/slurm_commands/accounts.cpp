// sacctmgr and sshare. The market has no accounts, and sbatch takes any. So they list none, from
// which tools conclude that there is nothing to check.
#include "cli/slurm_commands/offers.hpp"
#include "cli/slurm_commands/ruled_table.hpp"
#include "core/base/text.hpp"

namespace spillway::cli::slurm_commands {
namespace {

using enum Takes;
using Record = std::map<std::string, std::string>;  // By the fields' names, in lower case.

constexpr int account_width = 10;

constexpr auto sacctmgr_flags = std::to_array<Flag>({{"associations", 's'},
                                                     {"immediate", 'i'},
                                                     {"noheader", 'n'},
                                                     {"oneliner", 'o'},
                                                     {"parsable", 'p'},
                                                     {"parsable2", 'P'},
                                                     {"quiet", 'Q'},
                                                     {"readonly", 'r'},
                                                     {"verbose", 'v'}});

constexpr auto sshare_flags = std::to_array<Flag>({{"accounts", 'A', value},
                                                   {"all", 'a'},
                                                   {"clusters", 'M', value},
                                                   {"format", 'o', value},
                                                   {"long", 'l'},
                                                   {"noheader", 'n'},
                                                   {"parsable", 'p'},
                                                   {"parsable2", 'P'},
                                                   {"partition", 'm'},
                                                   {"users", 'u', value},
                                                   {"Users", 'U'},
                                                   {"verbose", 'v'}});

void print_records(const Arguments& arguments, std::string_view format,
                   const std::vector<Record>& records) {
  std::vector<Heading> headings;
  for (const std::string_view field : split_at(format, ','))
    headings.push_back({std::string{name_in(field)}, width_in(field, account_width)});
  const RuledTable table{headings, arguments};
  table.print_heading();
  for (Record record : records) {
    Words cells;
    for (const Heading& each : headings) cells.push_back(record[lower_case(each.name)]);
    table.print_row(cells);
  }
}

// Slurm takes a word that is cut short.
bool means(const std::string& word, std::string_view whole) {
  return !word.empty() && whole.starts_with(lower_case(word));
}

}  // namespace

int sacctmgr(const Words& words) {
  const Arguments arguments = read_flags(words, {sacctmgr_flags});
  const Words& rest = arguments.unparsed;
  if (rest.size() < 2 || (!means(rest[0], "show") && !means(rest[0], "list"))) {
    throw Failure{Reason::not_offered, "on the market it can only `show` or `list`",
                  "`spillway member` shares your credit with others"};
  }
  const bool of_clusters = means(rest[1], "clusters");
  const bool of_classes = means(rest[1], "qos");
  std::string format = of_classes ? "Name,Cluster,UsageFactor" : "Cluster,Account,User,QOS";
  for (const std::string& word : rest) {
    const std::size_t equals = word.find('=');
    if (equals != std::string::npos && means(word.substr(0, equals), "format"))
      format = word.substr(equals + 1);
  }
  Queue queue;
  std::vector<Record> records;
  for (const ledger::Offer& offer : offers_for({}, queue)) {
    const std::string& site = offer.offering.site;
    if (of_clusters) records.push_back({{"cluster", site}});
    for (const PriorityClass& each : offer.offering.classes) {
      if (!of_classes) break;
      records.push_back(
          {{"name", each.name}, {"cluster", site}, {"usagefactor", to_string(each.price_factor)}});
    }
  }
  print_records(arguments, format, records);
  return 0;
}

int sshare(const Words& words) {
  const Arguments arguments = read_flags(words, {sshare_flags});
  print_records(
      arguments,
      arguments.get(
          "format",
          "Account%-20,User,RawShares,NormShares%11,RawUsage%11,EffectvUsage%13,FairShare"),
      {});
  return 0;
}

}  // namespace spillway::cli::slurm_commands
