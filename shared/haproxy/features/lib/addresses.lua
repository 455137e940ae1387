-- IP addresses as text, and the `Cidr` of shared/base/addresses.ts.
local hawser = require("hawser")

local addresses = {}

local LONGEST = 45

local parsed = hawser.cached(4096, function(address) return core.parse_addr(address) or false end)

-- False for text that is no address.
function addresses.parse(address)
  if #address > LONGEST or not (address:find("^[%x:.]+$") and address:find("[:.]")) then return false end
  return parsed((address:gsub("^::ffff:([%d.]+)$", "%1")))
end

function addresses.is_within(address, network)
  local own = addresses.parse(address)
  return own and core.match_addr(own, parsed(network.address .. "/" .. network.prefix))
end

local function packed(text)
  return (text:gsub("([^:]+):?", function(group)
    if group:find(".", 1, true) then return string.char(group:match("(%d+)%.(%d+)%.(%d+)%.(%d+)")) end
    return string.pack(">I2", tonumber(group, 16))
  end))
end

-- Four or sixteen, in the network's order.
function addresses.bytes_of(address)
  local before, after = address:match("^(.-)::(.*)$")
  if not before then return packed(address) end
  before, after = packed(before), packed(after)
  return before .. ("\0"):rep(16 - #before - #after) .. after
end

return addresses
