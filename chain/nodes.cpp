#include "chain/nodes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "chain/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::chain {

Result<void> check_network(const Network& network) {
  if (network.rpc.empty() || network.rpc.size() > limits::chain::nodes)
    return fail(Reason::invalid, fmt::format("{} nodes are named", network.rpc.size()),
                fmt::format("name 1 to {}", limits::chain::nodes));
  for (const std::string& url : network.rpc) {
    if (const auto usable = http::check_url(url); !usable) return fail(usable.error());
  }
  return {};
}

Nodes::Node::Node(const std::string& url, const Network& network, const std::atomic<bool>* abort)
    : name(url),
      client(
          {url, network.ca_file, limits::chain::reply_bytes, limits::chain::node_silence, abort}) {}

Nodes::Nodes(const Network& network, const Clock& clock, const std::atomic<bool>* abort)
    : chain_id_(network.chain_id), clock_(clock) {
  for (const std::string& url : network.rpc) nodes_.emplace_back(url, network, abort);
}

void Nodes::note_fault(Node& node, std::string why) const {
  node.fault = std::move(why);
  node.rests_until = clock_.ticks() + limits::chain::node_rest;
}

void Nodes::avoid(const std::string& why) { note_fault(*visited_, why); }

std::string Nodes::flaw_of(const NodeStatus& status) const {
  if (status.chain_id != chain_id_)
    return fmt::format("it is on the chain {}, not '{}'", in_quotes(status.chain_id), chain_id_);
  if (status.catching_up) return "it is catching up";
  if (!status.indexes) return "its transaction index is off";
  if (clock_.now() - status.time > limits::chain::block_age)
    return "it is behind: its last block is of " + to_rfc3339(status.time);
  return "";
}

std::vector<Nodes::Node*> Nodes::survey(bool resting) {
  std::vector<Node*> fit;
  for (Node& node : nodes_) {
    if ((clock_.ticks() < node.rests_until) != resting) continue;
    std::string flaw;
    try {
      node.status = status_of(node.client);
      flaw = flaw_of(node.status);
    } catch (const NodeFault& fault) {
      flaw = to_string(fault.error);
    }
    flaw.empty() ? fit.push_back(&node) : note_fault(node, flaw);
  }
  return fit;
}

bool Nodes::try_on(Node& node, const std::function<void(const View&)>& work) try {
  const View view{node.client, node.status};
  if (view.height() < height_) {
    note_fault(node, fmt::format("it is behind: at block {}, though we have seen {}", view.height(),
                                 height_));
    return false;
  }
  visited_ = &node;
  node.fault.clear();
  node.rests_until = {};
  height_ = view.height();
  work(view);
  return true;
} catch (const NodeFault& fault) {
  note_fault(node, to_string(fault.error));
  return false;
}

Result<void> Nodes::visit(const std::function<void(const View&)>& work) {
  // One that failed lately is asked only when no other serves, since it may cost a timeout.
  for (const bool resting : {false, true}) {
    const std::vector<Node*> fit = survey(resting);
    std::int64_t best = 0;
    for (const Node* node : fit) best = std::max(best, node->status.height);
    for (Node* node : fit) {
      if (node->status.height < best - limits::chain::lag_blocks) {
        note_fault(*node,
                   fmt::format("it is behind: at block {} of {}", node->status.height, best));
      } else {
        node->fault.clear();
      }
    }
    for (Node* node : fit) {
      if (node->fault.empty() && try_on(*node, work)) return {};
    }
  }
  return fail(Reason::unavailable,
              fmt::format("no node of the chain serves: {}", fmt::join(faults(), "; ")),
              "check the chain's id and its nodes' addresses");
}

std::vector<std::string> Nodes::faults() const {
  std::vector<std::string> all;
  for (const Node& node : nodes_) {
    if (!node.fault.empty()) all.push_back(fmt::format("{}: {}", node.name, node.fault));
  }
  return all;
}

}  // namespace spillway::chain
