// Chooses among a chain's RPC nodes. For one thread at a time.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <string>
#include <vector>

#include "chain/view.hpp"

namespace spillway::chain {

struct Network {
  std::string chain_id;
  std::vector<std::string> rpc;  // The best first.
  std::string ca_file;
};
Result<void> check_network(const Network& network);

class Nodes {
 public:
  Nodes(const Network& network, const Clock& clock, const std::atomic<bool>* abort = nullptr);

  // Runs `work` on a node that is on this chain and up to date. If that node fails, `work` starts
  // over on the next. No view is older than one before it.
  Result<void> visit(const std::function<void(const View&)>& work);

  // Prefers any other node for a while to the one being visited.
  void avoid(const std::string& why);

  // What is wrong with each node that is not in use for a reason.
  [[nodiscard]] std::vector<std::string> faults() const;

 private:
  struct Node {
    Node(const std::string& url, const Network& network, const std::atomic<bool>* abort);

    std::string name;
    http::Client client;
    std::string fault;
    Ticks rests_until{};
    NodeStatus status;
  };

  void note_fault(Node& node, std::string why) const;
  [[nodiscard]] std::string flaw_of(const NodeStatus& status) const;
  std::vector<Node*> survey(bool resting);
  bool try_on(Node& node, const std::function<void(const View&)>& work);

  std::string chain_id_;
  const Clock& clock_;
  std::list<Node> nodes_;
  Node* visited_ = nullptr;
  std::int64_t height_ = 0;
};

}  // namespace spillway::chain
