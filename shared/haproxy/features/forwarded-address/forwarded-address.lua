-- Tells the rules which address the route's own proxy names as the client's.
local forwarded_address = require("forwarded_address")
local hawser = require("hawser")

hawser.request_action("read_forwarded_address", function(txn)
  local wanted = hawser.data(txn, "forwarded-address")
  local address = wanted and forwarded_address(txn, wanted)
  if address then txn:set_var("txn.claimed_address", address) end
end)
