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

return upstream
