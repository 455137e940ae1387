-- Chooses addresses for the rules of backends/external-name.ts and remote/second-try.ts in shared/haproxy/features.
local hawser = require("hawser")
local liveness = require("liveness")
local remote = require("remote")

core.register_action("find_address", { "http-req", "tcp-req" }, function(txn)
  local server, outcome = remote.find(hawser.lookup(txn:get_var("txn.backend_name") .. "|target"))
  if server then
    txn:set_var("txn.targets", outcome)
    txn:set_var("txn.target", outcome:match("/([^/]+)"))
  elseif outcome then
    txn:set_var("txn.target_refused", true)
  end
end)

-- The request cannot be sent again once this connection has taken it, so an address is tried out first.
core.register_action("find_live_address", { "tcp-req" }, function(txn)
  local port, failed, rest = txn:get_var("txn.targets"):match("^(%d+)/([^/]+)(.*)")
  local others = {}
  for address in rest:gmatch("[^/]+") do others[#others + 1] = address end
  if #others > 0 then liveness.probe_soon(failed, port) end
  txn:set_var("txn.target", liveness.first_alive(others, port) or failed)
end)
