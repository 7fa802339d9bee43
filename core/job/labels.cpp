#include "core/job/labels.hpp"

#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway {

void describe(Json& json, Labels& labels) {
  json.object();
  json.sparse("account", labels.account);
  json.sparse("clusters", labels.clusters);
  json.sparse("partition", labels.partition);
  json.sparse("qos", labels.qos);
  json.sparse("wckey", labels.wckey);
  json.sparse("comment", labels.comment);
}

Labels within_limits(Labels labels) {
  for (std::string* text : {&labels.account, &labels.clusters, &labels.partition, &labels.qos,
                            &labels.wckey, &labels.comment})
    *text = is_utf8(*text) ? shortened(printable(*text), limits::label_bytes) : "";
  return labels;
}

}  // namespace spillway
