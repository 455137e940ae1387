-- Finds the addresses of a server that is no Service's pod: a `Remote` of shared/haproxy/features/remote/reach.ts.
local dns = require("dns")
local hawser = require("hawser")
local liveness = require("liveness")

local remote = {}

local MOST_ADDRESSES = 8

local local_addresses = Map.new("general/local-addresses.map", Map._ip)
local cluster_addresses = Map.new("maps/cluster-addresses.map", Map._ip)
local listeners = Map.new("maps/listeners.map", Map._str)

local function is_local(address, port)
  local ports = local_addresses:lookup(address)
  if not ports then return false end
  return ports == "all" or ports:find("," .. port .. ",", 1, true) ~= nil or listeners:lookup("tcp-" .. port) ~= nil
end

local function may_reach(server, address)
  if not server.mayBeLocal and is_local(address, server.port) then return false end
  local tags = server.tags and cluster_addresses:lookup(address)
  if not tags then return true end
  for tag in tags:gmatch("[^,]+") do
    if hawser.contains(server.tags, tag) then return true end
  end
  return false
end

local turns = setmetatable({}, { __mode = "k" })

-- The live addresses take turns at the front, and the dead ones come last.
local function in_order(server, addresses)
  local live, dead = {}, {}
  for _, address in ipairs(addresses) do
    if may_reach(server, address) then
      table.insert(#addresses > 1 and liveness.is_dead(address, server.port) and dead or live, address)
    end
  end
  turns[server] = (turns[server] or 0) + 1
  local ordered = {}
  for position = 1, #live do ordered[position] = live[(turns[server] + position) % #live + 1] end
  return table.move(dead, 1, #dead, #ordered + 1, ordered)
end

-- The server that is meant, which for a short name may be its `otherwise`, and its `port/address/address…`.
-- A server without a port is a backend, and has no such list. Where there is no address to use, the result is nil
-- and whether some were refused. It may yield.
function remote.find(server)
  if not server.port then return server end
  local addresses = server.address and { server.address } or dns.addresses(server.name, server.otherwise ~= nil)
  if addresses and #addresses > 0 then
    local ordered = in_order(server, addresses)
    if #ordered == 0 then return nil, true end
    return server, server.port .. "/" .. table.concat(ordered, "/", 1, math.min(#ordered, MOST_ADDRESSES))
  end
  if server.otherwise and (addresses or not server.needsDenial) then return remote.find(server.otherwise) end
  return nil, false
end

return remote
