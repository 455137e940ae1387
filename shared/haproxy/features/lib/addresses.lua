-- IP addresses as text, and the `Cidr` of shared/base/addresses.ts.
local hawser = require("hawser")

local addresses = {}

local parsed = hawser.cached(4096, function(address) return core.parse_addr(address) or false end)

-- False for text that is no address.
function addresses.parse(address)
  if not (address:find("^[%x:.]+$") and address:find("[:.]")) then return false end
  return parsed((address:gsub("^::ffff:([%d.]+)$", "%1")))
end

function addresses.is_within(address, network)
  local own = addresses.parse(address)
  return own and core.match_addr(own, parsed(network.address .. "/" .. network.prefix))
end

return addresses
