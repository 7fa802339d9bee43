// What each honoured option does to the job. An error's cause completes "--option 'value' ...".
#pragma once

#include "adapters/sbatch/options.hpp"
#include "adapters/sbatch/values.hpp"

namespace spillway::sbatch::effects {

template <class T, class Into>
Result<void> store(Result<T> parsed, Into& into) {
  if (!parsed) return fail(parsed.error());
  into = std::move(*parsed);
  return {};
}

template <std::string JobSpec::* field>
Result<void> text(Draft& draft, std::string_view value) {
  draft.spec.*field = value;
  return {};
}

template <std::optional<std::int64_t> Resources::* field>
Result<void> count(Draft& draft, std::string_view value) {
  return store(parse_count(value), draft.spec.resources.*field);
}

template <std::optional<std::int64_t> Placement::* field>
Result<void> place(Draft& draft, std::string_view value) {
  return store(parse_count(value), draft.spec.resources.placement.*field);
}

template <bool Submission::* field>
Result<void> flag(Draft& draft, std::string_view) {
  draft.*field = true;
  return {};
}

// For an option that has done its work by the time the job is put together.
inline Result<void> read_earlier(Draft&, std::string_view) { return {}; }

template <std::string Labels::* field>
Result<void> label(Draft& draft, std::string_view value) {
  draft.labels.*field = value;
  return {};
}

template <bool wanted>
Result<void> requeue(Draft& draft, std::string_view) {
  draft.spec.requeue = wanted;
  draft.forbids_requeue = !wanted;
  return {};
}

template <Per per>
Result<void> memory(Draft& draft, std::string_view value) {
  draft.memory.emplace_back(draft.setting, Memory{.per = per});
  return store(parse_mebibytes(value), draft.memory.back().second.mib);
}

Result<void> add_gpus(Draft& draft, const Result<Gpus>& gpus);

template <Per per>
Result<void> gpus(Draft& draft, std::string_view value) {
  return add_gpus(draft, parse_gpus(value, per));
}

std::string log_pattern(Draft& draft, std::string_view value);

template <std::string JobSpec::* field>
Result<void> output(Draft& draft, std::string_view value) {
  draft.spec.*field = log_pattern(draft, value);
  return {};
}

Result<void> array(Draft& draft, std::string_view value);
Result<void> begin(Draft& draft, std::string_view value);
Result<void> constraint(Draft& draft, std::string_view value);
Result<void> dependency(Draft& draft, std::string_view value);
Result<void> distribution(Draft& draft, std::string_view value);
Result<void> exclusive(Draft& draft, std::string_view value);
Result<void> exports(Draft& draft, std::string_view value);
Result<void> folder(Draft& draft, std::string_view value);
Result<void> gpu_bind(Draft& draft, std::string_view value);
Result<void> gres(Draft& draft, std::string_view value);
Result<void> gres_flags(Draft& draft, std::string_view value);
Result<void> open_mode(Draft& draft, std::string_view value);
Result<void> hint(Draft& draft, std::string_view value);
Result<void> hold(Draft& draft, std::string_view value);
Result<void> input(Draft& draft, std::string_view value);
Result<void> invalid_dependency(Draft& draft, std::string_view value);
Result<void> least_cpus(Draft& draft, std::string_view value);
Result<void> mail_type(Draft& draft, std::string_view value);
Result<void> mail_user(Draft& draft, std::string_view value);
Result<void> nodes(Draft& draft, std::string_view value);
Result<void> walltime(Draft& draft, std::string_view value);
Result<void> warning(Draft& draft, std::string_view value);

}  // namespace spillway::sbatch::effects
