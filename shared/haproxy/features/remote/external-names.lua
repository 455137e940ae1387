-- Chooses addresses for the rules of external-name.ts and second-try.ts in shared/haproxy/features/remote.
local hawser = require("hawser")
local liveness = require("liveness")
local remote = require("remote")

-- The port and the addresses of `port/address/address…`.
local function parse(targets)
  local fields = core.tokenize(targets, "/", true)
  return table.remove(fields, 1), fields
end

local function tried_out(targets)
  local port, addresses = parse(targets)
  local is_settled = #addresses == 1 or liveness.was_just_alive(addresses[1], port)
  return not is_settled and liveness.first_alive(addresses, port)
end

core.register_action("find_address", { "http-req", "tcp-req" }, hawser.waiting(function(txn)
  local target = hawser.lookup(txn:get_var("txn.backend_name") .. "|target")
  local server, outcome = remote.find(target)
  if server then
    txn:set_var("txn.targets", outcome)
    txn:set_var("txn.target", target.isTriedFirst and tried_out(outcome) or outcome:match("/([^/]+)"))
  elseif outcome then
    txn:set_var("txn.target_refused", true)
  end
end))

-- The request cannot be sent again once this connection has taken it, so an address is tried out first.
core.register_action("find_live_address", { "tcp-req" }, function(txn)
  local port, others = parse(txn:get_var("txn.targets"))
  local failed = table.remove(others, 1)
  if #others > 0 then liveness.suspect(failed, port) end
  txn:set_var("txn.target", liveness.first_alive(others, port) or failed)
end)
