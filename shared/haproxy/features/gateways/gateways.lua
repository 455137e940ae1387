-- The steps of routing on a Gateway's own ports that maps alone cannot do. scope.ts describes the names.
local hawser = require("hawser")
local routes = require("routes")
local upstream = require("upstream")

local hosts = Map.new("maps/gateway-hosts.map", Map._str)
local streams = Map.new("maps/gateway-streams.map", Map._str)

local NOT_FOUND = "BACKEND:default_backend|0|default_backend"

-- The first result of `try` for a name and the wildcards over it, as `namesOver` in shared/routing/listener-names.ts.
local function first_over(name, try)
  local found, rest = try(name), name
  while not found and rest do
    rest = rest:match("^[^.]*%.(.*)$")
    found = try(rest and "*." .. rest or "*")
  end
  return found
end

-- No name is longer, and the search would take quadratic time.
local function group_of(port, name)
  return first_over((name or ""):sub(-255), function(one) return hosts:lookup(port .. "|" .. one) end)
end

-- As `port,listener`.
local function listener_of(group)
  return group and group:match("^([^,]+,[^,]+),")
end

core.register_action("match_gateway_host", { "http-req" }, function(txn)
  local port = txn:get_var("sess.gateway")
  local group = group_of(port, txn:get_var("txn.host"))
  if not group then return end
  if hawser.holds(txn.f:ssl_fc()) then
    local server_name = txn.sf:ssl_fc_sni():lower():gsub("%.$", "")
    if listener_of(group_of(port, server_name)) ~= listener_of(group) then group = "gateway:misdirected" end
  end
  txn:set_var("txn.host_match", group)
end)

-- What a name's own rules leave goes to those of the wildcards over it, on the same listener.
core.register_action("match_wider_hosts", { "http-req" }, function(txn)
  local own, path = txn:get_var("txn.host_match"), txn:get_var("txn.path")
  local listener = listener_of(own)
  txn:set_var("txn.match", NOT_FOUND)
  first_over(listener and own:sub(#listener + 2) or "", function(name)
    local group = listener and listener .. "," .. name
    local record = group and group ~= own and routes.find(txn, group, path)
    if not record then return nil end
    txn:set_var("txn.host_match", group)
    txn:set_var("txn.match", record)
    return true
  end)
end)

local function backend_for(txn, rules)
  for _, rule in ipairs(rules) do
    if routes.is_drawn(txn, rule.chance) then
      return rule.sides[1] and rule.sides[upstream.by_weight(txn, rule.sides)].backend
    end
  end
end

core.register_action("route_stream", { "tcp-req" }, function(txn)
  local group = group_of(txn.sf:so_name(), txn:get_var("txn.host"))
  local mode = group and hawser.lookup(listener_of(group) .. "|mode")
  local is_opened = hawser.holds(txn.f:ssl_fc())
  if not is_opened and (mode == "https" or mode == "terminate") then return txn:set_var("txn.hop", mode) end
  local route = group and mode ~= "closed" and streams:lookup(group)
  local backend = route and backend_for(txn, hawser.lookup(route:match("^[^|]+") .. "|rules") or {})
  if backend then txn:set_var("txn.relay", backend .. "|" .. route) end
end)
