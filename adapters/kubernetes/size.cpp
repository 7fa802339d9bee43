#include "adapters/kubernetes/size.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"

namespace spillway::kubernetes {
namespace {

constexpr std::string_view device_class = "deviceclass.resource.kubernetes.io/";
constexpr std::string_view cpu_class = "deviceclass.resource.kubernetes.io/dra.cpu";
constexpr std::string_view any_gpu =
    "nvidia.com/gpu amd.com/gpu gpu.nvidia.com gpu.amd.com gpu.example.com";
constexpr std::string_view gpu_selectors =
    "nvidia.com/gpu.product amd.com/gpu.product-name cloud.google.com/gke-accelerator";

struct Amounts {
  Quantity cpu;
  Quantity memory;
  std::int64_t gpus = 0;

  Amounts operator+(const Amounts& other) const {
    return {cpu + other.cpu, memory + other.memory, gpus + other.gpus};
  }
};

Amounts most_of(const Amounts& one, const Amounts& other) {
  return {std::max(one.cpu, other.cpu), std::max(one.memory, other.memory),
          std::max(one.gpus, other.gpus)};
}

// The name of the GPU that a resource stands for, if it stands for one.
std::string gpu_named_by(std::string_view resource) {
  if (resource.starts_with(device_class)) {
    resource.remove_prefix(device_class.size());
    return resource.contains("gpu") || resource.starts_with("mig.") ? std::string{resource} : "";
  }
  if (among(resource, any_gpu)) return std::string{resource};
  return resource.starts_with("nvidia.com/mig-")
             ? std::string{resource.substr(resource.find('/') + 1)}
             : "";
}

void check_same_kind(const GpuRequest& one, const GpuRequest& other) {
  if (one.name.empty() || other.name.empty() || one.name == other.name) return;
  other.where.unsupported(fmt::format("one job has one kind of GPU, and this one also asks for {}",
                                      in_quotes(one.name)),
                          "ask for the same kind everywhere");
}

std::int64_t read_gpus(const std::string& resource, const Field& field, Quantity amount,
                       Size& size) {
  const std::string name = gpu_named_by(resource);
  const bool is_any = among(name, any_gpu);
  if (!is_any && !is_name(name)) {
    field.unsupported("sites sell only CPUs, memory and GPUs",
                      "remove it, or ask for a GPU as nvidia.com/gpu");
  }
  const std::int64_t count = rounded_up(amount);
  if (units(count) != amount || count > limits::per_node)
    field.refuse("is no number of whole GPUs", fmt::format("ask for 0 to {}", limits::per_node));
  const GpuRequest request{0, name, is_any, field};
  check_same_kind(size.gpus, request);
  size.gpus = request;
  if (resource.starts_with(device_class)) size.gpu_class = field;
  return count;
}

// Slurm has one number that both reserves and caps, so a limit counts in place of its request.
std::map<std::string, Field> stated_in(const Field& resources) {
  resources.expect("requests limits", {{"claims", "sites have no resource claims",
                                        "ask for nvidia.com/gpu, or use the gres annotation"}});
  std::map<std::string, Field> stated;
  for (const auto& [name, request] : resources["requests"].entries()) {
    if (request) stated[name] = request;
  }
  for (const auto& [name, limit] : resources["limits"].entries()) {
    if (!limit) continue;
    const Field request = std::exchange(stated[name], limit);
    if (!request) continue;
    if (request.quantity() > limit.quantity()) request.refuse("is above its limit", "lower it");
    if (!gpu_named_by(name).empty() && request.quantity() != limit.quantity())
      request.refuse("differs from its limit", "give GPUs only under limits");
  }
  return stated;
}

Amounts read_amounts(const std::map<std::string, Field>& stated, Size& size) {
  Amounts amounts;
  for (const auto& [name, field] : stated) {
    const Quantity amount = *field.quantity();
    if (amount == Quantity{}) continue;
    if (name == cpu_class) {
      if (stated.contains("cpu")) field.refuse("stands beside cpu", "keep one of them");
      size.cpu_class = field;
      amounts.cpu = amount;
    } else if (name == "cpu") {
      amounts.cpu = amount;
    } else if (name == "memory") {
      amounts.memory = amount;
    } else if (name == "ephemeral-storage") {
      field.notice("is ignored: a node's local disk is not on offer");
    } else {
      amounts.gpus += read_gpus(name, field, amount, size);
    }
  }
  return amounts;
}

void read_selector(const Field& selector, Size& size) {
  for (const auto& [key, field] : selector.entries()) {
    if (key == "kubernetes.io/os" && field.text() == "linux") continue;
    if (!among(key, gpu_selectors) || size.gpus.count == 0) {
      field.unsupported("a site's nodes have no such label",
                        "remove it, or name a node's feature in the constraints annotation");
    }
    const GpuRequest request{size.gpus.count, field.required().name(), false, field};
    if (!size.gpus.is_any) check_same_kind(size.gpus, request);
    size.gpus = request;
  }
}

}  // namespace

std::int64_t cpus_in(Quantity amount, const Field& where) {
  if (rounded_up(amount) <= limits::per_node) return rounded_up(amount);
  where.refuse(fmt::format("asks for more than {} CPUs", limits::per_node), "ask for fewer");
}

std::int64_t mebibytes_in(Quantity amount, const Field& where) {
  const Quantity mebibyte = units(limits::mib);
  if (amount != Quantity{} && amount < mebibyte)
    where.notice("asks for under 1 MiB of memory: a bare number is bytes, and m is a thousandth");
  if (rounded_up(amount, mebibyte) <= limits::memory_mib) return rounded_up(amount, mebibyte);
  where.refuse(fmt::format("asks for more than {} MiB of memory", limits::memory_mib),
               "ask for less");
}

Size read_size(const Field& spec, std::span<const Field> fields,
               std::span<PodContainer> containers) {
  Size size;
  Amounts running;
  Amounts peak;
  Field unsized;
  for (std::size_t at = 0; at < fields.size(); ++at) {
    const Amounts own = read_amounts(stated_in(fields[at]["resources"]), size);
    containers[at].first_gpu = running.gpus;
    containers[at].gpus = own.gpus;
    if (containers[at].part == PodContainer::Part::main && own.memory == Quantity{})
      unsized = fields[at];
    peak = most_of(peak, running + own);
    if (containers[at].part != PodContainer::Part::init) running = running + own;
  }
  spec["resources"]["requests"].expect("cpu memory");
  spec["resources"]["limits"].expect("cpu memory");
  const Amounts whole = read_amounts(stated_in(spec["resources"]), size);
  if (whole.cpu != Quantity{}) peak.cpu = whole.cpu;
  if (whole.memory != Quantity{}) peak.memory = whole.memory;
  const Field overhead = spec["overhead"];
  overhead.expect("cpu memory");
  size.cpus = cpus_in(peak.cpu + overhead["cpu"].quantity().value_or(Quantity{}), spec);
  size.memory_mib =
      mebibytes_in(peak.memory + overhead["memory"].quantity().value_or(Quantity{}), spec);
  if (unsized && peak.memory != Quantity{} && whole.memory == Quantity{}) {
    unsized.notice(
        fmt::format("states no memory, so it must fit in the {} MiB of the pod's other containers; "
                    "state its own if it needs more",
                    size.memory_mib));
  }
  size.gpus.count = peak.gpus;
  read_selector(spec["nodeSelector"], size);
  return size;
}

Size larger(Size size, const Size& other) {
  check_same_kind(size.gpus, other.gpus);
  size.cpus = std::max(size.cpus, other.cpus);
  size.memory_mib = std::max(size.memory_mib, other.memory_mib);
  if (other.gpus.count > size.gpus.count) size.gpus = other.gpus;
  if (other.cpu_class) size.cpu_class = other.cpu_class;
  if (other.gpu_class) size.gpu_class = other.gpu_class;
  return size;
}

}  // namespace spillway::kubernetes
