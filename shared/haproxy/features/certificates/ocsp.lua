-- Finds the address for one of HAProxy's own OCSP requests: see shared/haproxy/features/certificates/stapling.ts.
local hawser = require("hawser")
local remote = require("remote")

-- HAProxy asks as soon as it has a new certificate, which is a moment before the maps name its responder.
local ATTEMPTS, PAUSE_MS = 100, 20

core.register_action("find_responder", { "http-req" }, function(txn)
  local path = txn.sf:path()
  -- A GET has the question as a last segment.
  if txn.sf:method() == "GET" then path = path:gsub("/[^/]*$", "") end
  local key = "ocsp|" .. txn.sf:req_fhdr("host"):lower():gsub(":80$", "") .. path:gsub("/+$", "")
  for _ = 1, ATTEMPTS do
    local responder = hawser.lookup(key)
    if responder then
      local server, targets = remote.find(responder)
      if server then txn:set_var("txn.targets", targets) end
      return
    end
    core.msleep(PAUSE_MS)
  end
end)
