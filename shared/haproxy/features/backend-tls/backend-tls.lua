local hawser = require("hawser")
local text = require("text")
local upstream = require("upstream")

hawser.request_action("name_backend", function(txn)
  local parts = upstream.data(txn, "tls-name")
  -- Without any name, HAProxy would resume the last session, which was verified for another.
  txn:set_var("txn.tls_name", parts and text.expand(txn, parts):match("^[%w._-]+") or "unnamed.invalid")
end)
