#include "adapters/workspace/job_folders.hpp"

#include <algorithm>

#include "adapters/files/tree.hpp"
#include "core/base/input_limits.hpp"

namespace spillway::workspace {
namespace {

constexpr const char* shares_link = "shares";
constexpr const char* expired_mark = "expired";

Result<Folder> control_of(const Folder& scratch, const std::string& name) {
  return scratch.enter_path("control/" + name);
}

Result<void> put_link(const Folder& folder, const std::string& name, const std::string& value) {
  if (symlinkat(value.c_str(), folder.fd(), name.c_str()) == 0 || errno == EEXIST) return {};
  return folder.failure("write", name);
}

// What the tenant has put in the way is no outage.
template <class T>
Result<void> unless_its_own_fault(const Result<T>& result) {
  if (result || result.error().reason != Reason::unavailable) return {};
  return fail(result.error());
}

Result<void> remove_in(const Folder& scratch, const std::string& path, const std::string& name) {
  const auto parent = scratch.enter_path(path);
  return unless_its_own_fault(parent ? remove_tree(*parent, name) : fail(parent.error()));
}

Result<void> remove_unless_shared(const Folder& scratch, const std::string& name) {
  const auto sharers = scratch.enter_path("control/" + name + "/sharers");
  const auto names = sharers ? sharers->names() : fail(sharers.error());
  if (auto read = unless_its_own_fault(names); !read) return read;
  if (names && std::ranges::any_of(*names, is_plain_name)) {
    const auto control = control_of(scratch, name);
    return unless_its_own_fault(control ? put_link(*control, expired_mark, "1")
                                        : fail(control.error()));
  }
  auto done = remove_in(scratch, "jobs", name);
  return done ? remove_in(scratch, "control", name) : done;
}

}  // namespace

std::string folder_used_by(const Folder& scratch, const std::string& name) {
  const auto control = control_of(scratch, name);
  const std::string first = control ? control->read_link(shares_link).value_or(name) : name;
  return is_plain_name(first) ? first : name;
}

Result<Folder> share_folder(const Folder& scratch, const std::string& rerun,
                            const std::string& first) {
  auto folder = scratch.enter_path("jobs/" + first);
  if (!folder) return folder;
  const auto control = control_of(scratch, rerun);
  const auto sharers = scratch.make_path("control/" + first + "/sharers");
  if (!control || !sharers) return fail(control ? sharers.error() : control.error());
  // In this order, the rerun's release finds every mark that it has left.
  auto done = put_link(*control, shares_link, first);
  if (done) done = put_link(*sharers, rerun, "1");
  if (!done) return fail(done.error());
  return folder;
}

Result<void> release_folder(const Folder& scratch, const std::string& name) {
  if (const std::string first = folder_used_by(scratch, name); first != name) {
    auto done = remove_in(scratch, "control/" + first + "/sharers", name);
    const auto control = control_of(scratch, first);
    if (done && control && control->read_link(expired_mark))
      done = remove_unless_shared(scratch, first);
    if (!done) return done;
  }
  return remove_unless_shared(scratch, name);
}

Result<void> keep_input_page(const Folder& scratch, const std::string& name,
                             const std::string& hash) {
  const auto text = scratch.read("uploads/" + hash, 0, limits::chunk_bytes);
  const auto control = control_of(scratch, name);
  if (!text || !control) return fail(text ? control.error() : text.error());
  return TreeWriter{*control, TreeWriter::Sync::never, TreeWriter::Naming::at_once}.write(
      {.path = {"inputs/" + hash}, .size = std::ssize(*text)}, 0, *text);
}

Result<InputPage> input_page_after(const Folder& scratch, const std::string& name,
                                   const std::string& hash) {
  const auto control = control_of(scratch, folder_used_by(scratch, name));
  const auto pages = control ? control->enter("inputs") : fail(control.error());
  auto names = pages ? pages->names() : fail(pages.error());
  if (!names) {
    const bool had_none =
        names.error().reason == Reason::not_found && !(control && control->read_link(staged_mark));
    return had_none ? Result<InputPage>{} : fail(names.error());
  }
  std::erase_if(*names, [&](const std::string& each) { return !is_sha256(each) || each <= hash; });
  if (names->empty()) return {};
  auto text = pages->read(std::ranges::min(*names), 0, limits::chunk_bytes);
  if (!text) return fail(text.error());
  return InputPage{std::move(*text), names->size() > 1};
}

}  // namespace spillway::workspace
