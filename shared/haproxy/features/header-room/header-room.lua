-- Only a request that is near a limit gets here: see shared/haproxy/features/header-room/render.ts.
local hawser = require("hawser")

local function refuse(txn, status, cause, words)
  txn:set_var("txn.denied_by", cause)
  hawser.refuse(txn, status, status .. " " .. words)
end

core.register_action("limit_headers", { "http-req" }, function(txn, usual_room, most_headers)
  local own_room = hawser.lookup((txn:get_var("txn.host_match") or "") .. "|header-room")
  local room = math.max(tonumber(usual_room), own_room or 0)
  local url, headers = #txn.sf:pathq(), #txn.sf:req_hdrs()
  if url + headers > room and url > headers then refuse(txn, 414, "url_size", "URI Too Long") end
  if url + headers > room then refuse(txn, 431, "header_size", "Request Header Fields Too Large") end
  if txn.f:req_fhdr_cnt() > tonumber(most_headers) then refuse(txn, 431, "header_count", "Too Many Header Fields") end
end, 2)
