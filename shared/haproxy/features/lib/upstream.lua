-- What the scripts about a request's backend share.
local hawser = require("hawser")

local upstream = {}

local stand_ins = Map.new("maps/backend-stand-ins.map", Map._str)

-- What `backendData` in shared/haproxy/builders/route.ts stored for the chosen backend.
function upstream.data(txn, name)
  return hawser.data(txn, name .. "|" .. txn:get_var("txn.backend_name"))
end

function upstream.has_endpoints(txn, backend)
  return (tonumber(txn.sc:nbsrv(stand_ins:lookup(backend) or backend)) or 0) > 0
end

-- The position of one of the weighted sides, by chance.
function upstream.by_weight(txn, sides)
  local total = 0
  for _, side in ipairs(sides) do total = total + side.weight end
  local draw = txn.f:rand(total)
  for position, side in ipairs(sides) do
    draw = draw - side.weight
    if draw < 0 then return position end
  end
end

return upstream
