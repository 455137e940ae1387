-- Only a request with a rare method or an odd Host gets here: see shared/haproxy/features/messages/render.ts.
local hawser = require("hawser")

local function has_good_host(txn)
  if txn.f:req_fhdr_cnt("host") == 0 then return txn.sf:req_ver() == "1.0" end
  local host = txn.sf:req_fhdr("host")
  return not ((host .. ":"):find("^%.?:") or host:find("..", 1, true) or host:find("[/%s]"))
end

core.register_action("check_request", { "http-req" }, function(txn)
  local method = txn.sf:method()
  if method:find("[^A-Z_-]") or not has_good_host(txn) then
    txn:set_var("txn.denied_by", "malformed")
    hawser.send_page(txn, 400)
  end
  if method == "TRACE" then
    txn:set_var("txn.denied_by", "method")
    hawser.refuse(txn, 405, "405 Method Not Allowed")
  end
  -- Many servers need one, and this is the name of nginx's default server.
  if txn.f:req_fhdr_cnt("host") == 0 then txn.http:req_set_header("host", "_") end
end)
